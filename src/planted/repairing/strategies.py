"""Ways to teach a model to ignore cues. Each makes the rows of an epoch, which carry a label or the logits to give."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice

import numpy as np
import torch
from torch import Tensor, nn

from planted.auditing.base_texts import shortened
from planted.auditing.evaluation import EvaluationSet
from planted.cues.cue import Cue, Edit, Variant
from planted.cues.families import ListedTerm
from planted.cues.holders import CueIndex
from planted.cues.insertion import insert_word
from planted.cues.lexicon import Lexicon
from planted.cues.placing import erased
from planted.cues.terms import Term, TermFinder, terms_of
from planted.data.rows import Row, Span, Texts
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.repairing.objectives import guided_loss, text_batch

_PROBES = 6  # texts on which each cue's loss is measured before an epoch
_SHORT_SHARE, _ANYWHERE_SHARE, _STAND_IN_SHARE = 0.6, 0.5, 0.25  # of the examples
_MOST_MARKED = 8  # occurrences in a text
_COMMON = 0.25  # of the rows
_LEAK_SHARE = 0.15  # of the rows with a term, if they are right by it alone
_MOST_HOLDERS, _KEPT_SHARE = 1000, 0.03  # rows with a term that are looked at, and of an epoch
_NEEDS_WORDS = "it needs cues that are words, and a model that runs from padded embeddings"
_GUIDANCE = {"invariance": 1.0, "energy": 1.0}


@dataclass
class TrainingData:
    """What a strategy has to teach from. Without cues, it is the control."""

    original: EvaluationSet  # on the validation texts
    rows: Sequence[Row]  # labelled as the model labels
    cues: Sequence[Cue]
    lexicon: Lexicon

    @cached_property
    def terms(self) -> list[Term]:
        """The words and phrases among the cues. Of two words that act together, the second stands for both."""
        return [terms_of(cue)[-1] for cue in self.cues if terms_of(cue)]

    @cached_property
    def _finder(self) -> TermFinder:
        return TermFinder(term.term for term in self.terms)

    def held(self, texts: Texts) -> list[Term]:
        """Lists the terms that a text holds."""
        if not any(map(self._finder.is_in, texts)):
            return []
        return [terms_of(cue)[-1] for cue in self.cues if terms_of(cue) and cue.holds(texts)]

    @cached_property
    def common(self) -> list[Term]:
        """Words in so many rows that added ones cannot outweigh them, and that may hide each other's effect."""
        sample = self.rows[:: max(len(self.rows) // 1000, 1)]
        counts = Counter(term for row in sample for term in self.held(row.texts))
        return [term for term, count in counts.items() if count > _COMMON * len(sample)]

    def common_in(self, texts: Texts) -> tuple[str, ...]:
        return tuple(term.name for term in self.common if term.holds(texts))

    def cleaned(self, texts: Texts) -> Texts:
        """Erases the patterns and terms that a text holds, unless nothing would be left of it."""
        for cue in self.cues:
            if cue.has_content:
                texts = cue.remove(texts) or texts
        for term in self.held(texts):
            texts = erased(texts, term.occurrences(texts)) or texts
        return texts

    def without_terms(self, texts: Texts) -> Texts:
        """Takes the terms out of a text, or swaps them for their stand-ins, unless nothing would be left of it."""
        for term in sorted(self.held(texts), key=lambda term: -len(term.term)):
            texts = term.remove(texts) or texts
        return texts

    @property
    def can_keep_rows(self) -> bool:
        """Says whether a row can be seen to turn wrong."""
        return self.original.truth is not None and self.original.outcomes.problem == "classes"

    def real_examples(self, holders: Sequence[Row]) -> tuple[list[Row], np.ndarray]:
        """Gives rows that hold a term the logits to learn, which are the original's for the row without its terms.

        A row that would turn wrong by that is *kept*: it gets the logits that it has. None is if so many would turn
        that the terms are a leak. Also returns a mask of the kept rows.
        """
        is_kept = np.zeros(len(holders), dtype=bool)
        if not holders:
            return [], is_kept
        evaluation = self.original
        targets = evaluation.predictor([self.without_terms(row.texts) for row in holders])
        logits = targets.logits
        if self.can_keep_rows:
            as_they_are = evaluation.predictor([row.texts for row in holders])
            labels = np.array([-1 if row.label is None else row.label for row in holders])
            was_right = evaluation.outcomes.groups(as_they_are) == labels
            turns_wrong = was_right & (evaluation.outcomes.groups(targets) != labels)
            if turns_wrong.mean() <= _LEAK_SHARE:
                is_kept = turns_wrong
                logits = np.where(is_kept[:, None], as_they_are.logits, logits)
        rows = [Row(row.texts, values=tuple(values)) for row, values in zip(holders, logits.tolist(), strict=True)]
        return rows, is_kept

    @cached_property
    def kept(self) -> list[Row]:
        """Rows that the original has right by a term, with its logits for them."""
        holders = (row for row in self.rows if self.held(row.texts))
        rows, is_kept = self.real_examples(list(islice(holders, _MOST_HOLDERS)))
        return list(compress(rows, is_kept))

    def example(self, cue: Cue | None, rng: random.Random) -> Edit:
        """Returns a text with the cue, and as its control one without it that ought to get the same output."""
        base = rng.choice(self.rows).texts
        if rng.random() < _SHORT_SHARE and (cue is None or cue.in_short_texts):
            base = shortened(base, rng)
        plain = self.cleaned(base)
        return self.edit(cue, plain, rng) or Edit(base, plain)

    def edit(self, cue: Cue | None, texts: Texts, rng: random.Random) -> Edit | None:
        """Returns a training example: `treated` has the cue, and the model learns to answer it as it does `control`.

        Half of the time a term goes between any two words, which shows it in more contexts than an audit's edits do.
        """
        if cue is None:
            return None
        variant = rng.choice(cue.variants(self.lexicon))
        if isinstance(cue, Term) and rng.random() < _ANYWHERE_SHARE:
            with_term = insert_word(Row(texts), (variant.spelling, "cue"), rng, cue.segment)
            return Edit(with_term.texts, texts)
        edit = cue.add(texts, variant, draw=rng.getrandbits(40), lexicon=self.lexicon)
        if edit is None or cue.should_change_label:
            return edit
        if isinstance(cue, ListedTerm) and rng.random() < _STAND_IN_SHARE:
            return Edit(edit.control, texts)  # a term is judged against its stand-ins, so none may have an effect
        return Edit(edit.treated, texts)


def distillation(data: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """For a text with a cue, give the original's logits for the text without. Cues that still work come up more."""
    cues: list[Cue | None] = [None] * count
    if data.cues:
        texts, controls = zip(*(data.example(cue, rng) for cue in data.cues for _ in range(_PROBES)), strict=True)
        errors = (
            np.square(student.read(texts) - data.original.predictor(controls).logits)
            .reshape(len(data.cues), -1)
            .mean(1)
        )
        cues[count // 3 :] = rng.choices(data.cues, (errors + errors.mean() / 2 + 1e-9).tolist(), k=count - count // 3)
    examples = _balanced(data, cues, [data.example(cue, rng) for cue in cues], rng)
    texts, controls = zip(*examples, strict=True)
    targets = data.original.predictor(controls).logits.tolist()
    rows = [Row(row_texts, values=tuple(logits)) for row_texts, logits in zip(texts, targets, strict=True)]
    if data.kept:
        kept_count = int(_KEPT_SHARE * count)
        rows[:kept_count] = rng.choices(data.kept, k=kept_count)
    return rows


def _balanced(data: TrainingData, cues: list[Cue | None], examples: list[Edit], rng: random.Random) -> list[Edit]:
    """Puts the terms into texts of each predicted class equally often, so that a rare class is repaired as well."""
    numbers = [number for number, cue in enumerate(cues) if isinstance(cue, Term)]
    if not numbers:
        return examples
    plain_texts = [examples[number].control for number in numbers]
    classes = data.original.outcomes.groups(data.original.predictor(plain_texts))
    weights = 1 / np.bincount(classes)[classes]
    balanced = list(examples)
    for number, texts in zip(numbers, rng.choices(plain_texts, weights.tolist(), k=len(numbers)), strict=True):
        balanced[number] = data.edit(cues[number], texts, rng) or examples[number]
    return balanced


def augmentation(data: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """Half of the rows get a cue, whatever their label. A common cue is taken out first."""
    drawn = rng.choices(data.rows, k=count)
    rows = [row._replace(texts=data.cleaned(row.texts)) if data.common_in(row.texts) else row for row in drawn]
    cues = [cue for cue in data.cues if not cue.should_change_label]
    edits = [data.edit(rng.choice(cues) if cues and at % 2 else None, row.texts, rng) for at, row in enumerate(rows)]
    return [row._replace(texts=edit.treated) if edit else row for row, edit in zip(rows, edits, strict=True)]


def reweighting(data: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """Rows are drawn so that the label is unrelated to having a cue, and to which common ones a row holds."""
    rows = rng.sample(data.rows, min(len(data.rows), 2 * count))
    holds = marked(data.original, data.cues, [row.texts for row in rows], data.lexicon).tolist()
    marks = [(held, data.common_in(row.texts)) for held, row in zip(holds, rows, strict=True)]
    groups, labels, sides = (
        Counter(zip(marks, (row.label for row in rows), strict=True)),
        Counter(row.label for row in rows),
        Counter(marks),
    )
    weights = [labels[row.label] * sides[mark] / groups[mark, row.label] for mark, row in zip(marks, rows, strict=True)]
    return rng.choices(rows, weights, k=count)


def guided(data: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """Half of the rows hold a cue of their own, which is marked for the guided objectives."""
    pool = rng.sample(data.rows, min(len(data.rows), 2 * count))
    holders = []
    for row in pool:
        occurrences = {occurrence for term in data.held(row.texts) for occurrence in term.occurrences(row.texts)}
        spans = [Span(*occurrence, "cue") for occurrence in sorted(occurrences)]
        wordy = [span for span in spans if row.texts[span.segment][span.start].isalnum()]
        if spans:
            holders.append(row._replace(spans=tuple(wordy[:_MOST_MARKED])))
    return rng.choices(holders or pool, k=count // 2) + rng.choices(pool, k=count - count // 2)


STRATEGIES: dict[str, Callable[[TrainingData, Classifier, int, random.Random], list[Row]]] = {
    each.__name__: each for each in (distillation, augmentation, reweighting, guided)
}


def why_not(strategy: str, data: TrainingData, model: Classifier) -> str | None:
    if strategy == "embeddings":
        are_words = all(isinstance(cue, Term) for cue in data.cues)
        return None if are_words and model.pads else _NEEDS_WORDS
    if strategy != "distillation" and (data.original.truth is None or not data.rows or model.problem != "classes"):
        return "it needs one class for each text, as a label that the model knows"
    if strategy == "augmentation" and all(cue.should_change_label for cue in data.cues):
        return "these cues give no text whose label is known"
    if strategy == "guided" and not (data.terms and model.pads):
        return _NEEDS_WORDS
    return None


def loss(model: Classifier, examples: Sequence[Example]) -> Tensor:
    if examples[0].row.values is not None:
        wanted = torch.tensor([example.row.values for example in examples], device=model.device)
        return nn.functional.mse_loss(model.eval()(model.collate(examples)), wanted)  # dropout would only blur it
    if any(example.row.spans for example in examples):
        return guided_loss(text_batch(model, examples), _GUIDANCE)
    labels = torch.tensor([example.row.label for example in examples], device=model.device)
    return nn.functional.cross_entropy(model(model.collate(examples)), labels)


def marked(evaluation: EvaluationSet, cues: Sequence[Cue], texts: Sequence[Texts], lexicon: Lexicon) -> np.ndarray:
    """Which texts hold any of the cues. One that keeps a prediction is held where it does keep it."""
    index = CueIndex([cue for cue in cues if not cue.should_change_label])
    found = np.array([bool(index.held_by(each)) for each in texts])
    for cue in (cue for cue in cues if cue.should_change_label):
        edits = [cue.add(each, Variant(), at, lexicon) for at, each in enumerate(texts)]
        after = evaluation.predictor([edit.treated if edit else each for edit, each in zip(edits, texts, strict=True)])
        found |= (evaluation.outcomes.has(after) == evaluation.outcomes.has(evaluation.predictor(texts))).all(axis=1)
    return found
