"""The trainings of a repair: a trial of each strategy, then the chosen one with its twin and its control."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeGuard

import numpy as np
import torch

from planted.auditing.base_texts import as_read
from planted.auditing.cue_tester import CueTester
from planted.auditing.diff.answers import answers_of
from planted.auditing.diff.reference import Reference
from planted.auditing.evaluation import EvaluationSet
from planted.config.auditing import Repairing
from planted.cues.cue import Cue
from planted.cues.terms import terms_of
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.export import origin_of, round_to
from planted.models.subjects.subject import Subject
from planted.models.training.defaults import transformer_rate
from planted.models.training.trainer import Check, Recipe, fit
from planted.repairing.cues import repair_cues, words_of_cue
from planted.repairing.strategies import STRATEGIES, TrainingData, loss, why_not
from planted.store.files import Record

Part = Literal["trial", "twin", "repaired", "control"]

_BATCH, _EPOCH = 32, 75  # rows in a step, and steps between two looks at which cues still work
_FREE, _PRICE = 0.005, 10  # a loss of the task's metric beyond the first counts this many times as much as reliance


class RepairTrainer:
    def __init__(
        self, original: Subject, splits: Mapping[str, Sequence[Row]], corpus: Record, options: Repairing
    ) -> None:
        self._model, self._options = trainable(original), options
        evaluation = EvaluationSet(Predictor(original), splits["validation"], corpus, options.labels)
        self._evaluation = evaluation
        self._cues = repair_cues(options, splits["train"], list(corpus["labels"]))
        self._tester = CueTester(evaluation, evaluation.rows, self._cues, options)
        self._rows = as_read(original, splits["train"])
        if evaluation.matching and original.problem == "classes":
            self._rows = [
                row if row.label is None else row._replace(label=evaluation.matching[row.label]) for row in self._rows
            ]

    def train(
        self, strategy: str, part: Part, scratch: Any = None, rate: float | None = None
    ) -> tuple[Classifier | None, Record]:
        """A trial gives only its figures. It and the twin do not see the held-out words."""
        unseen = held_out(self._cues, self._options.seed)
        cues = {"repaired": self._cues, "control": []}.get(part, [cue for cue in self._cues if cue not in unseen])
        usable = [row for row in self._rows if strategy == "distillation" or row.label is not None]
        data = TrainingData(self._evaluation, usable, cues, self._tester.lexicon)
        facts = {"strategy": strategy, "skipped": why_not(strategy, data, self._model) if part == "trial" else None}
        if facts["skipped"] or (part == "twin" and not unseen):
            return None, facts
        student, steps = self._model.copy(), self._options.steps // (4 if part == "trial" else 1)
        epochs, rate = -(-steps // _EPOCH), rate or transformer_rate(student.width) / 5
        recipe = Recipe(
            rate, _BATCH, epochs, epochs, self._options.seed, keep_last=True, scratch=scratch, warmup=steps // 10
        )
        words = [word for cue in cues for word in words_of_cue(cue)]
        if words:
            recipe = replace(recipe, table_boost=20)
            _free_only(student, words)

        def rows(epoch: int) -> list[Row]:
            rng = random.Random(f"{self._options.seed} {strategy} {epoch}")
            return STRATEGIES[strategy](data, student, _BATCH * steps // epochs, rng)

        fit(student, rows, loss, lambda _: Check(True, 0, {}), recipe)
        round_to(student, origin_of(self._model).dtype)
        return (None, facts | self._validate(student, cues)) if part == "trial" else (student, facts)

    def _validate(self, student: Classifier, cues: Sequence[Cue]) -> Record:
        """The reliance is the mean effect of the strongest tenth of the cues, on a few texts."""
        evaluation, predictor = self._evaluation, Predictor(student)
        effects = sorted(self._tester.rough_effects(predictor, cues, max(24, 600 // len(cues)))) or [0]
        reference = Reference(evaluation)
        after = answers_of(evaluation.outcomes, predictor(evaluation.texts))
        all_texts = np.arange(len(evaluation.rows))
        lost = reference.metric(reference.old, all_texts) - reference.metric(after, all_texts)
        return {"reliance": float(np.mean(effects[-max(len(effects) // 10, 1) :])), "loss": float(np.nan_to_num(lost))}


def choose(trials: Sequence[Record]) -> str:
    if not (ran := [each for each in trials if not each["skipped"]]):
        raise PlantedError(
            f"The strategy {trials[0]['strategy']} cannot run: {trials[0]['skipped']}. Try distillation."
        )
    return min(ran, key=lambda each: each["reliance"] + _PRICE * max(each["loss"] - _FREE, 0))["strategy"]


def held_out(cues: Sequence[Cue], seed: int) -> list[Cue]:
    """A fifth of each family's words."""
    names = set()
    for family in {cue.family for cue in cues}:
        terms = sorted({cue.name for cue in cues if cue.family == family and terms_of(cue)})
        names |= set(random.Random(f"{seed} {family}").sample(terms, len(terms) // 5))
    return [cue for cue in cues if cue.name in names]


def is_trainable(subject: Subject) -> TypeGuard[Classifier]:
    return isinstance(subject, Classifier) and hasattr(subject, "tokenizer")


def trainable(subject: Subject) -> Classifier:
    if not is_trainable(subject):
        raise PlantedError(
            "Only a transformer can be repaired, and not a quantised one. Give its hub name, its folder, or "
            "(model, tokenizer)."
        )
    return subject


def _free_only(student: Classifier, words: Sequence[str]) -> None:
    """Of the word embeddings, only the cues' own may move. They then can move fast."""
    spellings = {
        gap + each for word in words for each in (word, word.lower(), word.title(), word.upper()) for gap in ("", " ")
    }
    tokens = {
        token for each in spellings for token in student.encoder.backend.encode(each, add_special_tokens=False).ids
    }
    free = torch.zeros_like(student.embeddings.weight[:, :1])
    free[sorted(tokens - {student.encoder.named["unk"]})] = 1

    def masked(gradient: torch.Tensor) -> torch.Tensor:
        if not gradient.is_sparse:
            return gradient * free
        gradient = gradient.coalesce()
        gradient.values().mul_(free[gradient.indices()[0]])
        return gradient

    student.embeddings.weight.register_hook(masked)
