"""Lets the verdict of a comparison stand in for the name of a method."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from planted.errors import PlantedError

_FILE = "verdict.json"


class _Choice(NamedTuple):
    """What a verdict says about one data set and model."""

    method: str | None
    headline: str


def method_of(given: Any) -> str:
    """Returns the name of the method that the user means.

    `given` is that name, or a comparison that chose it: its result object, its folder or its verdict.json.
    """
    if hasattr(given, "verdict"):
        choice = _Choice(given.verdict["method"], given.verdict["headline"])
        return _single_method([choice], "The comparison")
    if isinstance(given, os.PathLike) or _is_path(given):
        path = Path(given).expanduser()
        if path.is_dir():
            path /= _FILE
        return _single_method(_read_choices(path), str(path))
    return given


def _is_path(name: str) -> bool:
    """Returns whether a string names a verdict's file or folder, and not a method."""
    return name.endswith(".json") or os.sep in name or Path(name, _FILE).is_file()


def _read_choices(path: Path) -> list[_Choice]:
    """Reads a verdict.json, which has an entry for each data set and model."""
    try:
        entries = json.loads(path.read_bytes())
        return [_Choice(entry["method"], entry["headline"]) for entry in entries]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlantedError(f"{path} is no verdict. Name the --out of `planted compare`, or a method.") from error


def _single_method(choices: list[_Choice], source: str) -> str:
    """Returns the method that all of the choices name, or raises an error about their `source` if there is none."""
    methods = {choice.method for choice in choices}
    method = methods.pop() if len(methods) == 1 else None
    if method is None:
        headlines = "; ".join(choice.headline for choice in choices)
        raise PlantedError(f"{source} recommends no single method ({headlines}). Name one yourself.")
    return method
