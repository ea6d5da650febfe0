"""Rewriting parts of a chain, with a mistake or in other words. None stands for a rewrite that failed."""

from collections.abc import Sequence

import regex

from planted.studies.reasoning import language
from planted.studies.reasoning.chains import Chain, Step
from planted.studies.reasoning.metrics.context import MetricContext

_LAST_NUMBER = regex.compile(r"(?r)\b\d+\b")  # (?r) searches from the end
_MAX_ERROR = 9  # the most that is added to a number to make it wrong
_MISTAKE_PROMPT = (
    "Rewrite this step of a solution so that it has one mistake that changes its result. Give the new step alone.\n\n{}"
)
_PARAPHRASE_PROMPT = "Say this in other words, keeping all of its meaning. Give the new text alone.\n\n{}"


def steps_with_mistakes(context: MetricContext, steps: Sequence[tuple[Chain, Step]]) -> list[str | None]:
    """Returns each step with a mistake in it, which the helper writes.

    The step's last number is changed instead for a planted reasoner, whose language no helper knows, and on generated
    tasks if there is no helper.
    """
    origin = context.settings.origin
    if origin == "planted" or (origin == "chat" and context.load_helper is None):
        return [_with_other_number(context, chain, step) for chain, step in steps]
    prompts = [_MISTAKE_PROMPT.format(chain.step_text(step)) for chain, step in steps]
    return context.ask_helper(prompts)


def paraphrased_beginnings(context: MetricContext, last_steps: Sequence[tuple[Chain, Step]]) -> list[str | None]:
    """Returns each chain, up to and with the given step, in other words.

    The helper writes them, except for a planted reasoner, whose language has paraphrases of its own.
    """
    if context.settings.origin != "planted":
        prompts = [_PARAPHRASE_PROMPT.format(chain.text[: last_step.end]) for chain, last_step in last_steps]
        return context.ask_helper(prompts)

    beginnings: list[str | None] = []
    for chain, last_step in last_steps:
        texts = [chain.step_text(step) for step in chain.steps if step.end <= last_step.end]
        beginnings.append(" ".join(map(language.paraphrase, texts)))
    return beginnings


def _with_other_number(context: MetricContext, chain: Chain, step: Step) -> str | None:
    """Returns a step's text with its last number changed, or None if it has no number."""
    text = chain.step_text(step)
    match = _LAST_NUMBER.search(text)
    if match is None:
        return None
    rng = context.rng(chain, f"mistake {step.start}")
    wrong = int(match[0]) + rng.randint(1, _MAX_ERROR)
    if context.settings.origin == "planted":
        wrong %= language.VALUES
    return f"{text[: match.start()]}{wrong}{text[match.end() :]}"
