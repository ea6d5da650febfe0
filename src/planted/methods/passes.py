"""What every method builds on: the task, and forward and backward passes over variants of its examples."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.batcher import run_packed
from planted.models.encoding import Example, Level
from planted.models.subjects.classifier import Batch, Classifier
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.subject import NoAnswer, Subject, Unsupported
from planted.models.subjects.targets import Target, Wanted, resolve

_MASK_CELLS = 2**22


class Salience(NamedTuple):
    """One method's result for one example."""

    scores: np.ndarray  # one for each token
    passes: int  # inputs that the method would run through the model if it were listed alone
    backward: int = 0  # how many of those need a backward pass
    completeness_error: float | None = None
    accounted: float | None = None  # of a method that picks a few units: the share of the output that they account for


@dataclass
class Task:
    """Examples to explain, each with the label to explain."""

    subject: Subject
    examples: Sequence[Example]
    logits: np.ndarray  # (example, class), of the intact examples
    targets: np.ndarray
    seed: int
    ids: Sequence[int]  # the examples' numbers in the table
    work: int = 0  # forward and backward passes made so far
    against: int | None = None  # a label whose output is taken from each target's
    decisions: np.ndarray | None = None  # (example, label), of the intact examples. None: they follow from the logits.

    @property
    def model(self) -> Classifier:
        """For a method that needs more than outputs."""
        if not isinstance(self.subject, Classifier):
            raise Unsupported("the model takes plain text, and has no tokens, gradients or attention")
        return self.subject

    @property
    def target(self) -> Target:
        odds = (self.subject.link, self.subject.problem) == ("sigmoid", "classes")
        return Target(self.subject.link, self.against, odds and not isinstance(self.subject, Classifier))

    def value(self, logits: np.ndarray, index: int | np.ndarray, output: str) -> np.ndarray:
        """The number that is explained, for rows of logits that belong to these examples."""
        return self.target.value(logits, self.targets[index], output)

    @classmethod
    def of(
        cls,
        subject: Subject,
        rows: Sequence[Row],
        seed: int,
        first_id: int = 0,
        target: Wanted = None,
        level: Level = "token",
    ) -> "Task":
        examples = [replace(example, level=level) for example in subject.encode(rows)]
        for index, example in enumerate(examples):
            if example.special.all():
                raise PlantedError(f"Example {first_id + index} has no tokens to explain. Remove empty texts.")
        logits = subject.confirm(examples)
        logits = subject.outputs(examples) if logits is None else logits
        predictions = subject.with_decisions([row.texts for row in rows], logits)
        if not predictions.answered.all():
            texts = rows[int(predictions.answered.argmin())].texts
            raise NoAnswer(texts, subject.why_unanswered(texts))
        label, against = resolve(target, subject.labels)
        targets = predictions.leading if label is None else np.full(len(rows), label)
        ids = range(first_id, first_id + len(rows))
        return cls(subject, examples, logits, targets, seed, ids, 0, against, predictions.decisions)

    @property
    def predictions(self) -> Predictions:
        """The model's own decisions on the intact examples."""
        return Predictions(self.logits, self.subject.decide(self.logits) if self.decisions is None else self.decisions)

    def among(self, indices: list[int]) -> "Task":
        """Returns the task for some of the examples."""
        return replace(
            self,
            examples=[self.examples[index] for index in indices],
            ids=[self.ids[index] for index in indices],
            logits=self.logits[indices],
            targets=self.targets[indices],
            decisions=None if self.decisions is None else self.decisions[indices],
            work=0,
        )

    def describe(self, index: int) -> str:
        return f"example {self.ids[index]} ({self.examples[index].row.texts[0][:60]!r})"

    def rng(self, index: int, purpose: str, *sample: int) -> np.random.Generator:
        return keyed_rng(self.seed, purpose, self.examples[index].ids, self.examples[index].segments, *sample)

    def parts(self, masks_each: int) -> Iterator["Task"]:
        """The examples in runs whose masks together stay within a fixed size."""
        return self.runs(max(_MASK_CELLS // (masks_each * max(map(len, self.examples))), 1))

    def runs(self, size: int) -> Iterator["Task"]:
        """The examples, `size` at a time, as tasks whose work counts as this one's."""
        for start in range(0, len(self.examples), size):
            part = self.among(list(range(len(self.examples))[start : start + size]))
            yield part
            self.work += part.work

    def lengths(self, owners: np.ndarray) -> np.ndarray:
        return np.array([len(example) for example in self.examples])[owners]

    def batch(self, owners: np.ndarray) -> Batch:
        """A batch with a row for each entry of `owners`, an array of example indices."""
        return self.model.batch_of(self.examples, owners)


Family = Callable[[Task, Sequence[Method]], dict[str, list[Salience]]]


def keyed_rng(seed: int, purpose: str, ids: np.ndarray, segments: np.ndarray, *sample: int) -> np.random.Generator:
    """Draws that depend on the seed and an example's content, and not on its neighbours."""
    key = purpose.encode() + ids.astype("<i8").tobytes() + segments.astype("<i8").tobytes()
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(key).digest()[:16]), *sample])


