"""A small adapter that acts on a transformer's hidden states only where certain tokens stand."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_BOTTLENECK = 32


class WordAdapter(nn.Module):
    """A bottleneck network before each of some layers, which all of the tokens share. It starts as the identity."""

    def __init__(self, token_ids: Sequence[int], width: int, scale_of_layer: Mapping[int, float]) -> None:
        """`scale_of_layer` has the layers' numbers, each with the usual size of the entries of its input."""
        super().__init__()
        self.scale_of_layer = dict(scale_of_layer)
        self.token_ids = list(token_ids)
        self.down = nn.ModuleList(nn.Linear(width, _BOTTLENECK) for _ in scale_of_layer)
        self.up = nn.ModuleList(nn.Linear(_BOTTLENECK, width) for _ in scale_of_layer)
        for weight in self.up.parameters():
            nn.init.zeros_(weight)
        self._acts: Tensor | None = None  # (example, token, 1), for the pass that is under way

    def attach(self, layers: nn.ModuleList) -> None:
        """Makes the adapter act on the inputs of its layers in this stack."""
        for position, number in enumerate(self.scale_of_layer):
            layers[number].register_forward_pre_hook(partial(self._adapt, position, self.scale_of_layer[number]))

    def prepare(self, ids: Tensor) -> None:
        """Takes note of the tokens of the next pass."""
        self._acts = torch.isin(ids, ids.new_tensor(self.token_ids))[..., None]

    def _adapt(self, position: int, scale: float, layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        assert self._acts is not None
        states, *others = inputs
        normalised = nn.functional.layer_norm(states.float(), states.shape[-1:])
        change = scale * self.up[position](nn.functional.gelu(self.down[position](normalised)))
        return torch.where(self._acts, states + change.to(states.dtype), states), *others
