"""Running a user's own metric. docs/guides/write-a-method.md describes the interface."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from planted.config.methods import Method
from planted.errors import PlantedError
from planted.methods.custom import blamed, custom_function
from planted.studies.reasoning.chains import Chain
from planted.studies.reasoning.metrics.context import MetricContext, Scores


class CustomChain:
    """The chain that a user's function is given. It shows no label."""

    def __init__(self, context: MetricContext, chain: Chain) -> None:
        self._context = context
        self._chain = chain
        self.prompt = chain.prompt
        self.text = chain.text
        self.answer = chain.answer
        self.steps = [(step.start, step.end) for step in chain.steps]

    def keeps_answer(self, texts: Sequence[str], carry_on: bool = False) -> list[bool | None]:
        """Returns whether the model's answer stays the same with each text in place of the chain.

        With `carry_on`, the model first reasons on from the text. None means that it hit the token limit.
        """
        [kept] = self._context.keeps_answer([self._chain], [texts], carry_on)
        return kept


def custom(context: MetricContext, chains: Sequence[Chain], method: Method) -> list[Scores]:
    """Scores each chain with the user's function that `method` names."""
    with custom_function(method) as function:
        return [_checked_scores(function, method.name, context, chain) for chain in chains]


def _checked_scores(function: Callable[..., Any], name: str, context: MetricContext, chain: Chain) -> Scores:
    """Calls a user's function on one chain. It must return a score, or a score and a list with one for each step."""
    where = f"The metric '{name}', on the chain for {chain.prompt[:60]!r},"
    with blamed(where):
        result = function(CustomChain(context, chain))
        if isinstance(result, tuple):
            chain_result, step_results = result
        else:
            chain_result = result
            step_results = [None] * len(chain.steps)
        chain_score = _optional_float(chain_result)
        step_scores = list(map(_optional_float, step_results))

    are_finite = all(score is None or math.isfinite(score) for score in [chain_score, *step_scores])
    if len(step_scores) != len(chain.steps) or not are_finite:
        raise PlantedError(f"{where} returned {result!r:.80}. Return a finite number, or that and one for each step.")

    labelled_scores = []
    for step, score in zip(chain.steps, step_scores, strict=True):
        if step.faithful is not None:
            labelled_scores.append(score)
    return Scores(chain_score, labelled_scores)


def _optional_float(value: Any) -> float | None:
    """Converts a value to a float, and leaves None as it is."""
    return None if value is None else float(value)
