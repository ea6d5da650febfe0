"""A user's own method: one function from an example to a score for each token."""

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
from planted.models.subjects.classifier import Batch
from planted.models.subjects.subject import Unsupported
from planted.store.user_code import imported


class CustomExample:
    """What the function is given (docs/guides/write-a-method.md). It does not show which tokens were planted."""

    def __init__(self, task: Task) -> None:
        self._task, self._model = task, task.model
        batch = self._batch(1)
        self.tokens = self._model.encoder.tokens(task.examples[0])
        self.input_ids = batch.ids[0]
        self.special = batch.special[0]
        self.embeddings = self._model.embeddings(batch.ids)[0].detach()
        self.target = int(task.targets[0])
        self.rng = task.rng(0, "own")

    def token_id(self, name: str) -> int:
        return self._model.token_id(name)

    def logits(self, input_ids: Tensor) -> Tensor:
        """(variant, token) ids to (variant, class) logits, in batches that fit the memory."""
        self._check(input_ids, "logits", self.input_ids.shape)
        ids = input_ids.to(self._model.device)
        lengths = [len(self.tokens)] * len(ids)
        found = forward_passes(self._model, lengths, lambda rows: replace(self._batch(len(rows)), ids=ids[rows]))
        self._task.work += len(ids)
        return torch.from_numpy(found).to(self._model.device)

    def logits_from_embeddings(self, embeddings: Tensor) -> Tensor:
        """(variant, token, dim) embeddings to differentiable (variant, class) logits."""
        self._check(embeddings, "logits_from_embeddings", self.embeddings.shape)
        self._task.work += len(embeddings)
        return self._model.logits(embeddings, self._batch(len(embeddings)))

    def _batch(self, rows: int) -> Batch:
        return self._task.batch(np.zeros(rows, dtype=int))

    @staticmethod
    def _check(given: Tensor, name: str, shape: torch.Size) -> None:
        if given.shape[1:] != shape:
            raise ValueError(
                f"{name} takes the shape (variants, {', '.join(map(str, shape))}), not {tuple(given.shape)}"
            )


def custom(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    if task.against is not None:
        raise Unsupported("a method of your own is told one label, and cannot set it against another")

    def salience(method: Method, part: Task) -> Salience:
        size = len(part.examples[0])
        wanted = f"one score for each of the {size} tokens, special ones included"
        return Salience(call_custom(method, CustomExample(part), part, (size,), wanted), passes=part.work)

    return {method.name: [salience(method, part) for part in task.runs(1)] for method in methods}


def call_custom(method: Method, given: CustomExample, task: Task, shape: tuple[int, ...], wanted: str) -> np.ndarray:
    """`wanted` says in words what has that shape."""
    where = f"The method '{method.name}', on {task.describe(0)},"
    fused, task.model.fused_attention = task.model.fused_attention, False  # it may take second derivatives
    with custom_function(method) as function, torch.enable_grad(), blamed(where):
        try:
            found = function(given)
            scores = np.array(found.detach().cpu().double().numpy() if isinstance(found, Tensor) else found, np.float64)
        finally:
            task.model.fused_attention = fused
    if scores.shape != shape:
        raise PlantedError(f"{where} returned the shape {scores.shape}. Return {wanted}.")
    return scores


@contextmanager
def blamed(where: str) -> Iterator[None]:
    """Turns a failure of the user's code into an error that starts with `where`."""
    try:
        yield
    except Unsupported:
        raise
    except Exception as error:
        raise PlantedError(f"{where} failed with {type(error).__name__}: {error}") from error


def custom_function(method: Method) -> AbstractContextManager[Callable[..., Any]]:
    return imported(method.options["target"], "method")
