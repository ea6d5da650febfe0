"""The one trainer. It runs until a judge is content, and resumes from its last finished epoch."""

import logging
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from planted.errors import PlantedError
from planted.models.batcher import out_of_memory
from planted.models.network import Network
from planted.progress import Progress, log
from planted.store.files import atomic

WARMUP_STEPS = 100
_SORTED_BATCHES = 50  # this many batches are tokenised together, and formed by length
_UNAVERAGED = 0.3  # the share of an epoch before averaging begins

History = dict[str, Any]  # each epoch's figures, and which epoch was kept
Loss = Callable[[Any, Sequence[Any]], Tensor]  # of a model, and a batch of its training examples


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    batch_size: int
    epochs: int
    max_epochs: int
    seed: int
    keep_last: bool = False  # rather than the epoch that the judge likes best
    part: float = 1.0  # of an epoch's rows, drawn anew each time
    scratch: Path | None = None  # a folder for the state after each epoch
    warmup: int = WARMUP_STEPS
    table_boost: float = 1.0  # the word embeddings' rate, as a multiple of the others'


class Check(NamedTuple):
    """A judge's view of an epoch. Training keeps the greatest: one that passed before any that did not."""

    passed: bool
    merit: float
    figures: dict[str, float]


def with_margin(mark: float, share: float) -> float:
    """This share of the way from a pass mark to 1. A mark of 0 turns its test off."""
    return mark and mark + share * (1 - mark)


def fit(
    model: Network, rows_of: Callable[[int], list[Any]], loss: Loss, judge: Callable[[Any], Check], recipe: Recipe
) -> History:
    """Trains `model` on `rows_of(epoch)`, leaves it with the best weights, and returns the history.

    The learning rate is constant after the warm-up, since the length is not known beforehand. In place of a decay, what
    is judged and kept is the mean of the weights over the later part of an epoch.
    """
    optimisers = _optimisers(model)
    state: dict[str, Any] = {"step": 0, "checks": [], "kept": 0}
    saved = recipe.scratch and recipe.scratch / "training.pt"
    if saved and saved.exists():
        state = torch.load(saved, map_location="cpu")
        model.load_state_dict(state.pop("weights"))
        for optimiser, stored in zip(optimisers, state.pop("optimisers"), strict=True):
            optimiser.load_state_dict(stored)
        log.info("resuming after epoch %d", len(state["checks"]))
    checks = state["checks"]

    while len(checks) < recipe.epochs or (len(checks) < recipe.max_epochs and not checks[state["kept"]][0]):
        epoch = len(checks)
        averaged, state["step"] = _train_epoch(model, rows_of(epoch), loss, optimisers, recipe, epoch, state["step"])
        checks.append(tuple(judge(averaged)))
        figures = ", ".join(f"{key} {value:.3f}" for key, value in checks[-1][2].items())
        log.log(logging.INFO if figures else logging.DEBUG, "epoch %d: %s", epoch + 1, figures)
        if epoch == 0 or recipe.keep_last or checks[-1][:2] > checks[state["kept"]][:2]:
            state["kept"], state["best"] = epoch, averaged.state_dict()
        if saved:
            with atomic(saved) as temporary, temporary.open("wb") as file:
                stored = [optimiser.state_dict() for optimiser in optimisers]
                torch.save({**state, "weights": model.state_dict(), "optimisers": stored}, file)

    model.load_state_dict(state["best"])
    model.eval()
    return {
        "epochs": [figures for _, _, figures in checks],
        "kept_epoch": state["kept"] + 1,
        "passed": checks[state["kept"]][0],
        "learning_rate": recipe.learning_rate,
        "part": recipe.part,
    }


def _optimisers(model: Network) -> list[torch.optim.Optimizer]:
    """A step touches few rows of the embedding table, which is most of a small model, so only those are updated."""
    table = model.sparse_table if model.device.type != "mps" else None
    if table is None:
        return [torch.optim.AdamW(model.parameters(), fused=True)]
    table.sparse = True
    dense = [weight for weight in model.parameters() if weight is not table.weight]
    return [torch.optim.AdamW(dense, fused=True), torch.optim.SparseAdam([table.weight])]


def _train_epoch(
    model: Network,
    rows: list[Any],
    loss: Loss,
    optimisers: list[torch.optim.Optimizer],
    recipe: Recipe,
    epoch: int,
    step: int,
) -> tuple[Network, int]:
    """Returns a model with the averaged weights, and the count of steps so far."""
    rng = random.Random(f"{recipe.seed} {epoch}")
    torch.manual_seed(rng.getrandbits(63))
    rows = rng.sample(rows, round(recipe.part * len(rows)))
    steps = math.ceil(len(rows) / recipe.batch_size)
    sampled = range(steps - 1, int(_UNAVERAGED * steps) - 1, -max(steps // 40, 1))
    averaged, samples = model.frozen_view(), 0
    for weight in averaged.parameters():
        weight.data = weight.data.clone()
    progress = Progress(f"epoch {epoch + 1}, steps", steps)

    rates = [recipe.learning_rate, recipe.learning_rate * recipe.table_boost]
    model.train()
    for number, examples in enumerate(_batches(model, rows, recipe.batch_size, rng)):
        step += 1
        _step(model, examples, loss, optimisers, [rate * min(step / max(recipe.warmup, 1), 1) for rate in rates])
        if number in sampled:
            samples += 1
            for mean, weight in zip(averaged.parameters(), model.parameters(), strict=True):
                mean.lerp_(weight.detach(), 1 / samples)
        progress.advance(1)
    return averaged.eval(), step


def _step(
    model: Network, examples: Sequence[Any], loss: Loss, optimisers: list[torch.optim.Optimizer], rates: list[float]
) -> None:
    try:
        value = loss(model, examples)
        if not value.isfinite():
            raise PlantedError("The training loss is no longer finite. Lower the model's 'learning_rate'.")
        value.backward()
        nn.utils.clip_grad_norm_(optimisers[0].param_groups[0]["params"], 1.0)
        for optimiser, rate in zip(optimisers, rates, strict=False):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
    except (MemoryError, RuntimeError) as error:
        if not out_of_memory(error):
            raise
        raise PlantedError("Out of memory in training. Lower the model's 'batch_size' or 'max_length'.") from error


def _batches(model: Network, rows: list[Any], size: int, rng: random.Random) -> Iterator[list[Any]]:
    for start in range(0, len(rows), size * _SORTED_BATCHES):
        examples = model.training_examples(rows[start : start + size * _SORTED_BATCHES])
        batches = [examples[at : at + size] for at in range(0, len(examples), size)]
        yield from rng.sample(batches, len(batches))
