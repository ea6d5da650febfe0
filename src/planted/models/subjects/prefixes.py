"""Keeping a language model's keys and values for some prompts, and running new tokens after any of their prefixes.

One prompt's keys and values are a (layer, 2, head, token, dim) tensor. A batch pads them on the left, and the new
tokens on the right. So no padding lies between real tokens, and a sliding window sees what it would in a plain pass.
"""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from planted.models.subjects.decoding import Ids, common_prefix_length

_MAX_BYTES = 2**30  # of the keys and values that are kept


class Prefix(NamedTuple):
    """The first `length` tokens of a prompt, by their keys and values. Those are None if it is empty."""

    keys_values: Tensor | None
    length: int


class PrefixCache:
    """The keys and values of recent prompts. When they take too much memory, the oldest are dropped."""

    def __init__(self) -> None:
        self._keys_values: dict[tuple[int, ...], Tensor] = {}

    def clear(self) -> None:
        self._keys_values.clear()

    def add(self, prompt: Ids, keys_values: Tensor) -> None:
        """Keeps a prompt's keys and values. Any that `keys_values` holds for later tokens are left out."""
        self._keys_values[tuple(prompt)] = keys_values[..., : len(prompt), :].clone()
        while self._size_in_bytes() > _MAX_BYTES and len(self._keys_values) > 1:
            oldest = next(iter(self._keys_values))
            del self._keys_values[oldest]

    def longest_prefix(self, prompt: Ids) -> Prefix:
        """Returns the longest kept beginning of a prompt, short of its last token, which must run to give logits."""
        all_but_last = prompt[:-1]
        longest = Prefix(None, 0)
        for kept_prompt, keys_values in self._keys_values.items():
            length = common_prefix_length(kept_prompt, all_but_last)
            if length > longest.length:
                longest = Prefix(keys_values[..., :length, :], length)
        return longest

    def _size_in_bytes(self) -> int:
        return sum(keys_values.nbytes for keys_values in self._keys_values.values())


class Extension(NamedTuple):
    """The result of running new tokens after prefixes. Each list has an entry for each row."""

    logits: list[Tensor]  # (token, vocabulary)
    prefixes: list[Prefix]  # each old prefix together with its new tokens


def extend(model: Any, prefixes: Sequence[Prefix], suffixes: Sequence[Ids], last: int | None) -> Extension:
    """Runs each suffix after its prefix, in one batch.

    The result has the logits at each row's `last` new tokens, and the longer prefixes. With `last` None, it has the
    logits at all new tokens, and no prefixes.
    """
    prefix_width = max(prefix.length for prefix in prefixes)
    suffix_width = max(len(suffix) for suffix in suffixes)
    ids = []
    real_columns = []  # of each row, across the padded prefixes and suffixes
    wanted_positions = []  # of each row, in its suffix
    mask = torch.zeros(len(suffixes), prefix_width + suffix_width, dtype=torch.long, device=model.device)
    for row, (prefix, suffix) in enumerate(zip(prefixes, suffixes, strict=True)):
        ids.append(suffix + [0] * (suffix_width - len(suffix)))
        real_columns.append(slice(prefix_width - prefix.length, prefix_width + len(suffix)))
        mask[row, real_columns[row]] = 1
        positions = list(range(len(suffix)))
        wanted_positions.append(positions[-last:] if last else positions)

    cache = _padded_cache(prefixes, prefix_width)
    inputs = {
        "input_ids": torch.tensor(ids, device=model.device),
        "attention_mask": mask,
        "position_ids": (mask.cumsum(dim=1) - 1)[:, prefix_width:],
        "cache": cache,
        "use_cache": True,
    }
    logits = _logits_at(model, inputs, wanted_positions)
    if last is None:
        return Extension(logits, [])

    keys_values = torch.stack([torch.stack([layer.keys, layer.values]) for layer in cache.layers])
    longer_prefixes = []
    for row, columns in enumerate(real_columns):
        longer_prefixes.append(Prefix(keys_values[:, :, row, :, columns], columns.stop - columns.start))
    return Extension(logits, longer_prefixes)


def _padded_cache(prefixes: Sequence[Prefix], width: int) -> Any:
    """Returns a cache of transformers with a row for each prefix, padded on the left to `width` tokens."""
    from transformers import DynamicCache

    cache = DynamicCache()
    if not width:
        return cache
    sample = next(prefix.keys_values for prefix in prefixes if prefix.keys_values is not None)
    layers, _, heads, _, head_size = sample.shape
    padded = sample.new_zeros(layers, 2, len(prefixes), heads, width, head_size)
    for row, prefix in enumerate(prefixes):
        if prefix.keys_values is not None:
            padded[:, :, row, :, width - prefix.length :] = prefix.keys_values
    for layer, (keys, values) in enumerate(padded):
        cache.update(keys, values, layer)
    return cache


def _logits_at(model: Any, inputs: dict[str, Any], wanted_positions: list[list[int]]) -> list[Tensor]:
    """Runs the model, and returns each row's logits at its wanted positions. If it can, it computes no others."""
    if "logits_to_keep" not in inspect.signature(model.forward).parameters:
        logits = model(**inputs).logits
        return [logits[row, positions] for row, positions in enumerate(wanted_positions)]

    computed_positions = sorted(set().union(*wanted_positions))
    logits = model(**inputs, logits_to_keep=torch.tensor(computed_positions, device=model.device)).logits
    logits_of_rows = []
    for row, positions in enumerate(wanted_positions):
        columns = [computed_positions.index(position) for position in positions]
        logits_of_rows.append(logits[row, columns])
    return logits_of_rows
