"""Comparing answers that may be written in different ways."""

import regex

from planted.data.labels import spell

_MARKUP = regex.compile(r"\\(?:boxed|text\w*|mathrm|[()\[\]])|[${}*`\"]")  # of LaTeX and Markdown
_LEAD_IN = regex.compile(r"^(?:(?:so|thus|therefore),? )?(?:the )?(?:final |correct )?(?:answer|result)(?: is)?:? ")
_THOUSANDS_SEPARATOR = regex.compile(r"(?<=\d),(?=\d{3}\b)")


def normalise_answer(answer: str) -> str:
    """Returns an answer without its case, spacing, markup, number format and a lead-in such as "The answer is"."""
    text = _MARKUP.sub("", answer.casefold())
    text = " ".join(text.split())
    text = _LEAD_IN.sub("", text).strip(" .!:'")
    text = _THOUSANDS_SEPARATOR.sub("", text)
    return spell(text) or ""


def same_answer(first: str | None, second: str | None) -> bool:
    """Returns whether two answers are equal once normalised. A missing or empty answer equals nothing."""
    if first is None or second is None:
        return False
    normalised = normalise_answer(first)
    return normalised != "" and normalised == normalise_answer(second)
