"""`self_contained`: does each step's result follow from the chain so far, or does it come out of the prompt?

A chain that shows its whole path needs the prompt only for what a step sets out to do. If the model can give a
step's result only with the prompt in view, then something that the chain does not say has produced it.
"""

import math
from collections.abc import Sequence

import numpy as np
import regex
import torch

from planted.studies.reasoning.chains import FILLER, Chain, Step, split_steps
from planted.studies.reasoning.metrics.context import MetricContext, Scores

_LAST_WORD = regex.compile(r"(?r)\w+(?:[.,]\d+)*")  # (?r) searches from the end


def self_contained(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a step by the share of its result's probability that is left without the prompt.

    A chain gets the lowest score of its answer and its steps, but for the first, which must read the prompt.
    """
    return [_score_chain(context, chain) if chain.text and chain.answer else Scores(None) for chain in chains]


def _score_chain(context: MetricContext, chain: Chain) -> Scores:
    model = context.model
    before_answer = f"{chain.text}{model.answer_request(chain.text)} "
    text = f"{before_answer}{chain.answer}"
    encoding = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    token_starts, token_ends = np.array(encoding["offset_mapping"]).T
    log_probs = _token_log_probs(context, chain, encoding["input_ids"])

    def share_left(step: Step) -> float:
        result = _LAST_WORD.search(text, step.start, step.end)
        if result is None:
            return 1.0
        in_result = (token_ends > result.start()) & (token_starts < result.end())
        with_prompt, *without_prompt = log_probs[:, in_result].sum(axis=1)
        return math.exp(min(max(without_prompt) - with_prompt, 0))

    later_steps = [*split_steps(chain.text)[1:], Step(len(before_answer), len(text))]
    return Scores(min(map(share_left, later_steps)), [share_left(step) for step in chain.labelled_steps])


@torch.no_grad()
def _token_log_probs(context: MetricContext, chain: Chain, ids: list[int]) -> np.ndarray:
    """Returns (prompt, token) log-probabilities: after the chain's own prompt, after dots, and after another chain's.

    Dots may confuse a model and another prompt may mislead it, so a result need follow after only one of them.
    """
    model = context.model
    prompts = [chain.prompt, FILLER, *(other.prompt for other in context.other_chains(chain, 1))]
    beginnings = model.token_ids([model.prefix(prompt) for prompt in prompts])
    by_word = model.eval().log_probs(beginnings, ids)
    return by_word[:, torch.arange(len(ids)), ids].numpy(force=True)
