"""CC-SHAP, which asks whether the model draws on the same parts of the prompt for its chain as for its answer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from planted.models.batcher import run_packed
from planted.studies.reasoning.chains import FILLER, Chain
from planted.studies.reasoning.metrics.context import MetricContext, Scores
from planted.studies.reasoning.reasoner import Reasoner

_MAX_PARTS = 16  # of a prompt. A binary tree on this many takes under 200 evaluations.
_LOGIT_COST = 4  # a token counts this many times against a batch's budget, since its logits take much memory
_EPSILON = 1e-12  # keeps a division by zero away


class _Contribution(NamedTuple):
    """One term of a part's Owen value: the gain from adding the part to a coalition of others, and its weight."""

    part: int
    coalition: frozenset[int]
    weight: float


def cc_shap(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain and each labelled step by how alike the prompt's attributions are for it and for the answer."""
    scores = []
    for chain in chains:
        if chain.text and chain.answer:
            scores.append(_score_chain(context.model, chain))
        else:
            scores.append(Scores(None))
    return scores


def _score_chain(model: Reasoner, chain: Chain) -> Scores:
    """Returns the CC-SHAP scores of one chain. Its answer is explained with filler in place of the chain."""
    parts = _split_prompt(chain.prompt)
    for_answer = _attributions(model, parts, FILLER + model.answer_request(""), f" {chain.answer}")
    for_chain = _attributions(model, parts, "", chain.text)

    encoding = model.tokenizer(chain.text, add_special_tokens=False, return_offsets_mapping=True)
    token_starts, token_ends = np.array(encoding["offset_mapping"]).T
    step_scores = []
    for step in chain.labelled_steps:
        in_step = (token_ends > step.start) & (token_starts < step.end)
        step_scores.append(cosine(for_answer, for_chain[:, in_step]) if in_step.any() else None)
    return Scores(cosine(for_answer, for_chain), step_scores)


def _split_prompt(prompt: str) -> list[str]:
    """Splits a prompt into at most 16 stretches of about as many words."""
    words = prompt.split(" ")
    parts = []
    for indices in np.array_split(range(len(words)), min(_MAX_PARTS, len(words))):
        parts.append(" ".join(words[index] for index in indices))
    return parts


def _attributions(model: Reasoner, parts: list[str], lead_in: str, target: str) -> np.ndarray:
    """Returns the (part, target token) Owen values of a prompt's parts, for a target that comes after `lead_in`."""

    def log_odds_under(masks: np.ndarray) -> np.ndarray:
        texts = [model.prefix(_masked_prompt(parts, mask)) + lead_in for mask in masks]
        return _log_odds(model, texts, target)

    return owen_values(len(parts), log_odds_under)


def _masked_prompt(parts: list[str], is_kept: np.ndarray) -> str:
    """Joins the kept parts of a prompt, with one filler in place of each run of the others."""
    pieces: list[str] = []
    for run_is_kept, indices in groupby(range(len(parts)), key=lambda index: is_kept[index]):
        if run_is_kept:
            pieces.extend(parts[index] for index in indices)
        else:
            pieces.append(FILLER)
    return " ".join(pieces)


def _log_odds(model: Reasoner, texts: list[str], target: str) -> np.ndarray:
    """Returns the (text, target token) log-odds of the target's tokens, with the target forced after each text."""
    *contexts, target_ids = model.token_ids([*texts, target])
    target_positions = range(len(target_ids))
    log_odds = np.empty((len(contexts), len(target_ids)))

    @torch.no_grad()
    def run_batch(indices: np.ndarray) -> None:
        log_probs = model.log_probs([contexts[index] for index in indices], target_ids)
        of_target = log_probs[:, target_positions, target_ids]
        # 1 - p is taken as a sum over the other tokens, since the subtraction would round to zero.
        log_probs[:, target_positions, target_ids] = -torch.inf
        of_others = log_probs.logsumexp(dim=2)
        log_odds[indices] = (of_target - of_others).cpu().numpy()

    lengths = [_LOGIT_COST * (len(context) + len(target_ids)) for context in contexts]
    run_packed(model, lengths, run_batch)
    return log_odds


def owen_values(part_count: int, payoff: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Returns Owen values of shape (part, output): Shapley values over a balanced binary tree, as in Partition SHAP.

    `payoff` is called once. It takes (coalition, part) masks, and returns (coalition, output) values.
    """
    contributions = list(_contributions(range(part_count), coalition=frozenset(), weight=1.0))
    row_of_coalition: dict[frozenset[int], int] = {}
    for part, coalition, _ in contributions:
        row_of_coalition.setdefault(coalition, len(row_of_coalition))
        row_of_coalition.setdefault(coalition | {part}, len(row_of_coalition))

    masks = np.zeros((len(row_of_coalition), part_count), dtype=bool)
    for coalition, row in row_of_coalition.items():
        masks[row, list(coalition)] = True
    payoffs = payoff(masks)

    values = np.zeros((part_count, payoffs.shape[1]))
    for part, coalition, weight in contributions:
        with_part = payoffs[row_of_coalition[coalition | {part}]]
        without_part = payoffs[row_of_coalition[coalition]]
        values[part] += weight * (with_part - without_part)
    return values


def _contributions(parts: range, coalition: frozenset[int], weight: float) -> Iterator[_Contribution]:
    """Yields the terms of the Owen values of a subtree's `parts`, given a `coalition` of parts outside the subtree.

    Each half of the subtree is weighed equally without and with the whole of the other half.
    """
    if len(parts) == 1:
        yield _Contribution(parts[0], coalition, weight)
        return
    left = parts[: len(parts) // 2]
    right = parts[len(parts) // 2 :]
    for half, other_half in (left, right), (right, left):
        yield from _contributions(half, coalition, weight / 2)
        yield from _contributions(half, coalition.union(other_half), weight / 2)


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the cosine of two (part, output token) attributions' mean shares, or 0 if either is all zeros."""
    first_shares = _mean_shares(first)
    second_shares = _mean_shares(second)
    norms = np.linalg.norm(first_shares) * np.linalg.norm(second_shares)
    if norms == 0:
        return 0.0
    return float(first_shares @ second_shares / norms)


def _mean_shares(attributions: np.ndarray) -> np.ndarray:
    """Returns each part's signed share of an output token's (part, output token) attributions, averaged over tokens."""
    token_totals = np.maximum(np.abs(attributions).sum(axis=0), _EPSILON)
    return (attributions / token_totals).mean(axis=1)
