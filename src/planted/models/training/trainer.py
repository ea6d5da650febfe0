"""The one trainer. It runs until an epoch passes validation, and can resume from its last finished epoch."""

import logging
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from planted.errors import PlantedError
from planted.models.batcher import out_of_memory
from planted.models.network import Network, unshare_weights
from planted.progress import Progress, log
from planted.store.files import atomic

WARMUP_STEPS = 100
_SORTED_BATCHES = 50  # this many batches are tokenised together, and formed by length
_UNAVERAGED = 0.3  # the share of an epoch before weight averaging begins
_SNAPSHOTS_PER_EPOCH = 40  # the averaged weights are taken this densely, or at every step of a short epoch
_MAX_GRADIENT_NORM = 1.0
_SEED_BITS = 63
_CHECKPOINT = "training.pt"

History = dict[str, Any]  # as it is stored: `epochs`, `kept_epoch`, `passed`, `learning_rate` and `part`
Loss = Callable[[Any, Sequence[Any]], Tensor]  # it takes a model, and a batch of its training examples


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of one training run."""

    learning_rate: float
    batch_size: int
    epochs: int  # the least number
    max_epochs: int
    seed: int
    keep_last: bool = False  # keep the last epoch's weights, rather than those that validate best
    part: float = 1.0  # the share of the rows that an epoch reads, drawn anew each time
    scratch: Path | None = None  # a folder for a checkpoint after each epoch
    warmup: int = WARMUP_STEPS
    table_boost: float = 1.0  # the word embeddings' learning rate, as a multiple of the others'


class Check(NamedTuple):
    """The result of validating a model after an epoch."""

    passed: bool  # training may stop
    merit: float  # higher is better
    figures: dict[str, float]  # for the log and the history

    def beats(self, other: "Check") -> bool:
        """Says whether this epoch is better. One that passed beats any that did not, and otherwise merit decides."""
        return (self.passed, self.merit) > (other.passed, other.merit)


@dataclass
class _State:
    """How far a training run has come."""

    step: int = 0
    checks: list[Check] = field(default_factory=list)  # one for each finished epoch
    best_epoch: int = 0  # counted from 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def best_check(self) -> Check:
        return self.checks[self.best_epoch]


def with_margin(mark: float, share: float) -> float:
    """Returns the pass threshold `mark`, raised by this share of the way to 1.

    A threshold of 0 turns its test off, and so stays 0.
    """
    if not mark:
        return mark
    return mark + share * (1 - mark)


def fit(
    model: Network, rows_of: Callable[[int], list[Any]], loss: Loss, judge: Callable[[Any], Check], recipe: Recipe
) -> History:
    """Trains `model` on `rows_of(epoch)`, leaves it with the best epoch's weights, and returns the history.

    `judge` validates the model after each epoch. The learning rate is constant after the warm-up, since the length is
    not known beforehand. In place of a decay, what is validated and kept is the mean of the weights over the later
    part of an epoch.
    """
    optimisers = _optimisers(model)
    checkpoint = recipe.scratch / _CHECKPOINT if recipe.scratch else None
    state = _State()
    if checkpoint and checkpoint.exists():
        state = _load_checkpoint(checkpoint, model, optimisers)
        log.info("resuming after epoch %d", len(state.checks))

    while _needs_another_epoch(state, recipe):
        epoch = len(state.checks)
        averaged, state.step = _train_epoch(model, rows_of(epoch), loss, optimisers, recipe, epoch, state.step)
        check = judge(averaged)
        state.checks.append(check)
        _log_epoch(epoch, check)
        if epoch == 0 or recipe.keep_last or check.beats(state.best_check):
            state.best_epoch = epoch
            state.best_weights = averaged.state_dict()
        if checkpoint:
            _save_checkpoint(checkpoint, state, model, optimisers)

    model.load_state_dict(state.best_weights)
    model.eval()
    return {
        "epochs": [check.figures for check in state.checks],
        "kept_epoch": state.best_epoch + 1,
        "passed": state.best_check.passed,
        "learning_rate": recipe.learning_rate,
        "part": recipe.part,
    }


def _needs_another_epoch(state: _State, recipe: Recipe) -> bool:
    """Says whether to go on: always to the least number of epochs, and then until one passes or the most is reached."""
    finished = len(state.checks)
    if finished < recipe.epochs:
        return True
    return finished < recipe.max_epochs and not state.best_check.passed


def _log_epoch(epoch: int, check: Check) -> None:
    """Logs an epoch's validation figures. An epoch without any shows only in the debug log."""
    figures = ", ".join(f"{name} {value:.3f}" for name, value in check.figures.items())
    level = logging.INFO if figures else logging.DEBUG
    log.log(level, "epoch %d: %s", epoch + 1, figures)


