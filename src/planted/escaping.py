"""Keeping users' text from driving a terminal."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replaces every control character but tabs and line feeds."""
    return _CONTROL_CHARACTER.sub("\ufffd", text)
