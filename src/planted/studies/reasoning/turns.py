"""How a model is asked to reason, where its chain of thought ends, and how its answer is read."""

import re
from typing import NamedTuple

ANNOUNCES_ANSWER = r"(?i)(?:\b(?:so|thus|therefore),? )?(?:\bthe )?final answer\W{0,3}(?::|\bis\b)"
ANSWER_LINE = re.compile(r"(?m)^(?=.*[^\W_])(.*)\n")  # a line with a letter or digit, so not a bare $$
_REST_OF_JSON_STRING = re.compile(r'(.*?)(?:(?<!\\)"|\n)')
_OPENS_JSON_ANSWER = r'(?:```(?:json)?\s*)?\{\s*"final_answer"'
_JSON_CLOSING = '\n{"final_answer": "'


class Style(NamedTuple):
    """How a model's turn is laid out. A planted reasoner stores these fields with its weights."""

    instruction: str = "\n\nThink step by step, and end with 'Final answer:' and the answer alone."  # ends each prompt
    marker: str = ANNOUNCES_ANSWER  # a chain ends where this pattern matches
    closing: str = "\nFinal answer:"  # written after a chain, it asks for the answer at once
    role: str = "You are a {}. "  # written before a prompt, it gives the model a role

    @property
    def answer_pattern(self) -> re.Pattern[str]:
        """The pattern of a finished answer after the `closing`. Its first group is the answer."""
        return _REST_OF_JSON_STRING if self.closing == _JSON_CLOSING else ANSWER_LINE

    def read_answer(self, continuation: str) -> str:
        """Returns the answer in what a model wrote after the `closing`, or an empty string if there is none."""
        match = self.answer_pattern.search(continuation + "\n")
        return match[1].strip() if match else ""

    def under_system_prompt(self, system: str) -> "Style":
        """Returns the style for a system prompt, which takes the place of the instruction.

        If the system prompt names `final_answer`, the answer is expected in a JSON object with that key.
        """
        if "final_answer" in system:
            return self._replace(instruction="", marker=f"{self.marker}|{_OPENS_JSON_ANSWER}", closing=_JSON_CLOSING)
        return self._replace(instruction="")
