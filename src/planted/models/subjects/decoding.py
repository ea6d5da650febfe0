"""Batched decoding, in which texts that begin alike share the key-value cache of their beginning."""

import inspect
from collections.abc import Callable, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

import torch
from torch import Tensor

Ids = list[int]


@torch.no_grad()
def decode(
    model: Any,
    groups: Sequence[tuple[Ids, Sequence[Ids]]],
    limit: int,
    ends: Callable[[Ids], bool],
    choose: Callable[[Tensor], Tensor],
) -> list[Ids | None]:
    """The continuation of each branch of each (trunk, branches) group, or None where it reached the limit.

    A trunk runs once. Its branches then see as much of it as they begin with, through the attention mask.
    """
    share, owners, shared, rests = _can_share(model), [], [], []
    for owner, (trunk, branches) in enumerate(groups):
        for branch in branches:
            owners.append(owner)
            shared.append(sum(takewhile(bool, map(eq, trunk, branch[:-1]))) * share)
            rests.append(branch[shared[-1] :])
    device, cache, width = model.device, None, max(shared)
    if width:
        trunks = torch.tensor([(trunk + [0] * width)[:width] for trunk, _ in groups], device=device)
        cache = _read(model, trunks, *common_start(model, trunks[:, :-1]))
        cache.batch_select_indices(torch.tensor(owners, device=device))
    longest = max(map(len, rests))
    ids = torch.tensor([[0] * (longest - len(rest)) + rest for rest in rests], device=device)
    rows = [
        [1] * seen + [0] * (width - seen + longest - len(rest)) + [1] * len(rest)
        for seen, rest in zip(shared, rests, strict=True)
    ]
    mask = torch.tensor(rows, device=device)

    made: list[Ids] = [[] for _ in rests]
    going = list(range(len(rests)))
    for _ in range(limit):
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        logits, cache = _step(model, ids, mask, positions, cache)
        chosen = choose(logits)
        for row, token in zip(going, chosen.tolist(), strict=True):
            made[row].append(token)
        left = [at for at, row in enumerate(going) if not ends(made[row])]
        if len(left) < len(going):
            going, kept = [going[at] for at in left], torch.tensor(left, dtype=torch.long, device=device)
            if not going:
                break
            cache.batch_select_indices(kept)
            chosen, mask = chosen[kept], mask[kept]
        ids, mask = chosen[:, None], torch.nn.functional.pad(mask, (0, 1), value=1)
    return [None if row in going else tokens for row, tokens in enumerate(made)]


def common_start(model: Any, ids: Tensor) -> tuple[int, Any]:
    """How many tokens all rows begin with, such as a system prompt, and each row's cache of them. They run once."""
    count = int((ids == ids[0]).all(dim=0).cumprod(dim=0).sum())
    if not count or len(ids) == 1 or not _can_share(model):
        return 0, None
    cache = _read(model, ids[:1, :count], 0, None)
    cache.batch_select_indices(ids.new_zeros(len(ids)))
    return count, cache


def _read(model: Any, ids: Tensor, cached: int, cache: Any) -> Any:
    positions = torch.arange(cached, ids.shape[1], device=ids.device)[None]
    return _step(model, ids[:, cached:], torch.ones_like(ids), positions, cache)[1]


def _can_share(model: Any) -> bool:
    """A sliding window counts places in the cache, and so would be misled by the hidden ones."""
    return not getattr(model.config, "sliding_window", None) and "position_ids" in _parameters(model)


def _parameters(model: Any) -> Any:
    return inspect.signature(model.forward).parameters


def _step(model: Any, ids: Tensor, mask: Tensor, positions: Tensor, cache: Any) -> tuple[Tensor, Any]:
    optional = {"position_ids": positions, "logits_to_keep": 1}
    accepted = {name: value for name, value in optional.items() if name in _parameters(model)}
    output = model(input_ids=ids, attention_mask=mask, cache=cache, use_cache=True, **accepted)
    return output.logits[:, -1].float(), output.cache
