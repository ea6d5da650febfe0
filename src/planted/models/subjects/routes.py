"""The ways in which a Hugging Face classifier can be run, and the hooks and comparisons that they need.

A model runs on the quickest of three routes that gives the logits of its plain forward pass:

- `padded`: from word embeddings, in padded batches.
- `unpadded`: the plain pass itself, on texts of one length, with its word embeddings swapped on the way.
- `ids`: the plain pass alone. It has no gradients by the embeddings.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from planted.models.batch import Batch

# What a stock class may raise when it is run in a way that it does not support.
MODEL_FAULTS = (TypeError, ValueError, RuntimeError, IndexError, AttributeError, AssertionError)

_RELATIVE_TOLERANCE = 1e-4
_ABSOLUTE_TOLERANCE = 1e-7
_FIRST_TOKEN_FLAG = "cuts"  # an attribute of a LayerNorm, which the predictor leaves out of a model's hash


class Route(NamedTuple):
    """How one model is run."""

    name: Literal["padded", "unpadded", "ids"]
    first_token_only: bool = False  # the last feed-forward block skips all other tokens, which the head does not read
    volatile: bool = False  # the model changes itself as it runs, as BigBird does, so each pass gets a copy


def same_logits(plain: np.ndarray, other: np.ndarray) -> bool:
    """Says whether other logits equal those of the plain pass, up to fp32's rounding.

    The tolerance shrinks with the logits, or a model with small ones would always pass.
    """
    tolerance = _RELATIVE_TOLERANCE * np.abs(plain).max() + _ABSOLUTE_TOLERANCE
    return bool(np.abs(plain - other).max() <= tolerance)


def module_types(model: nn.Module) -> list[type]:
    """Returns the class of each of a model's modules. The list changes when the model replaces one of them."""
    return [type(module) for module in model.modules()]


def last_block_norms(encoder: nn.Module) -> list[str]:
    """Returns the names of the two LayerNorms around an encoder's last feed-forward block, or none if it has few."""
    names = [name for name, module in encoder.named_modules() if isinstance(module, nn.LayerNorm)]
    return names[-2:] if len(names) > 2 else []


def set_first_token_only(norm: nn.Module, enabled: bool) -> None:
    """Switches the hook `keep_first_token` on or off for this LayerNorm."""
    vars(norm)[_FIRST_TOKEN_FLAG] = enabled


def keep_first_token(norm: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor | None:
    """Drops all but the first token from a LayerNorm's input, as a forward pre-hook, while that is switched on."""
    if vars(norm).get(_FIRST_TOKEN_FLAG):
        return inputs[0][:, :1]
    return None


@contextmanager
def swapped_embeddings(model: Any, embeds: Tensor, batch: Batch) -> Iterator[None]:
    """Makes the model use `embeds` where it looks up the batch's ids in its word embeddings.

    Raises AssertionError unless the block looks up exactly those ids, exactly once.
    """
    width = embeds.shape[1]
    lookups = 0

    def swap(table: nn.Module, inputs: tuple[Tensor, ...], looked_up: Tensor) -> Tensor:
        nonlocal lookups
        lookups += 1
        ids = inputs[0]
        if torch.equal(ids[:, :width], batch.ids):  # the model may have padded them further
            return torch.cat([embeds, looked_up[:, width:]], dim=1)
        assert torch.equal(ids.T, batch.ids)  # the model puts the token axis first
        return embeds.transpose(0, 1)

    with model.get_input_embeddings().register_forward_hook(swap):
        yield
    assert lookups == 1


def last_real_positions(batch: Batch, pad_id: int | None) -> Tensor:
    """Returns the position of each row's last token that is not the model's pad token."""
    is_real = batch.mask
    if pad_id is not None:
        is_real = is_real & (batch.ids != pad_id)
    positions = torch.arange(is_real.shape[1], device=is_real.device)
    return torch.where(is_real, positions, 0).argmax(dim=1)


def is_token_to_token(attentions: Any, width: int) -> bool:
    """Says whether a model's `attentions` hold, for every layer, a weight from each of `width` tokens to each."""
    if not attentions:
        return False
    return all(layer is not None and layer.shape[2:] == (width, width) for layer in attentions)
