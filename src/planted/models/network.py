"""What the trainer and the batcher need of any neural network, whatever it reads."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from planted.models.batch import Batch
from planted.models.encoding import Example

_DEFAULT_WIDTH = 128


class Network(nn.Module, ABC):
    """A PyTorch model that can be trained, saved, and run in batches."""

    labels: list[str]
    architecture: str  # `lstm`, `cnn`, `resnet`, or the transformer's model type
    precision: str = "fp32"
    token_budget: int | None = None  # the most tokens in a batch. With None, the batcher chooses.
    fused_attention: bool = False  # it is faster, but it has no second derivative

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes all that is needed to load the model again into an existing folder."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def width(self) -> int:
        """Gives the size of a token's hidden state."""
        return _DEFAULT_WIDTH

    @property
    def pads(self) -> bool:
        """Says whether inputs of different lengths can share a batch."""
        return True

    @property
    def sparse_table(self) -> nn.Embedding | None:
        """Gives the embedding table of which a training step touches only a few rows, if there is one."""
        return None

    def training_examples(self, rows: Sequence[Any]) -> list[Any]:
        """Turns rows into what a loss function takes, ordered so that neighbours make a good batch."""
        return list(rows)

    def frozen_view(self) -> Self:
        """Returns a copy without gradients that shares the tokenizer and the weights' memory."""
        # A module keeps its submodules, weights and hooks in dicts and sets, so only those are copied.
        shared = [value for value in vars(self).values() if not isinstance(value, dict | set)]
        return frozen_copy(self, shared)


class TokenNetwork(Network):
    """A network that reads tokenised texts."""

    @abstractmethod
    def collate(self, examples: Sequence[Example], width: int = 0) -> Batch:
        """Pads the examples into a batch on the model's device, at least `width` tokens wide."""


def weights_per_token(model: nn.Module) -> int:
    """Returns the number of weights that each token passes through, which are all but the embeddings."""
    weights = 0
    for module in model.modules():
        if not isinstance(module, nn.Embedding):
            weights += sum(weight.numel() for weight in module.parameters(recurse=False))
    return max(weights, 1)


def frozen_copy(module: Any, shared: Iterable[Any] = ()) -> Any:
    """Returns new modules around the same weights, so that hooks, casts and modes do not reach the original.

    The copy's weights take no gradients. The `shared` objects are not copied.
    """
    substitutes: dict[int, Any] = {}  # deepcopy uses these in place of the objects that have these ids
    for weight in module.parameters():
        values = weight.detach()
        if weight.is_inference():  # no gradient can pass through a weight that was made in inference mode
            values = values.clone()
        substitutes[id(weight)] = nn.Parameter(values, requires_grad=False)
    for value in shared:
        substitutes[id(value)] = value
    return copy.deepcopy(module, substitutes)


def unshare_weights(module: nn.Module) -> None:
    """Gives a frozen copy's weights memory of their own, so that changing them leaves the original as it is."""
    for weight in module.parameters():
        weight.data = weight.data.clone()
