"""What the trainer and the batcher need of any model, whatever it reads."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn


class Network(nn.Module, ABC):
    labels: list[str]
    architecture: str  # `lstm`, `cnn`, `resnet`, or the transformer's model type
    precision: str = "fp32"
    token_budget: int | None = None  # None: the batcher chooses

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def width(self) -> int:
        """The size of a token's hidden state."""
        return 128

    @property
    def pads(self) -> bool:
        """Whether inputs of different lengths can share a pass."""
        return True

    @property
    def sparse_table(self) -> nn.Embedding | None:
        """A table of which a training step touches few rows."""
        return None

    def training_examples(self, rows: Sequence[Any]) -> list[Any]:
        """What a loss is given, ordered so that neighbours make a good batch."""
        return list(rows)

    def frozen_view(self) -> Self:
        """A frozen copy that shares the tokenizer and the weights' memory."""
        return frozen_copy(self, [value for value in vars(self).values() if not isinstance(value, dict | set)])


def frozen_copy(module: Any, shared: Iterable[Any] = ()) -> Any:
    """New modules around the same weights, so that hooks, casts and modes do not reach the original."""

    def frozen(weight: torch.Tensor) -> nn.Parameter:
        """No gradient can pass through a weight that was made in inference mode."""
        return nn.Parameter(weight.detach().clone() if weight.is_inference() else weight.detach(), requires_grad=False)

    memo = {id(weight): frozen(weight) for weight in module.parameters()}
    return copy.deepcopy(module, memo | {id(value): value for value in shared})
