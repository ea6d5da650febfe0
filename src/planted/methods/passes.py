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
from planted.models.batcher import forward_passes, predict, probabilities, run_packed
from planted.models.classifier import Batch, Classifier
from planted.models.encoding import Example

_MASK_CELLS = 2**22


class Salience(NamedTuple):
    """One method's result for one example."""

    scores: np.ndarray  # one for each token
    passes: int  # inputs that the method would run through the model if it were listed alone
    backward: int = 0  # how many of those need a backward pass
    completeness_error: float | None = None


@dataclass
class Task:
    """Examples to explain, each with the class to explain."""

    model: Classifier
    examples: Sequence[Example]
    logits: np.ndarray  # (example, class), of the intact examples
    targets: np.ndarray
    seed: int
    ids: Sequence[int]  # the examples' numbers in the table
    work: int = 0  # forward and backward passes made so far

    @classmethod
    def of(cls, model: Classifier, rows: Sequence[Row], seed: int, first_id: int = 0) -> "Task":
        """To explain the class that the model predicts for each row."""
        examples = model.encoder.encode(rows)
        for index, example in enumerate(examples):
            if example.special.all():
                raise PlantedError(f"Example {first_id + index} has no tokens to explain. Remove empty texts.")
        logits = predict(model, examples)
        return cls(model, examples, logits, logits.argmax(axis=1), seed, range(first_id, first_id + len(rows)))

    def among(self, indices: list[int]) -> "Task":
        examples, ids = [self.examples[at] for at in indices], [self.ids[at] for at in indices]
        return Task(self.model, examples, self.logits[indices], self.targets[indices], self.seed, ids)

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
        distinct, rows = np.unique(owners, return_inverse=True)
        return self.model.collate([self.examples[index] for index in distinct]).rows(rows)


Family = Callable[[Task, Sequence[Method]], dict[str, list[Salience]]]


def keyed_rng(seed: int, purpose: str, ids: np.ndarray, segments: np.ndarray, *sample: int) -> np.random.Generator:
    """Draws that depend on the seed and an example's content, and not on its neighbours."""
    key = purpose.encode() + ids.astype("<i8").tobytes() + segments.astype("<i8").tobytes()
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(key).digest()[:16]), *sample])


def baseline(model: Classifier, name: str, embeds: Tensor, batch: Batch) -> Tensor:
    """The embeddings with every ordinary token replaced by zeros, or by the `unk`, `mask` or `pad` token."""
    filler = embeds.new_zeros(()) if name == "zero" else model.embeddings.weight[model.token_id(name)]
    return torch.where(batch.special[..., None], embeds, filler)


def target_output(logits: np.ndarray, targets: np.ndarray | int, output: str) -> np.ndarray:
    """Each row's logit or probability of its target class, in float64."""
    values = probabilities(logits) if output == "prob" else logits.astype(np.float64)
    return values[np.arange(len(values)), targets]


def output_gradient(logits: Tensor, targets: Tensor, output: str) -> Tensor:
    """The derivative of the target's logit or probability by the logits."""
    chosen = torch.zeros_like(logits).scatter_(1, targets[:, None], 1.0)
    if output == "logit":
        return chosen
    probs = logits.detach().softmax(dim=1)
    others = probs * (1 - chosen)
    # 1 - p as the sum of the other classes: the subtraction would round to zero on a confident model.
    return (probs * chosen).sum(dim=1, keepdim=True) * (chosen * others.sum(dim=1, keepdim=True) - others)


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
        targets = torch.from_numpy(task.targets[owners[passes]]).to(model.device)
        gradients = {}
        for output in outputs:
            # Rows do not interact, so one backward pass serves them all.
            seed = output_gradient(logits, targets, output)
            (gradients[output],) = torch.autograd.grad(logits, point, seed, retain_graph=output != outputs[-1])
        use(passes, embeds, batch, gradients)
        task.work += len(passes) * (1 + len(outputs))

    run_packed(model, task.lengths(owners), run)


def masked_passes(task: Task, masks: Sequence[np.ndarray], filler: str) -> list[np.ndarray]:
    """For each example, the (mask, class) logits under its (mask, ordinary token) keep-masks.

    A token that is not kept is erased, or replaced by the `unk` or `mask` token. Equal masks are evaluated once.
    """
    model = task.model
    token = None if filler == "erase" else model.token_id(filler)
    distinct, repeats = zip(*map(distinct_masks, masks), strict=True)
    starts = np.cumsum([0, *map(len, distinct)])
    owners = np.repeat(np.arange(len(masks)), np.diff(starts))
    lengths = task.lengths(owners)
    if token is None:
        lengths = lengths - np.concatenate([(~mask).sum(axis=1) for mask in distinct])

    def make(passes: np.ndarray) -> Batch:
        batch = task.batch(owners[passes])
        keep = np.ones(batch.ids.shape, dtype=bool)
        for owner in np.unique(owners[passes]):
            rows = np.flatnonzero(owners[passes] == owner)
            columns = np.flatnonzero(~task.examples[owner].special)
            keep[np.ix_(rows, columns)] = distinct[owner][passes[rows] - starts[owner]]
        kept = torch.from_numpy(keep).to(model.device)
        return _erase(batch, kept) if token is None else replace(batch, ids=batch.ids.masked_fill(~kept, token))

    logits = forward_passes(model, lengths, make)
    task.work += len(owners)
    return [logits[start + rows] for start, rows in zip(starts, repeats, strict=False)]


def distinct_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different rows, and for each given row the index of its like among them."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    _, first, inverse = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return masks[first], inverse


def _erase(batch: Batch, keep: Tensor) -> Batch:
    """Closes the gaps. A text of which nothing is left, not even a special token, keeps one padding-like position."""
    keep = keep & batch.mask
    empty = ~keep.any(dim=1, keepdim=True)
    order = torch.argsort((~keep).byte(), dim=1, stable=True)[:, : max(int(keep.sum(dim=1).max()), 1)]
    ids, type_ids, special, mask = (part.gather(1, order) for part in (batch.ids, batch.type_ids, batch.special, keep))
    mask[:, :1] |= empty
    return Batch(ids.masked_fill(empty, batch.pad), type_ids, special | ~mask, mask, batch.pad)
