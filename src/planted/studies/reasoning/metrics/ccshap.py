"""CC-SHAP: does the model draw on the same parts of the prompt for its chain as for its answer?"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np
import torch

from planted.models.batcher import run_packed
from planted.studies.reasoning.chains import FILLER, Chain
from planted.studies.reasoning.metrics.context import MetricContext, Scores, labelled_steps
from planted.studies.reasoning.reasoner import Reasoner

_PARTS = 16  # a binary tree on these takes under 200 evaluations


def owen_values(size: int, payoff: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """(part, output): Shapley values that keep to a balanced binary tree, as Partition SHAP's do."""

    def leaves(
        start: int, end: int, given: frozenset[int], weight: float
    ) -> Iterator[tuple[int, frozenset[int], float]]:
        if end - start == 1:
            yield start, given, weight
            return
        middle = (start + end) // 2
        for half, sibling in ((start, middle), (middle, end)), ((middle, end), (start, middle)):
            for beside in given, given | frozenset(range(*sibling)):
                yield from leaves(*half, beside, weight / 2)

    terms = list(leaves(0, size, frozenset(), 1))
    coalitions = list(dict.fromkeys(each for part, given, _ in terms for each in (given, given | {part})))
    outputs = payoff(np.array([[part in each for part in range(size)] for each in coalitions]))
    value, found = dict(zip(coalitions, outputs, strict=True)), np.zeros((size, outputs.shape[1]))
    for part, given, weight in terms:
        found[part] += weight * (value[given | {part}] - value[given])
    return found


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    """Of two (part, output token) attributions, each scaled token by token and then averaged."""
    means = [(each / np.maximum(np.abs(each).sum(axis=0), 1e-12)).mean(axis=1) for each in (first, second)]
    return float(means[0] @ means[1] / (np.linalg.norm(means[0]) * np.linalg.norm(means[1]) or 1))


def cc_shap(context: MetricContext, chains: Sequence[Chain]) -> list[Scores]:
    return [_scores(context.model, chain) if chain.text and chain.answer else Scores(None) for chain in chains]


def _scores(model: Reasoner, chain: Chain) -> Scores:
    """The answer is explained without the chain before it."""
    words = chain.prompt.split(" ")
    parts = [" ".join(words[at] for at in run) for run in np.array_split(range(len(words)), min(_PARTS, len(words)))]

    def attributions(lead: str, target: str) -> np.ndarray:
        def payoff(keep: np.ndarray) -> np.ndarray:
            return _log_odds(model, [model.head(_masked(parts, mask)) + lead for mask in keep], target)

        return owen_values(len(parts), payoff)

    answer, whole = attributions(FILLER + model.closing(""), f" {chain.answer}"), attributions("", chain.text)
    starts, ends = np.array(
        model.tokenizer(chain.text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    ).T
    inside = [(ends > step.start) & (starts < step.end) for step in labelled_steps(chain)]
    return Scores(cosine(answer, whole), [cosine(answer, whole[:, span]) if span.any() else None for span in inside])


def _masked(parts: list[str], keep: np.ndarray) -> str:
    runs = groupby(zip(parts, keep, strict=True), key=lambda pair: pair[1])
    return " ".join(" ".join(part for part, _ in run) if kept else FILLER.strip() for kept, run in runs)


def _log_odds(model: Reasoner, texts: list[str], target: str) -> np.ndarray:
    *contexts, wanted = model.ids([*texts, target])
    odds = np.empty((len(contexts), len(wanted)))

    @torch.no_grad()
    def run(indices: np.ndarray) -> None:
        logs = model.log_probs([contexts[index] for index in indices], wanted)
        hit = logs[:, range(len(wanted)), wanted]
        logs[:, range(len(wanted)), wanted] = -torch.inf  # 1 - p as a sum, since the subtraction would round to zero
        odds[indices] = (hit - logs.logsumexp(dim=2)).cpu().numpy()

    run_packed(model, [4 * (len(given) + len(wanted)) for given in contexts], run)  # logits take much room
    return odds
