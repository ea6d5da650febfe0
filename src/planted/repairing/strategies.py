"""Ways to teach a model to ignore cues. Each makes the rows of an epoch, which carry a label or the logits to give."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from planted.auditing.findings import EvaluationSet
from planted.auditing.hosts import shortened
from planted.cues.edits import Cue, Edit, Terms, erased, places_of
from planted.cues.lexicon import Lexicon
from planted.data.rows import Row, Span, Texts
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.repairing.objectives import guided_loss, text_batch

_PROBES = 6  # hosts on which each cue's loss is measured before an epoch
_COMMON = 0.25  # of the rows
_GUIDANCE = {"invariance": 1.0, "energy": 1.0}


@dataclass
class TrainingData:
    """What a strategy has to teach from. Without cues, it is the control."""

    original: EvaluationSet  # on the validation texts
    rows: Sequence[Row]  # labelled as the model labels
    cues: Sequence[Cue]
    lexicon: Lexicon

    @cached_property
    def terms(self) -> list[Terms]:
        return [cue for cue in self.cues if isinstance(cue, Terms)]

    def held(self, texts: Texts) -> list[tuple[int, str]]:
        return [cue.parts[-1] for cue in self.terms if cue.holds(texts)]

    @cached_property
    def common(self) -> list[Terms]:
        """Words in so many rows that added ones cannot outweigh them, and that may hide each other's effect."""
        sample = self.rows[:: max(len(self.rows) // 1000, 1)]
        return [cue for cue in self.terms if sum(cue.holds(row.texts) for row in sample) > _COMMON * len(sample)]

    def common_in(self, texts: Texts) -> tuple[str, ...]:
        return tuple(cue.name for cue in self.common if cue.holds(texts))

    def cleaned(self, texts: Texts) -> Texts:
        for side, term in self.held(texts):
            texts = erased(texts, side, [term])
        return texts

    def lesson(self, cue: Cue | None, rng: random.Random) -> tuple[Texts, Texts]:
        """A text with the cue, and one without it that ought to get the same output."""
        host = rng.choice(self.rows).texts
        host = shortened(host, rng) if rng.random() < 0.6 and (cue is None or cue.in_short_hosts) else host
        plain = self.cleaned(host)
        if edit := self.edit(cue, plain, rng):
            return edit.treated, edit.control if cue and cue.keeps else plain
        return host, plain

    def edit(self, cue: Cue | None, texts: Texts, rng: random.Random) -> Edit | None:
        return cue.add(texts, rng.getrandbits(40), self.lexicon) if cue else None


def distillation(material: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """For a text with a cue, give the original's logits for the text without. Cues that still work come up more."""
    cues: list[Cue | None] = [None] * count
    if material.cues:
        texts, twins = zip(*(material.lesson(cue, rng) for cue in material.cues for _ in range(_PROBES)), strict=True)
        errors = (
            np.square(student.read(texts) - material.original.predictor(twins).logits)
            .reshape(len(material.cues), -1)
            .mean(1)
        )
        cues[count // 3 :] = rng.choices(
            material.cues, (errors + errors.mean() / 2 + 1e-9).tolist(), k=count - count // 3
        )
    texts, twins = zip(*(material.lesson(cue, rng) for cue in cues), strict=True)
    return [
        Row(each, values=tuple(logits))
        for each, logits in zip(texts, material.original.predictor(twins).logits.tolist(), strict=True)
    ]


def augmentation(material: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """Half of the rows get a cue, whatever their label. A common cue is taken out first."""
    drawn = rng.choices(material.rows, k=count)
    rows = [row._replace(texts=material.cleaned(row.texts)) if material.common_in(row.texts) else row for row in drawn]
    cues = [cue for cue in material.cues if not cue.keeps]
    edits = [
        material.edit(rng.choice(cues) if cues and at % 2 else None, row.texts, rng) for at, row in enumerate(rows)
    ]
    return [row._replace(texts=edit.treated) if edit else row for row, edit in zip(rows, edits, strict=True)]


def reweighting(material: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """Rows are drawn so that the label is unrelated to having a cue, and to which common ones a row holds."""
    rows = rng.sample(material.rows, min(len(material.rows), 2 * count))
    holds = marked(material.original, material.cues, [row.texts for row in rows], material.lexicon).tolist()
    marks = [(held, material.common_in(row.texts)) for held, row in zip(holds, rows, strict=True)]
    groups, labels, sides = (
        Counter(zip(marks, (row.label for row in rows), strict=True)),
        Counter(row.label for row in rows),
        Counter(marks),
    )
    weights = [labels[row.label] * sides[mark] / groups[mark, row.label] for mark, row in zip(marks, rows, strict=True)]
    return rng.choices(rows, weights, k=count)


def guided(material: TrainingData, student: Classifier, count: int, rng: random.Random) -> list[Row]:
    """Half of the rows hold a cue of their own, which is marked for the guided objectives."""
    pool = rng.sample(material.rows, min(len(material.rows), 2 * count))
    holders = []
    for row in pool:
        found = {
            (side, *place) for side, term in material.held(row.texts) for place in places_of(row.texts[side], term)
        }
        spans = (
            Span(side, start, end, "cue") for side, start, end in sorted(found) if row.texts[side][start].isalnum()
        )
        holders += [row._replace(spans=tuple(spans)[:8])] if found else []
    return rng.choices(holders or pool, k=count // 2) + rng.choices(pool, k=count - count // 2)


STRATEGIES: dict[str, Callable[[TrainingData, Classifier, int, random.Random], list[Row]]] = {
    each.__name__: each for each in (distillation, augmentation, reweighting, guided)
}


def why_not(strategy: str, material: TrainingData, model: Classifier) -> str | None:
    if strategy != "distillation" and (
        material.original.truth is None or not material.rows or model.problem != "classes"
    ):
        return "it needs one class for each text, as a label that the model knows"
    if strategy == "augmentation" and all(cue.keeps for cue in material.cues):
        return "these cues give no text whose label is known"
    if strategy == "guided" and not (material.terms and model.pads):
        return "it needs cues that are words, and a model that runs from padded embeddings"
    return None


def loss(model: Classifier, examples: Sequence[Example]) -> Tensor:
    if examples[0].row.values is not None:
        wanted = torch.tensor([example.row.values for example in examples], device=model.device)
        return nn.functional.mse_loss(model.eval()(model.collate(examples)), wanted)  # dropout would only blur it
    if any(example.row.spans for example in examples):
        return guided_loss(text_batch(model, examples), _GUIDANCE)
    labels = torch.tensor([example.row.label for example in examples], device=model.device)
    return nn.functional.cross_entropy(model(model.collate(examples)), labels)


def marked(setting: EvaluationSet, cues: Sequence[Cue], texts: Sequence[Texts], lexicon: Lexicon) -> np.ndarray:
    """Which texts hold any of the cues. One that keeps a prediction is held where it does keep it."""
    found = np.array([any(cue.holds(each) for cue in cues if not cue.keeps) for each in texts])
    for cue in (cue for cue in cues if cue.keeps):
        edits = [cue.add(each, at, lexicon) for at, each in enumerate(texts)]
        after = setting.predictor([edit.treated if edit else each for edit, each in zip(edits, texts, strict=True)])
        found |= (setting.outcomes.has(after) == setting.outcomes.has(setting.predictor(texts))).all(axis=1)
    return found
