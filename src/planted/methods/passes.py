"""What every method builds on: the task, and forward and backward passes over variants of its examples.

A pass is one input run through the model. A unit is what a perturbation switches: a token, a word or a sentence.
"""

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

_MAX_MASK_ENTRIES = 2**22  # held in memory at once, over all masks of all examples
_QUOTED_CHARACTERS = 60  # of a text, in an error message
_SEED_BYTES = 16  # of the hash that seeds an example's random draws


class Flip(NamedTuple):
    """A deletion that was seen to change the model's decision."""

    tokens: np.ndarray  # True at each deleted token
    prediction: Predictions  # for the text without them


class Salience(NamedTuple):
    """One method's result for one example."""

    scores: np.ndarray  # one for each token
    passes: int  # inputs that the method would run through the model if it were listed alone
    backward: int = 0  # how many of those need a backward pass
    completeness_error: float | None = None
    accounted: float | None = None  # of a method that picks a few units: the share of the output that they account for
    flip: Flip | None = None
    read_share: float = 1.0  # of the text, as a mean over the passes

    @property
    def work(self) -> float:
        """Its cost in forward passes over the whole text. A backward pass costs about as much as one of those."""
        return self.passes * self.read_share + self.backward


@dataclass
class Task:
    """A model and the examples to explain on it, each with the label to explain."""

    subject: Subject
    examples: Sequence[Example]
    logits: np.ndarray  # (example, class), of the intact examples
    targets: np.ndarray  # the index of each example's label to explain
    seed: int
    ids: Sequence[int]  # the examples' numbers in the attribution table
    work: int = 0  # forward and backward passes made so far
    against: int | None = None  # a label whose output is subtracted from each target's
    decisions: np.ndarray | None = None  # (example, label), of the intact examples. None: they follow from the logits.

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
        """Tokenises the rows, runs the model on them, and returns the task of explaining its outputs.

        The examples are numbered from `first_id`. Without a `target`, each one's predicted label is explained.
        Raises NoAnswer if the model leaves a text unanswered.
        """
        examples = [replace(example, level=level) for example in subject.encode(rows)]
        ids = range(first_id, first_id + len(rows))
        for example_id, example in zip(ids, examples, strict=True):
            if example.special.all():
                raise PlantedError(f"Example {example_id} has no tokens to explain. Remove empty texts.")

        logits = subject.confirm(examples)  # a model that checks itself on the examples may have the logits already
        if logits is None:
            logits = subject.outputs(examples)
        predictions = subject.with_decisions([row.texts for row in rows], logits)
        if not predictions.answered.all():
            first_unanswered = rows[int(predictions.answered.argmin())].texts
            raise NoAnswer(first_unanswered, subject.why_unanswered(first_unanswered))

        label, against = resolve(target, subject.labels)
        targets = predictions.leading if label is None else np.full(len(rows), label)
        return cls(subject, examples, logits, targets, seed, ids, against=against, decisions=predictions.decisions)

    @property
    def model(self) -> Classifier:
        """Returns the subject as a network with tokens and gradients. Raises Unsupported if it gives only outputs."""
        if not isinstance(self.subject, Classifier):
            raise Unsupported("the model takes plain text, and has no tokens, gradients or attention")
        return self.subject

    @property
    def target(self) -> Target:
        """Returns the rule that turns the subject's logits into the number that is explained."""
        subject = self.subject
        has_sigmoid_classes = subject.link == "sigmoid" and subject.problem == "classes"
        gives_log_odds = has_sigmoid_classes and not isinstance(subject, Classifier)
        return Target(subject.link, self.against, gives_log_odds)

    @property
    def predictions(self) -> Predictions:
        """Returns the model's own decisions on the intact examples."""
        decisions = self.subject.decide(self.logits) if self.decisions is None else self.decisions
        return Predictions(self.logits, decisions)

    def value(self, logits: np.ndarray, index: int | np.ndarray, output: str) -> np.ndarray:
        """Returns the target's `logit` or `prob` for each row of logits.

        `index` says which example the rows are variants of: one for all rows, or one for each.
        """
        return self.target.value(logits, self.targets[index], output)

    def among(self, indices: list[int]) -> "Task":
        """Returns the task for the examples at these indices, with a pass count of zero."""
        return replace(
            self,
            examples=[self.examples[index] for index in indices],
            ids=[self.ids[index] for index in indices],
            logits=self.logits[indices],
            targets=self.targets[indices],
            decisions=None if self.decisions is None else self.decisions[indices],
            work=0,
        )

    def runs(self, size: int) -> Iterator["Task"]:
        """Yields a task for each `size` consecutive examples, and adds the passes made on it to this task's count."""
        for start in range(0, len(self.examples), size):
            stop = min(start + size, len(self.examples))
            subtask = self.among(list(range(start, stop)))
            yield subtask
            self.work += subtask.work

    def split_for_masks(self, masks_per_example: int) -> Iterator["Task"]:
        """Yields tasks for consecutive examples, so few at a time that all their masks fit in memory."""
        entries_per_example = masks_per_example * self.max_length
        return self.runs(max(_MAX_MASK_ENTRIES // entries_per_example, 1))

    def describe(self, index: int) -> str:
        """Names an example for an error message, by its number and the start of its text."""
        start_of_text = self.examples[index].row.texts[0][:_QUOTED_CHARACTERS]
        return f"example {self.ids[index]} ({start_of_text!r})"

    def rng(self, index: int, purpose: str, *sample: int) -> np.random.Generator:
        """Returns the random generator for one example, one purpose and, optionally, one sample."""
        example = self.examples[index]
        return keyed_rng(self.seed, purpose, example.ids, example.segments, *sample)

    @property
    def max_length(self) -> int:
        """Returns the number of tokens in the longest example."""
        return max(len(example) for example in self.examples)

    def lengths(self, owners: np.ndarray) -> np.ndarray:
        """Returns the number of tokens for each entry of `owners`, an array of example indices."""
        return np.array([len(example) for example in self.examples])[owners]

    def batch(self, owners: np.ndarray) -> Batch:
        """Returns a batch with a row for each entry of `owners`, an array of example indices."""
        return self.model.batch_of(self.examples, owners)


# Computes a group of methods. It returns, under each method's name, a result for each of the task's examples.
GroupFunction = Callable[[Task, Sequence[Method]], dict[str, list[Salience]]]


def keyed_rng(seed: int, purpose: str, ids: np.ndarray, segments: np.ndarray, *sample: int) -> np.random.Generator:
    """Returns a generator whose draws depend on the seed and an example's tokens, and not on its place in a batch."""
    key = purpose.encode() + ids.astype("<i8").tobytes() + segments.astype("<i8").tobytes()
    content_seed = int.from_bytes(hashlib.sha256(key).digest()[:_SEED_BYTES])
    return np.random.default_rng([seed, content_seed, *sample])


def outputs_of(methods: Sequence[Method]) -> list[str]:
    """Returns the outputs that these methods explain: `logit`, `prob`, or both in that order."""
    return sorted({method.options["output"] for method in methods})


def baseline_embeddings(model: Classifier, baseline: str, embeds: Tensor, batch: Batch) -> Tensor:
    """Returns the embeddings with all but the special tokens replaced by the baseline.

    The baseline is `zero`, or the name of a token: `unk`, `mask`, `pad` or `blank`.
    """
    if baseline == "zero":
        replacement = embeds.new_zeros(())
    else:
        token_id = batch.ids.new_full((1,), model.token_id(baseline))
        replacement = model.embeddings(token_id)
    return torch.where(batch.special[..., None], embeds, replacement)


def lead(task: Task, logits: np.ndarray, index: int) -> np.ndarray:
    """Returns the target's log-odds under a softmax, whose logits mean nothing one by one, and otherwise its logit."""
    value = task.value(logits, index, "logit")
    if task.subject.link != "softmax" or task.against is not None:
        return value
    others = np.delete(logits, task.targets[index], axis=1).astype(np.float64)
    with np.errstate(invalid="ignore"):  # a text without an answer has NaN logits
        return value - np.logaddexp.reduce(others, axis=1)


def target_output(logits: np.ndarray, targets: np.ndarray | int, output: str) -> np.ndarray:
    """Returns each row's `logit` or `prob` of its target class, for a model with a softmax."""
    return Target().value(logits, targets, output)


def gradient_passes(
    task: Task,
    owners: np.ndarray,
    outputs: Sequence[str],
    collect: Callable[[np.ndarray, Tensor, Batch, dict[str, Tensor]], None],
    perturb: Callable[[np.ndarray, Tensor, Batch], Tensor] | None = None,
) -> None:
    """Computes the gradient of each output (`logit`, `prob`) with respect to the word embeddings, in batches.

    Pass i belongs to example `owners[i]`. One forward pass serves all outputs. Both callbacks get the numbers of a
    batch's passes, its intact embeddings and the batch itself. `perturb` returns the embeddings at which to take the
    gradient, which are otherwise the intact ones. `collect` also gets the gradient of each output.
    """
    model = task.model

    @torch.enable_grad()
    def run_batch(passes: np.ndarray) -> None:
        batch = task.batch(owners[passes])
        embeds = model.embeddings(batch.ids).detach()
        inputs = perturb(passes, embeds, batch) if perturb else embeds
        inputs = inputs.detach().requires_grad_()
        logits = model.logits(inputs, batch)
        targets = model.sent(task.targets[owners[passes]])
        gradients = {}
        for output in outputs:
            # Rows do not interact, so one backward pass serves them all.
            logit_gradient = task.target.gradient(logits, targets, output)
            is_last = output == outputs[-1]
            (gradients[output],) = torch.autograd.grad(logits, inputs, logit_gradient, retain_graph=not is_last)
        collect(passes, embeds, batch, gradients)
        task.work += len(passes) * (1 + len(outputs))

    run_packed(model, task.lengths(owners), run_batch)


def masked_passes(task: Task, masks: Sequence[np.ndarray], filler: str) -> list[np.ndarray]:
    """Returns, for each example, the (mask, class) logits under its (mask, unit) keep-masks.

    A unit that is not kept is removed if `filler` is `erase`. Otherwise its tokens become the `unk` or `mask` token.
    Equal masks of an example are evaluated once.
    """
    token_masks = []
    logit_rows = []  # for each example, the row of all logits that belongs to each of its masks
    first_row = 0
    for example, unit_masks in zip(task.examples, masks, strict=True):
        unique_masks, inverse = distinct_masks(unit_masks)
        token_masks.append(unique_masks[:, example.units])
        logit_rows.append(first_row + inverse)
        first_row += len(unique_masks)

    logits = task.subject.masked(task.examples, token_masks, filler)
    task.work += len(logits)
    return [logits[rows] for rows in logit_rows]


def read_share(example: Example, masks: np.ndarray, filler: str) -> float:
    """Returns the mean share of the example's tokens that the model reads under these (mask, unit) keep-masks."""
    if filler != "erase":
        return 1.0
    erased = (~masks).mean(axis=0) @ np.bincount(example.units)
    return float(1 - erased / len(example))


def distinct_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct rows of a boolean array, and the index of each original row among them."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    row_as_bytes = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first_occurrences, inverse = np.unique(row_as_bytes, return_index=True, return_inverse=True)
    return masks[first_occurrences], inverse
