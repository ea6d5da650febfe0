"""Batched decoding, in which prompts that begin alike share the key-value cache of their common prefix."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

Ids = list[int]


class _Prompt(NamedTuple):
    """A prompt, split into the part that its group's cache covers and the part that must still run."""

    group: int
    cached_length: int
    suffix: Ids


@torch.no_grad()
def decode(
    model: Any,
    groups: Sequence[tuple[Ids, Sequence[Ids]]],
    limit: int,
    ends: Callable[[Ids], bool],
    choose: Callable[[Tensor], Tensor],
) -> list[Ids | None]:
    """Continues every prompt of every (prefix, prompts) group. Returns the new tokens, or None if they did not end.

    A group's prefix runs once. Each of its prompts then sees as much of it as it begins with, through the attention
    mask. `choose` picks each row's next token from (row, vocabulary) logits, `ends` says whether a continuation is
    complete, and `limit` is the most tokens in one.
    """
    prompts = _split_prompts(groups, can_share=_can_share(model))
    cache = _prefix_cache(model, [prefix for prefix, _ in groups], prompts)
    ids, mask = _first_inputs(prompts, model.device)

    continuations: list[Ids] = [[] for _ in prompts]
    unfinished = list(range(len(prompts)))  # the prompt that each row of the batch continues
    for _ in range(limit):
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        logits, cache = _step(model, ids, mask, positions[:, -ids.shape[1] :], cache)
        next_tokens = choose(logits)
        for prompt, token in zip(unfinished, next_tokens.tolist(), strict=True):
            continuations[prompt].append(token)

        open_rows = [row for row, prompt in enumerate(unfinished) if not ends(continuations[prompt])]
        if len(open_rows) < len(unfinished):
            unfinished = [unfinished[row] for row in open_rows]
            if not unfinished:
                break
            kept = torch.tensor(open_rows, dtype=torch.long, device=model.device)
            cache.batch_select_indices(kept)
            next_tokens = next_tokens[kept]
            mask = mask[kept]
        ids = next_tokens[:, None]
        mask = torch.nn.functional.pad(mask, (0, 1), value=1)
    return [None if prompt in unfinished else tokens for prompt, tokens in enumerate(continuations)]


def common_prefix_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Returns the number of tokens with which two sequences both begin."""
    for position, (first_token, second_token) in enumerate(zip(first, second, strict=False)):
        if first_token != second_token:
            return position
    return min(len(first), len(second))


def common_start(model: Any, ids: Tensor) -> tuple[int, Any]:
    """Runs the tokens that all rows begin with, such as a system prompt, only once.

    Returns their number, and a key-value cache with a copy of them for each row, or 0 and None if nothing is shared.
    """
    same_in_all_rows = (ids == ids[0]).all(dim=0)
    length = int(same_in_all_rows.cumprod(dim=0).sum())
    if not length or len(ids) == 1 or not _can_share(model):
        return 0, None
    cache = _fill_cache(model, ids[:1, :length], cached_length=0, cache=None)
    cache.batch_select_indices(ids.new_zeros(len(ids)))
    return length, cache


def _split_prompts(groups: Sequence[tuple[Ids, Sequence[Ids]]], can_share: bool) -> list[_Prompt]:
    """Splits each prompt where it leaves its group's prefix. Its last token always runs, for the sake of its logits."""
    prompts = []
    for group, (prefix, group_prompts) in enumerate(groups):
        for ids in group_prompts:
            cached_length = common_prefix_length(prefix, ids[:-1]) if can_share else 0
            prompts.append(_Prompt(group, cached_length, suffix=ids[cached_length:]))
    return prompts


def _prefix_cache(model: Any, prefixes: list[Ids], prompts: list[_Prompt]) -> Any:
    """Runs each group's prefix, and returns a key-value cache with a row for each prompt, or None if none is used."""
    width = max(prompt.cached_length for prompt in prompts)
    if not width:
        return None
    padding = [0] * width
    ids = torch.tensor([(prefix + padding)[:width] for prefix in prefixes], device=model.device)
    common_length, common_cache = common_start(model, ids[:, :-1])
    cache = _fill_cache(model, ids, common_length, common_cache)
    cache.batch_select_indices(torch.tensor([prompt.group for prompt in prompts], device=model.device))
    return cache


def _first_inputs(prompts: list[_Prompt], device: torch.device) -> tuple[Tensor, Tensor]:
    """Returns the prompts' suffixes, padded on the left, and an attention mask over the cache and the suffixes."""
    cache_width = max(prompt.cached_length for prompt in prompts)
    suffix_width = max(len(prompt.suffix) for prompt in prompts)
    ids = []
    mask = []
    for prompt in prompts:
        hidden_cache = [0] * (cache_width - prompt.cached_length)
        padding = [0] * (suffix_width - len(prompt.suffix))
        ids.append(padding + prompt.suffix)
        mask.append([1] * prompt.cached_length + hidden_cache + padding + [1] * len(prompt.suffix))
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


def _fill_cache(model: Any, ids: Tensor, cached_length: int, cache: Any) -> Any:
    """Runs the tokens after the first `cached_length`, which `cache` holds, and returns the cache of them all."""
    positions = torch.arange(cached_length, ids.shape[1], device=ids.device)[None]
    _, cache = _step(model, ids[:, cached_length:], torch.ones_like(ids), positions, cache)
    return cache


def _can_share(model: Any) -> bool:
    """Says whether the model gives the right logits when the attention mask hides a part of its cache.

    It must take positions. And it must have no sliding window, which would count the hidden places too.
    """
    has_sliding_window = getattr(model.config, "sliding_window", None)
    return not has_sliding_window and "position_ids" in _forward_parameters(model)


def _forward_parameters(model: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(model.forward).parameters


def _step(model: Any, ids: Tensor, mask: Tensor, positions: Tensor, cache: Any) -> tuple[Tensor, Any]:
    """Runs new tokens after those in the cache. Returns the fp32 logits of the next token, and the longer cache."""
    parameters = _forward_parameters(model)
    options: dict[str, Any] = {}
    if "position_ids" in parameters:
        options["position_ids"] = positions
    if "logits_to_keep" in parameters:
        options["logits_to_keep"] = 1
    output = model(input_ids=ids, attention_mask=mask, cache=cache, use_cache=True, **options)
    return output.logits[:, -1].float(), output.cache
