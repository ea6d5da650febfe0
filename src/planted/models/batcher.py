"""The one batcher: packs model passes of many examples by length, under a token budget."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from planted.errors import PlantedError
from planted.models.encoding import Example
from planted.models.network import Network
from planted.models.precision import without_kernel_cache
from planted.models.subjects.decisions import linked
from planted.progress import count_passes, log

if TYPE_CHECKING:
    from planted.models.subjects.classifier import Batch, Classifier

CHUNK = 25  # examples that share batches. It is fixed, so that shards and restarts give the very same scores.


def run_packed(model: Network, lengths: Sequence[int] | np.ndarray, run: Callable[[np.ndarray], None]) -> None:
    """Calls `run` with the indices of each batch of passes, the longest first.

    When memory runs out the budget is halved and the batch tried again, so `run` must store nothing before its last
    model call has returned.
    """
    lengths = np.asarray(lengths, dtype=np.int64)
    order = np.argsort(-lengths, kind="stable")
    descending = -lengths[order]
    start = 0
    while start < len(order):
        longest = max(int(lengths[order[start]]), 1)
        size = max((model.token_budget or _usual_budget(model)) // longest, 1)
        # Once a batch is big enough to run at full speed, padding costs more than starting the next one does.
        alike = int(np.searchsorted(descending, -0.9 * longest, side="right")) - start
        equal = int(np.searchsorted(descending, descending[start], side="right")) - start
        indices = order[start : start + min(size, max(alike, size // 4, 1) if model.pads else equal)]
        try:
            with without_kernel_cache(model):
                run(indices)
        except (MemoryError, RuntimeError) as error:
            if not out_of_memory(error):
                raise
            if len(indices) == 1:
                raise PlantedError(
                    f"Out of memory on one text of {longest} tokens. Lower the model's 'max_length'."
                ) from error
            model.token_budget = len(indices) // 2 * longest
            log.warning("out of memory: going on with batches of %d tokens", model.token_budget)
        else:
            start += len(indices)
            count_passes(len(indices))


def out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "alloc_failed")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(sign in str(error).lower() for sign in signs)


def _usual_budget(model: Network) -> int:
    """On a CPU, enough tokens to keep the matrix kernels busy and few enough to stay in cache."""
    return 16384 if model.device.type == "cuda" else (2048 if model.width <= 512 else 512)


def forward_passes(
    model: Network,
    lengths: Sequence[int] | np.ndarray,
    make: Callable[[np.ndarray], Batch | torch.Tensor],
    call: Callable[[Any], torch.Tensor] | None = None,
) -> np.ndarray:
    """(pass, class) logits. `make` builds each batch only when it is needed, and `call` stands in for the model."""
    logits = np.empty((len(lengths), len(model.labels)), dtype=np.float32)

    waiting: list[tuple[np.ndarray, torch.Tensor]] = []  # so that a GPU works on while the next batch is built

    def collect() -> None:
        for indices, found in waiting:
            logits[indices] = found.cpu().numpy()
        waiting.clear()

    @torch.no_grad()
    def run(indices: np.ndarray) -> None:
        batch = make(indices)
        collect()
        waiting.append((indices, (call or model)(batch)))

    model.eval()
    run_packed(model, lengths, run)
    collect()
    if not np.isfinite(logits).all():
        raise PlantedError("The model's logits are not finite. If it was trained here, lower its 'learning_rate'.")
    return logits


def predict(model: Classifier, examples: Sequence[Example]) -> np.ndarray:
    """(example, class) logits."""
    lengths = [len(example) for example in examples]
    return forward_passes(model, lengths, lambda indices: model.collate([examples[index] for index in indices]))


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.row.label for example in examples])


def correct(model: Classifier, examples: Sequence[Example]) -> np.ndarray:
    return predict(model, examples).argmax(axis=1) == labels_of(examples)


def probabilities(logits: np.ndarray) -> np.ndarray:
    """The softmax over the last axis, in float64."""
    return linked(logits, "softmax")


def margins(logits: np.ndarray, targets: np.ndarray | int) -> np.ndarray:
    """Each row's target logit less the mean of the others, which is linear in the logits."""
    values = logits.astype(np.float64)
    chosen = values[np.arange(len(values)), targets]
    return chosen - (values.sum(axis=1) - chosen) / (values.shape[1] - 1)