def _save_checkpoint(path: Path, state: _State, model: Network, optimisers: list[Optimizer]) -> None:
    """Writes all that is needed to resume training. It holds only plain values, which torch loads without pickle."""
    content = {
        "step": state.step,
        "checks": [tuple(check) for check in state.checks],
        "kept": state.best_epoch,
        "best": state.best_weights,
        "weights": model.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    with atomic(path) as temporary, temporary.open("wb") as file:
        torch.save(content, file)


def _load_checkpoint(path: Path, model: Network, optimisers: list[Optimizer]) -> _State:
    """Restores the model and the optimisers in place, and returns how far training had come."""
    content = torch.load(path, map_location="cpu")
    model.load_state_dict(content["weights"])
    for optimiser, optimiser_state in zip(optimisers, content["optimisers"], strict=True):
        optimiser.load_state_dict(optimiser_state)
    checks = [Check(*values) for values in content["checks"]]
    return _State(content["step"], checks, best_epoch=content["kept"], best_weights=content["best"])


def _optimisers(model: Network) -> list[Optimizer]:
    """Returns AdamW for the dense weights and then, where it can be used, SparseAdam for the embedding table.

    The table is most of a small model, and a step touches few of its rows, so only those are updated.
    """
    table = model.sparse_table
    if table is None or model.device.type == "mps":
        return [torch.optim.AdamW(model.parameters(), fused=True)]
    table.sparse = True
    dense_weights = [weight for weight in model.parameters() if weight is not table.weight]
    return [torch.optim.AdamW(dense_weights, fused=True), torch.optim.SparseAdam([table.weight])]


def _train_epoch(
    model: Network,
    rows: list[Any],
    loss: Loss,
    optimisers: list[Optimizer],
    recipe: Recipe,
    epoch: int,
    step: int,
) -> tuple[Network, int]:
    """Trains for one epoch. Returns a copy of the model with the averaged weights, and the count of steps so far.

    All random draws follow from the seed and the epoch, so a resumed run gives the same weights.
    """
    rng = random.Random(f"{recipe.seed} {epoch}")
    torch.manual_seed(rng.getrandbits(_SEED_BITS))
    rows = rng.sample(rows, round(recipe.part * len(rows)))
    batch_count = math.ceil(len(rows) / recipe.batch_size)
    snapshot_batches = _snapshot_batches(batch_count)
    progress = Progress(f"epoch {epoch + 1}, steps", batch_count)

    averaged = model.frozen_view()
    unshare_weights(averaged)
    snapshots = 0
    model.train()
    for index, examples in enumerate(_batches(model, rows, recipe.batch_size, rng)):
        step += 1
        _set_learning_rates(optimisers, recipe, step)
        _step(model, examples, loss, optimisers)
        if index in snapshot_batches:
            snapshots += 1
            for running_mean, weight in zip(averaged.parameters(), model.parameters(), strict=True):
                running_mean.lerp_(weight.detach(), 1 / snapshots)
        progress.advance(1)
    return averaged.eval(), step


def _snapshot_batches(batch_count: int) -> range:
    """Returns the indices of the batches after which the weights join the mean. They end with the epoch's last."""
    first = int(_UNAVERAGED * batch_count)
    spacing = max(batch_count // _SNAPSHOTS_PER_EPOCH, 1)
    return range(batch_count - 1, first - 1, -spacing)


def _set_learning_rates(optimisers: list[Optimizer], recipe: Recipe, step: int) -> None:
    """Sets the learning rates for a step. They rise linearly during the warm-up, and then stay constant."""
    warmup_factor = min(step / max(recipe.warmup, 1), 1)
    dense_optimiser, *table_optimisers = optimisers
    dense_optimiser.param_groups[0]["lr"] = recipe.learning_rate * warmup_factor
    for optimiser in table_optimisers:
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * recipe.table_boost * warmup_factor


def _step(model: Network, examples: Sequence[Any], loss: Loss, optimisers: list[Optimizer]) -> None:
    """Updates the weights on one batch. The gradient of the dense weights is clipped first."""
    try:
        batch_loss = loss(model, examples)
        if not batch_loss.isfinite():
            raise PlantedError("The training loss is no longer finite. Lower the model's 'learning_rate'.")
        batch_loss.backward()
        dense_weights = optimisers[0].param_groups[0]["params"]
        nn.utils.clip_grad_norm_(dense_weights, _MAX_GRADIENT_NORM)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
    except (MemoryError, RuntimeError) as error:
        if not out_of_memory(error):
            raise
        raise PlantedError("Out of memory in training. Lower the model's 'batch_size' or 'max_length'.") from error


def _batches(model: Network, rows: list[Any], size: int, rng: random.Random) -> Iterator[list[Any]]:
    """Yields batches of `size` training examples of similar length.

    The rows are taken a block at a time. The model orders each block, and its batches are then shuffled.
    """
    block_size = size * _SORTED_BATCHES
    for block_start in range(0, len(rows), block_size):
        examples = model.training_examples(rows[block_start : block_start + block_size])
        batches = [examples[start : start + size] for start in range(0, len(examples), size)]
        yield from rng.sample(batches, len(batches))