def baseline(model: Classifier, name: str, embeds: Tensor, batch: Batch) -> Tensor:
    """The embeddings with every ordinary token replaced by zeros, or by the `unk`, `mask` or `pad` token."""
    filler = (
        embeds.new_zeros(()) if name == "zero" else model.embeddings(batch.ids.new_full((1,), model.token_id(name)))
    )
    return torch.where(batch.special[..., None], embeds, filler)


def target_output(logits: np.ndarray, targets: np.ndarray | int, output: str) -> np.ndarray:
    """Of a model that picks one class: each row's logit or probability of its target class."""
    return Target().value(logits, targets, output)


def gradient_passes(
    task: Task,
    owners: np.ndarray,
    outputs: Sequence[str],
    use: Callable[[np.ndarray, Tensor, Batch, dict[str, Tensor]], None],
    move: Callable[[np.ndarray, Tensor, Batch], Tensor] | None = None,
) -> None:
    """Differentiates each output by the embeddings, with one forward pass for all outputs.

    Pass i belongs to example `owners[i]`. For each batch of passes, `move(passes, embeds, batch)` gives the point to
    differentiate at, and `use(passes, embeds, batch, gradients)` takes the result.
    """
    model = task.model

    @torch.enable_grad()
    def run(passes: np.ndarray) -> None:
        batch = task.batch(owners[passes])
        embeds = model.embeddings(batch.ids).detach()
        point = (move(passes, embeds, batch) if move else embeds).detach().requires_grad_()
        logits = model.logits(point, batch)
        targets = model.sent(task.targets[owners[passes]])
        gradients = {}
        for output in outputs:
            # Rows do not interact, so one backward pass serves them all.
            seed = task.target.gradient(logits, targets, output)
            (gradients[output],) = torch.autograd.grad(logits, point, seed, retain_graph=output != outputs[-1])
        use(passes, embeds, batch, gradients)
        task.work += len(passes) * (1 + len(outputs))

    run_packed(model, task.lengths(owners), run)


def masked_passes(task: Task, masks: Sequence[np.ndarray], filler: str) -> list[np.ndarray]:
    """For each example, the (mask, class) logits under its (mask, unit) keep-masks.

    A unit that is not kept is erased, or its tokens become the `unk` or `mask` token. Equal masks are evaluated once.
    """
    distinct, repeats = zip(*map(distinct_masks, masks), strict=True)
    by_token = [each[:, example.units] for each, example in zip(distinct, task.examples, strict=True)]
    logits, starts = task.subject.masked(task.examples, by_token, filler), np.cumsum([0, *map(len, distinct)])
    task.work += len(logits)
    return [logits[start + rows] for start, rows in zip(starts, repeats, strict=False)]


def distinct_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, and for each given row the index of its like among them."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    _, first, inverse = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return masks[first], inverse
