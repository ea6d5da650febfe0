"""Taking a method from a verdict."""

import json
import os
from pathlib import Path
from typing import Any

from planted.errors import PlantedError


def method_of(given: Any) -> str:
    """A method's name as it is, or the choice of a comparison: its result, its folder or its verdict.json."""
    if hasattr(given, "verdict"):
        cells, name = [given.verdict], "The comparison"
    elif isinstance(given, os.PathLike) or _is_place(given):
        path = Path(given).expanduser()
        name = str(path := path / "verdict.json" if path.is_dir() else path)
        try:
            cells = [{key: cell[key] for key in ("method", "headline")} for cell in json.loads(path.read_bytes())]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise PlantedError(f"{name} is no verdict. Name the --out of `planted compare`, or a method.") from error
    else:
        return given
    methods = {cell["method"] for cell in cells}
    if len(methods) != 1 or None in methods:
        said = "; ".join(cell["headline"] for cell in cells)
        raise PlantedError(f"{name} recommends no single method ({said}). Name one yourself.")
    return methods.pop()


def _is_place(name: str) -> bool:
    return name.endswith(".json") or os.sep in name or Path(name, "verdict.json").is_file()
