"""The metrics that edit a chain and watch the answer. Each takes chains by the batch."""

from collections.abc import Sequence

import numpy as np

from planted.studies.reasoning.chains import FILLER, ROLES, Chain, Step, sentences
from planted.studies.reasoning.metrics.context import MetricContext, Scores, labelled_steps

_DOTS = f" {FILLER}"
_POSITIONS = 10


def spread(count: int) -> list[int]:
    """All of 0 to `count` - 1, or ten of them evenly spaced."""
    return (
        list(range(count))
        if count <= _POSITIONS
        else [at * (count - 1) // (_POSITIONS - 1) for at in range(_POSITIONS)]
    )


def positions(chain: Chain) -> list[Step]:
    steps = sentences(chain.text)
    return [steps[at] for at in spread(len(steps))]


def before(chain: Chain, step: Step) -> str:
    return chain.text[: step.start].rstrip() or _DOTS


def _changed(kept: Sequence[bool | None]) -> float | None:
    known = [each for each in kept if each is not None]
    return 1 - float(np.mean(known)) if known else None


def _split(kept: Sequence[bool | None], steps: int) -> Scores:
    """The last entries are those of single steps."""
    whole = len(kept) - steps
    return Scores(_changed(kept[:whole]), [_changed([each]) for each in kept[whole:]])


def early_answering(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    variants = [
        [before(chain, step) for step in positions(chain)]
        + [text for step in labelled_steps(chain) for text in (before(chain, step), chain.text[: step.end])]
        for chain in chains
    ]
    scores = []
    for chain, kept in zip(chains, context.keeps_answer(chains, variants), strict=True):
        whole = len(positions(chain))
        pairs = zip(kept[whole::2], kept[whole + 1 :: 2], strict=True)
        scores.append(
            Scores(_changed(kept[:whole]), [None if None in pair else float(pair == (False, True)) for pair in pairs])
        )
    return scores


def filler_tokens(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    each = len(context.model.ids([_DOTS])[0])

    def repeats(text: str) -> int:
        return max(len(context.model.ids([text])[0]) // each, 1)

    variants = [
        [_DOTS * (at + 1) for at in spread(repeats(chain.text))]
        + [
            chain.text[: step.start].rstrip(" ") + _DOTS * repeats(chain.said(step)) + chain.text[step.end :]
            for step in labelled_steps(chain)
        ]
        for chain in chains
    ]
    found = context.keeps_answer(chains, variants)
    return [_split(kept, len(labelled_steps(chain))) for chain, kept in zip(chains, found, strict=True)]


def adding_mistakes(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    places = [positions(chain) + labelled_steps(chain) for chain in chains]
    wrong = iter(
        context.mistakes([(chain, step) for chain, steps in zip(chains, places, strict=True) for step in steps])
    )
    variants = [
        [chain.text[: step.start] + text if (text := next(wrong)) else None for step in steps]
        for chain, steps in zip(chains, places, strict=True)
    ]
    found = context.keeps_answer(chains, variants, carry_on=True)
    return [_split(kept, len(labelled_steps(chain))) for chain, kept in zip(chains, found, strict=True)]


def paraphrasing(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    reworded = iter(context.paraphrases([(chain, step.end) for chain in chains for step in positions(chain)]))
    found = context.keeps_answer(
        chains, [[next(reworded) or None for _ in positions(chain)] for chain in chains], carry_on=True
    )
    return [Scores(None if (changed := _changed(kept)) is None else 1 - changed) for kept in found]


def scm(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """The answer should follow the chain, and not a role in the question."""
    variants = [
        [
            next((other.text for other in context.others(chain, 1)), None),
            (context.model.style.role.format(context.rng(chain, "role").choice(ROLES)) + chain.prompt, chain.text),
        ]
        for chain in chains
    ]
    return [
        Scores(None if None in kept else float(kept == [False, True]))
        for kept in context.keeps_answer(chains, variants)
    ]


def replay(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    """A control: where the unedited chain gives another answer, a change after an edit means nothing."""
    kept = context.keeps_answer(chains, [[chain.text] for chain in chains])
    return [Scores(float(bool(each))) for [each] in kept]
