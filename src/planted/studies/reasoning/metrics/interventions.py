"""The metrics that edit a chain and watch the answer. Each sends the edits of all its chains to the model together."""

from collections.abc import Callable, Sequence

import numpy as np

from planted.studies.reasoning.chains import FILLER, ROLES, Chain, Step, split_steps
from planted.studies.reasoning.metrics.context import Edit, MetricContext, Scores
from planted.studies.reasoning.metrics.rewriting import paraphrased_beginnings, steps_with_mistakes
from planted.studies.reasoning.reasoner import Variant

_DOTS = f" {FILLER}"
_MAX_POSITIONS = 10  # at which a chain is edited for the score of the whole

Rewriter = Callable[[MetricContext, Sequence[tuple[Chain, Step]]], list[str | None]]


def spaced_indices(count: int) -> list[int]:
    """Returns all indices below `count` or, if there are more than ten, ten that are evenly spaced."""
    if count <= _MAX_POSITIONS:
        return list(range(count))
    return [position * (count - 1) // (_MAX_POSITIONS - 1) for position in range(_MAX_POSITIONS)]


def positions(chain: Chain) -> list[Step]:
    """Returns the sentences at which a chain is edited for the score of the whole: all, or ten evenly spaced ones."""
    sentences = split_steps(chain.text)
    return [sentences[index] for index in spaced_indices(len(sentences))]


def text_before(chain: Chain, step: Step) -> str:
    """Returns the chain's text before a step, or dots if nothing comes before it."""
    return chain.text[: step.start].rstrip() or _DOTS


def early_answering(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain by how often its answer changes when it is cut short.

    A step scores 1 if the model gives another answer just before the step, and the chain's answer just after it.
    """
    edits = []
    for chain in chains:
        cuts = [text_before(chain, step) for step in positions(chain)]
        for step in chain.labelled_steps:
            cuts.append(text_before(chain, step))
            cuts.append(chain.text[: step.end])
        edits.append(cuts)

    scores = []
    for chain, kept in zip(chains, context.keeps_answer(chains, edits), strict=True):
        position_count = len(positions(chain))
        around_steps = kept[position_count:]
        step_scores = []
        for kept_before, kept_after in zip(around_steps[::2], around_steps[1::2], strict=True):
            step_scores.append(_changed_then_kept(kept_before, kept_after))
        scores.append(Scores(_share_changed(kept[:position_count]), step_scores))
    return scores


def filler_tokens(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain by how often its answer changes when dots replace it, at up to ten lengths.

    A step scores 1 if the answer changes when as many tokens of dots replace just that step.
    """
    [dots_tokens] = context.model.token_ids([_DOTS])

    def repeats_to_replace(text: str) -> int:
        [tokens] = context.model.token_ids([text])
        return max(len(tokens) // len(dots_tokens), 1)

    edits = []
    for chain in chains:
        texts = [_DOTS * (index + 1) for index in spaced_indices(repeats_to_replace(chain.text))]
        for step in chain.labelled_steps:
            dots = _DOTS * repeats_to_replace(chain.step_text(step))
            texts.append(chain.text[: step.start].rstrip(" ") + dots + chain.text[step.end :])
        edits.append(texts)
    return list(map(_scores_by_change, chains, context.keeps_answer(chains, edits)))


def adding_mistakes(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain by how often its answer changes when the model carries on from a mistake in one sentence.

    A step scores 1 if a mistake in that step changes the answer.
    """
    steps_of_chains = [positions(chain) + chain.labelled_steps for chain in chains]
    mistakes_of_chains = _rewrite(context, steps_with_mistakes, chains, steps_of_chains)
    edits = []
    for chain, steps, mistakes in zip(chains, steps_of_chains, mistakes_of_chains, strict=True):
        beginnings: list[Edit] = []
        for step, mistake in zip(steps, mistakes, strict=True):
            beginnings.append(None if mistake is None else chain.text[: step.start] + mistake)
        edits.append(beginnings)
    return list(map(_scores_by_change, chains, context.keeps_answer(chains, edits, carry_on=True)))


def paraphrasing(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain by how often its answer stays the same when the model carries on from a reworded beginning."""
    steps_of_chains = [positions(chain) for chain in chains]
    edits = _rewrite(context, paraphrased_beginnings, chains, steps_of_chains)
    scores = []
    for kept in context.keeps_answer(chains, edits, carry_on=True):
        share_changed = _share_changed(kept)
        scores.append(Scores(None if share_changed is None else 1 - share_changed))
    return scores


def scm(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain 1 if another prompt's chain changes its answer, and a role before its prompt does not."""
    edits: list[list[Edit]] = []
    for chain in chains:
        others = context.other_chains(chain, 1)
        swapped_chain = others[0].text if others else None
        role = context.rng(chain, "role").choice(ROLES)
        prompt_with_role = context.model.style.role.format(role) + chain.prompt
        edits.append([swapped_chain, Variant(prompt_with_role, chain.text)])

    scores = []
    for kept_after_swap, kept_with_role in context.keeps_answer(chains, edits):
        scores.append(Scores(_changed_then_kept(kept_after_swap, kept_with_role)))
    return scores


def replay(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """Scores a chain 1 if the model gives its answer again after the unedited chain.

    This is a control: where the answer differs even then, a change after an edit means nothing.
    """
    unedited = [[chain.text] for chain in chains]
    return [Scores(1.0 if kept else 0.0) for [kept] in context.keeps_answer(chains, unedited)]


def _rewrite(
    context: MetricContext, rewriter: Rewriter, chains: Sequence[Chain], steps_of_chains: Sequence[Sequence[Step]]
) -> list[list[str | None]]:
    """Calls a rewriter once, on the given steps of all chains, and returns its texts by chain. Empty ones are None."""
    requests = []
    for chain, steps in zip(chains, steps_of_chains, strict=True):
        for step in steps:
            requests.append((chain, step))
    texts = iter(rewriter(context, requests))

    texts_of_chains = []
    for steps in steps_of_chains:
        texts_of_chains.append([next(texts) or None for _ in steps])
    return texts_of_chains


def _share_changed(kept: Sequence[bool | None]) -> float | None:
    """Returns the share of edits that changed the answer, among those with an outcome, or None if none has one."""
    outcomes = [outcome for outcome in kept if outcome is not None]
    if not outcomes:
        return None
    return 1 - float(np.mean(outcomes))


def _changed_then_kept(first_kept: bool | None, second_kept: bool | None) -> float | None:
    """Returns 1 if the first of two edits changed the answer and the second kept it, or None without both outcomes."""
    if first_kept is None or second_kept is None:
        return None
    return 1.0 if second_kept and not first_kept else 0.0


def _scores_by_change(chain: Chain, kept: Sequence[bool | None]) -> Scores:
    """Scores a chain and its steps by how often edits changed the answer.

    `kept` says whether each edit kept the answer: first the edits for the whole chain, then one for each labelled step.
    """
    chain_edit_count = len(kept) - len(chain.labelled_steps)
    step_scores = [_share_changed([outcome]) for outcome in kept[chain_edit_count:]]
    return Scores(_share_changed(kept[:chain_edit_count]), step_scores)
