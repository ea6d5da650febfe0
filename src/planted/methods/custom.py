"""Runs a user's own method: one function from an example to a score for each token."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.errors import PlantedError
from planted.methods.passes import Salience, Task
from planted.models.batcher import forward_passes
from planted.models.subjects.classifier import Batch, Classifier
from planted.models.subjects.subject import Unsupported
from planted.store.user_code import imported


class CustomExample:
    """The argument of a user's function (docs/guides/write-a-method.md). It does not show which tokens were planted."""

    def __init__(self, task: Task) -> None:
        """Takes a task with a single example."""
        self._task = task
        self._model = task.model
        batch = self._repeated(1)
        self.tokens = self._model.encoder.tokens(task.examples[0])
        self.input_ids = batch.ids[0]
        self.special = batch.special[0]
        self.embeddings = self._model.embeddings(batch.ids)[0].detach()
        self.target = int(task.targets[0])
        self.rng = task.rng(0, "own")

    def token_id(self, name: str) -> int:
        """Returns the id of the `unk`, `mask` or `pad` token. If the model lacks it, the method is skipped."""
        return self._model.token_id(name)

    def logits(self, input_ids: Tensor) -> Tensor:
        """Returns the (variant, class) logits of (variant, token) ids, computed in batches that fit the memory."""
        _check_shape("logits", input_ids, self.input_ids.shape)
        variants = input_ids.to(self._model.device)

        def make_batch(rows: np.ndarray) -> Batch:
            return replace(self._repeated(len(rows)), ids=variants[rows])

        lengths = [len(self.tokens)] * len(variants)
        logits = forward_passes(self._model, lengths, make_batch)
        self._task.work += len(variants)
        return torch.from_numpy(logits).to(self._model.device)

    def logits_from_embeddings(self, embeddings: Tensor) -> Tensor:
        """Returns the differentiable (variant, class) logits of (variant, token, dim) embeddings."""
        _check_shape("logits_from_embeddings", embeddings, self.embeddings.shape)
        self._task.work += len(embeddings)
        return self._model.logits(embeddings, self._repeated(len(embeddings)))

    def _repeated(self, count: int) -> Batch:
        """Returns a batch that holds the example `count` times."""
        return self._task.batch(np.zeros(count, dtype=int))


def _check_shape(function_name: str, variants: Tensor, expected: torch.Size) -> None:
    """Raises a ValueError unless each variant has the expected shape."""
    if variants.shape[1:] != expected:
        sizes = ", ".join(map(str, expected))
        raise ValueError(f"{function_name} takes the shape (variants, {sizes}), not {tuple(variants.shape)}")


def custom(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Calls each of the user's functions on each example, and counts the passes that it makes."""
    if task.against is not None:
        raise Unsupported("a method of your own is told one label, and cannot set it against another")
    results: dict[str, list[Salience]] = {}
    for method in methods:
        results[method.name] = []
        for single in task.runs(1):
            length = len(single.examples[0])
            shape_in_words = f"one score for each of the {length} tokens, special ones included"
            scores = call_custom(method, CustomExample(single), single, (length,), shape_in_words)
            results[method.name].append(Salience(scores, passes=single.work))
    return results


def call_custom(method: Method, given: CustomExample, task: Task, shape: tuple[int, ...], wanted: str) -> np.ndarray:
    """Calls the user's function on `given`, the task's one example, and returns its scores in float64.

    The scores must have this `shape`. `wanted` describes that shape in words, for the error message.
    """
    where = f"The method '{method.name}', on {task.describe(0)},"
    with _eager_attention(task.model), custom_function(method) as function, torch.enable_grad(), blamed(where):
        returned = function(given)
        if isinstance(returned, Tensor):
            returned = returned.detach().cpu().double().numpy()
        scores = np.array(returned, np.float64)
    if scores.shape != shape:
        raise PlantedError(f"{where} returned the shape {scores.shape}. Return {wanted}.")
    return scores


@contextmanager
def _eager_attention(model: Classifier) -> Iterator[None]:
    """Switches fused attention off within the block, since a user's function may take second derivatives."""
    was_fused = model.fused_attention
    model.fused_attention = False
    try:
        yield
    finally:
        model.fused_attention = was_fused


@contextmanager
def blamed(where: str) -> Iterator[None]:
    """Turns an exception from the user's code into an error message that starts with `where`."""
    try:
        yield
    except Unsupported:
        raise
    except Exception as error:
        raise PlantedError(f"{where} failed with {type(error).__name__}: {error}") from error


def custom_function(method: Method) -> AbstractContextManager[Callable[..., Any]]:
    """Returns a context manager that imports the user's function."""
    return imported(method.options["target"], "method")
