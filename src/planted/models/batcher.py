"""The one batcher. It packs the model passes of many examples by length, under a token budget."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from planted.errors import PlantedError
from planted.models.batch import Batch
from planted.models.encoding import Example
from planted.models.links import linked
from planted.models.network import Network, TokenNetwork
from planted.models.precision import without_kernel_cache
from planted.progress import count_passes, log

CHUNK = 25  # examples that share batches. It is fixed, so that shards and restarts give the very same scores.

# Tokens in a batch. On a CPU: enough to keep the matrix kernels busy, and few enough to stay in the cache.
_GPU_BUDGET = 16384
_CPU_BUDGET_NARROW = 2048
_CPU_BUDGET_WIDE = 512
_MAX_NARROW_WIDTH = 512

_SIMILAR_LENGTH = 0.9  # as a share of the longest input in the batch
_FULL_SPEED_SHARE = 0.25  # of the budget
_OUT_OF_MEMORY_SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "alloc_failed")


def run_packed(model: Network, lengths: Sequence[int] | np.ndarray, run: Callable[[np.ndarray], None]) -> None:
    """Groups passes with these lengths in tokens into batches, longest first, and calls `run` with each one's indices.

    When memory runs out the budget is halved and the batch tried again, so `run` must store nothing before its last
    model call has returned.
    """
    lengths = np.asarray(lengths, dtype=np.int64)
    order = np.argsort(-lengths, kind="stable")
    sorted_lengths = lengths[order]
    start = 0
    while start < len(order):
        size = _batch_size(model, sorted_lengths[start:])
        indices = order[start : start + size]
        try:
            with without_kernel_cache(model):
                run(indices)
        except (MemoryError, RuntimeError) as error:
            if not out_of_memory(error):
                raise
            longest = max(int(sorted_lengths[start]), 1)
            if len(indices) == 1:
                raise PlantedError(
                    f"Out of memory on one text of {longest} tokens. Lower the model's 'max_length'."
                ) from error
            model.token_budget = len(indices) // 2 * longest
            log.warning("out of memory: going on with batches of %d tokens", model.token_budget)
        else:
            start += len(indices)
            count_passes(len(indices))


def _batch_size(model: Network, waiting_lengths: np.ndarray) -> int:
    """Returns how many of the waiting passes, whose lengths are in descending order, make the next batch."""
    longest = max(int(waiting_lengths[0]), 1)
    budget = model.token_budget or _default_budget(model)
    max_size = max(budget // longest, 1)
    fitting_lengths = waiting_lengths[:max_size]
    if not model.pads:
        return int((fitting_lengths == waiting_lengths[0]).sum())
    # Once a batch is big enough to run at full speed, padding costs more than starting the next one does.
    full_speed_size = max(int(_FULL_SPEED_SHARE * max_size), 1)
    similar_count = int((fitting_lengths >= _SIMILAR_LENGTH * longest).sum())
    return max(similar_count, full_speed_size)


def _default_budget(model: Network) -> int:
    """Returns the most tokens in a batch, for the model's device and width."""
    if model.device.type == "cuda":
        return _GPU_BUDGET
    if model.width <= _MAX_NARROW_WIDTH:
        return _CPU_BUDGET_NARROW
    return _CPU_BUDGET_WIDE


def out_of_memory(error: BaseException) -> bool:
    """Says whether an error means that memory ran out. Some backends show that only in their message."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    message = str(error).lower()
    return any(sign in message for sign in _OUT_OF_MEMORY_SIGNS)


def forward_passes(
    model: Network,
    lengths: Sequence[int] | np.ndarray,
    make: Callable[[np.ndarray], Batch | torch.Tensor],
    call: Callable[[Any], torch.Tensor] | None = None,
) -> np.ndarray:
    """Runs a forward pass for each of the `lengths`, in batches, and returns the (pass, class) logits.

    `make` builds a batch from the indices of its passes, only when it is needed. `call` takes the model's place.
    """
    forward = call or model
    logits = np.empty((len(lengths), len(model.labels)), dtype=np.float32)
    # A batch's logits are fetched only after the next batch is built, so that a GPU works on in the meantime.
    on_device: list[tuple[np.ndarray, torch.Tensor]] = []

    def fetch_logits() -> None:
        for indices, batch_logits in on_device:
            logits[indices] = batch_logits.cpu().numpy()
        on_device.clear()

    @torch.no_grad()
    def run_batch(indices: np.ndarray) -> None:
        batch = make(indices)
        fetch_logits()
        on_device.append((indices, forward(batch)))

    model.eval()
    run_packed(model, lengths, run_batch)
    fetch_logits()
    if not np.isfinite(logits).all():
        raise PlantedError("The model's logits are not finite. If it was trained here, lower its 'learning_rate'.")
    return logits


def predict(model: TokenNetwork, examples: Sequence[Example]) -> np.ndarray:
    """Returns the model's (example, class) logits."""

    def make_batch(indices: np.ndarray) -> Batch:
        return model.collate([examples[index] for index in indices])

    lengths = [len(example) for example in examples]
    return forward_passes(model, lengths, make_batch)


def labels_of(examples: Sequence[Example]) -> np.ndarray:
    """Returns the index of each example's gold label."""
    return np.array([example.row.label for example in examples])


def correct(model: TokenNetwork, examples: Sequence[Example]) -> np.ndarray:
    """Says for each example whether the model's largest logit is that of the gold label."""
    predicted = predict(model, examples).argmax(axis=1)
    return predicted == labels_of(examples)


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Returns the softmax over the last axis, in float64."""
    return linked(logits, "softmax")


def margins(logits: np.ndarray, targets: np.ndarray | int) -> np.ndarray:
    """Returns each row's target logit less the mean of its other logits. That is linear in the logits."""
    values = logits.astype(np.float64)
    rows, classes = values.shape
    target_logits = values[np.arange(rows), targets]
    mean_of_others = (values.sum(axis=1) - target_logits) / (classes - 1)
    return target_logits - mean_of_others
