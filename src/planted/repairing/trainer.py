"""The trainings of a repair.

The first step extends the families, and tries to change only the words' embeddings. If that is not enough, each other
strategy gets a trial, and the chosen one trains the repair, a copy without the held-out words, and a control.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeGuard

import numpy as np

from planted.auditing.base_texts import as_read
from planted.auditing.budget import default_budget
from planted.auditing.cue_tester import CueTester
from planted.auditing.diff.answers import answers_of
from planted.auditing.diff.changes import group_changes
from planted.auditing.diff.reference import Reference
from planted.auditing.evaluation import EvaluationSet, affordable_rows
from planted.config.auditing import Relative, Repairing
from planted.cues.cue import Cue
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.predictor import Predictor
from planted.models.sentence_encoder import load_encoder
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.export import origin_of, round_to
from planted.models.subjects.subject import Subject
from planted.models.subjects.transformer import Transformer
from planted.models.training.defaults import transformer_rate
from planted.progress import log_wait
from planted.repairing.cues import held_out, repair_cues
from planted.repairing.embeddings import fit_embeddings, with_more_terms
from planted.repairing.layers import BATCH, fit_layers
from planted.repairing.relatives import families_to_extend, find_relatives, left_behind, marked_as_tied
from planted.repairing.spreading import spreads_bias
from planted.repairing.strategies import TrainingData, marked, why_not
from planted.repairing.trials import FirstStep, Trial
from planted.repairing.untouched import share_answers
from planted.repairing.word_search import WordSearch
from planted.store.files import Record

Part = Literal["trial", "twin", "repaired", "control"]

_KEPT_WEIGHT, _LIGHTER, _HEAVIER = 8, (4, 2, 1, 0), (24, 72)  # of the rows that the original has right by a term
# Shares of an audit's usual budget.
_VALIDATION_ROWS, _RELATIVES, _EMBEDDINGS, _VALIDATION_TRIALS, _WITH_PROOF = 0.04, 0.06, 0.2, 0.08, 1.0
_EACH_CHECK = 0.02  # of a fit, for a bias that spreads and for relatives that are left behind
_VALIDATED_CUES = 100  # at most
_SMALLEST_GROUP = 20  # texts, for its loss to weigh in the choice
_TRAININGS, _PASSES_IN_TRAINING = 4, 4  # the trials together are about one training


class _Fit(NamedTuple):
    """A model in which only embeddings have changed, or None if the cues do not allow that."""

    model: Classifier | None
    trial: Trial
    relatives: list[Relative]
    harm_is_the_price: bool = False  # keeping more rows right would spread the bias


class RepairTrainer:
    def __init__(
        self, original: Subject, splits: Mapping[str, Sequence[Row]], corpus: Record, options: Repairing
    ) -> None:
        self._model, self._options = trainable(original), options
        self._budget = default_budget(original)
        predictor = Predictor(original)
        validation = affordable_rows(predictor, splits["validation"], _VALIDATION_ROWS * self._budget)
        evaluation = EvaluationSet(predictor, validation, corpus, options.labels)
        self._evaluation = evaluation
        self._train_rows, self._labels = splits["train"], list(corpus["labels"])
        self._cues = repair_cues(options, self._train_rows, self._labels)
        self._families = families_to_extend(self._cues)
        self._unseen = held_out(options, is_paired=len(validation[0].texts) > 1)
        self._tester = CueTester(evaluation, splits["train"], self._cues, options)
        self._rows = as_read(original, splits["train"])
        if evaluation.matching and original.problem == "classes":
            self._rows = [
                row if row.label is None else row._replace(label=evaluation.matching[row.label]) for row in self._rows
            ]

    def first_step(self, tries_embeddings: bool) -> tuple[Classifier | None, FirstStep]:
        """Adds the families' relatives to the cues, and then changes only the words' embeddings, if it can."""
        self._tell_time("The repair and its proof take up to %s, unless layers must train", _WITH_PROOF * self._budget)
        relatives, recovered = self._find_relatives()
        self._use(relatives)
        step = FirstStep(relatives=relatives, recovered=recovered)
        repaired = None
        if tries_embeddings:
            repaired, step.trial, step.relatives, harm_is_the_price = self._fit_embeddings()
            step.suffices = repaired is not None and step.trial.suffices(self._options.limit, harm_is_the_price)
            self._use(step.relatives)
        if not step.suffices:
            step_tokens = _PASSES_IN_TRAINING * BATCH * self._tester.original.whole.mean_tokens
            self._tell_time("Training the layers would take about %s", _TRAININGS * self._options.steps * step_tokens)
        return repaired, step

    def _use(self, relatives: list[Relative]) -> None:
        self._options = self._options.model_copy(update={"relatives": relatives})
        self._cues = repair_cues(self._options, self._train_rows, self._labels)

    def _fit_embeddings(self) -> _Fit:
        """Fits the words' embeddings, with as much weight on the rows to keep as helps and spreads no bias."""
        data = self._data("embeddings", self._cues)
        reason = why_not("embeddings", data, self._model)
        if reason:
            return _Fit(None, Trial(strategy="embeddings", skipped=reason), self._options.relatives)
        fitted = self._fit_at(data, _KEPT_WEIGHT)
        if not data.can_keep_rows:
            return self._completed(fitted)
        if self._spreads_bias(fitted):
            return self._completed(self._lighter(data) or fitted)._replace(harm_is_the_price=True)
        return self._heavier(data, self._completed(fitted))

    def _lighter(self, data: TrainingData) -> Predictor | None:
        """Fits again with less weight on the rows to keep, until the bias no longer spreads. None if it always does."""
        for weight in _LIGHTER:
            fitted = self._fit_at(data, weight)
            if not self._spreads_bias(fitted):
                return fitted
        return None

    def _heavier(self, data: TrainingData, best: _Fit) -> _Fit:
        """Fits again with more weight on those rows, while a group loses and little reliance comes back."""
        for weight in _HEAVIER:
            if best.trial.spares_groups:
                break
            fitted = self._fit_at(data, weight)
            if self._spreads_bias(fitted):
                return best._replace(harm_is_the_price=True)
            fit = self._completed(fitted)
            if fit.trial.cost >= best.trial.cost or not fit.trial.is_safe(self._options.limit):
                break
            best = fit
        return best

    def _fit_at(self, data: TrainingData, kept_weight: float) -> Predictor:
        """Fits the embeddings once."""
        options, tokens = self._options, _EMBEDDINGS * self._budget
        model = fit_embeddings(self._model, data, self._unseen, tokens, options.steps, options.seed, kept_weight)
        round_to(model, origin_of(self._model).dtype)
        return self._predictor_of(model)

    def _completed(self, fitted: Predictor) -> _Fit:
        """Gives the fitted embeddings also to the relatives that would be left behind, and validates the result."""
        relatives, terms = self._options.relatives, list(chain.from_iterable(self._families))
        model = trainable(fitted.subject)
        likes = left_behind(self._tester.original, fitted, relatives, terms, _EACH_CHECK * self._budget)
        if likes:
            model = with_more_terms(model, likes, self._tester.lexicon)
            fitted = self._predictor_of(model)
        trial = self._validate("embeddings", fitted, self._one_of_each_embedding(fitted))
        return _Fit(model, trial, marked_as_tied(relatives, likes))

    def _spreads_bias(self, repaired: Predictor) -> bool:
        tokens = _EACH_CHECK * self._budget
        return any(spreads_bias(self._tester.original, repaired, family, tokens) for family in self._families)

    def _predictor_of(self, student: Classifier) -> Predictor:
        predictor = Predictor(student)
        share_answers(self._evaluation.predictor, predictor)
        return predictor

    def _tell_time(self, message: str, tokens: float) -> None:
        predictor = self._evaluation.predictor
        seconds = tokens * predictor.seconds / predictor.tokens_read
        log_wait(seconds, f"{message}.")

    def _find_relatives(self) -> tuple[list[Relative], list[str]]:
        """Returns the families' relatives, and the held-out terms that the same search finds when they are unlisted."""
        if not (self._families and self._options.has_encoder):
            return [], []
        search = WordSearch(self._model, self._tester.lexicon, load_encoder("english"))
        tokens = _RELATIVES * self._budget / len(self._families)
        listed = {cue.name for cue in self._cues}
        relatives: dict[str, Relative] = {}
        recovered = set()
        for terms in self._families:
            for relative in find_relatives(search, self._tester, self._rows, terms, self._options, tokens):
                if relative.word.lower() not in listed:
                    relatives.setdefault(relative.word.lower(), relative)
            seen = [term for term in terms if term.name not in self._unseen]
            for relative in find_relatives(search, self._tester, self._rows, seen, self._options, tokens):
                if relative.outcome == "added":
                    recovered.add(relative.word.lower())
        return list(relatives.values()), sorted(recovered & self._unseen)

    def _one_of_each_embedding(self, repaired: Predictor) -> list[Cue]:
        """Lists a term for each list and embedding. The others have the same effect."""
        return [cues[0] for cues in self._tester.read_alike(repaired, self._cues)]

    def _data(self, strategy: str, cues: Sequence[Cue]) -> TrainingData:
        needs_labels = strategy not in ("embeddings", "distillation")
        usable = [row for row in self._rows if row.label is not None or not needs_labels]
        return TrainingData(self._evaluation, usable, cues, self._tester.lexicon)

    def train(
        self, strategy: str, part: Part, scratch: Any = None, rate: float | None = None
    ) -> tuple[Classifier | None, Trial]:
        """Trains the layers by a strategy. A trial gives only its figures. It and the twin see no held-out words."""
        seen = [cue for cue in self._cues if cue.name not in self._unseen]
        cues = {"repaired": self._cues, "control": []}.get(part, seen)
        data = self._data(strategy, cues)
        trial = Trial(strategy=strategy, skipped=why_not(strategy, data, self._model) if part == "trial" else None)
        # Without their cues the embeddings stay as they are, so they need neither a control nor a twin.
        if trial.skipped or (part == "twin" and not self._unseen) or strategy == "embeddings":
            return None, trial
        steps = self._options.steps // (4 if part == "trial" else 1)
        rate = rate or transformer_rate(self._model.width) / 5
        student = fit_layers(self._model, strategy, data, steps, rate, self._options.seed, scratch)
        round_to(student, origin_of(self._model).dtype)
        if part == "trial":
            return None, self._validate(strategy, self._predictor_of(student), cues)
        return student, trial

    def _validate(self, strategy: str, predictor: Predictor, cues: Sequence[Cue]) -> Trial:
        """Measures on the validation texts what is left of the reliance, and what the task and each group have lost."""
        evaluation = self._evaluation
        cues = cues[:: math.ceil(len(cues) / _VALIDATED_CUES)]
        effects = sorted(self._tester.rough_effects(predictor, cues, _VALIDATION_TRIALS * self._budget))
        strongest_tenth = effects[-max(len(effects) // 10, 1) :]

        reference = Reference(evaluation)
        after = answers_of(evaluation.outcomes, predictor(evaluation.texts))
        all_texts = np.arange(len(evaluation.rows))
        lost = reference.metric(reference.old, all_texts) - reference.metric(after, all_texts)
        holds_cue = marked(evaluation, self._cues, evaluation.texts, self._tester.lexicon)
        groups = group_changes(reference, after, {"with a cue": holds_cue})
        losses = [group.loss for group in groups if group.labelled and group.rows >= _SMALLEST_GROUP]
        return Trial(
            strategy=strategy,
            reliance=float(np.mean(strongest_tenth)),
            loss=float(np.nan_to_num(lost)),
            group_loss=max(losses, default=0),
            harms=any(group.clearly_worse for group in groups),
            spreads_bias=self._spreads_bias(predictor),
        )


def is_trainable(subject: Subject) -> TypeGuard[Transformer]:
    return isinstance(subject, Transformer)


def trainable(subject: Subject) -> Transformer:
    if not is_trainable(subject):
        raise PlantedError(
            "Only a transformer can be repaired, and not a quantised one. Give its hub name, its folder, or "
            "(model, tokenizer)."
        )
    return subject
