"""Handing a repaired model to the user, without harm to any model of theirs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from planted.errors import PlantedError
from planted.store.files import atomic

_MARK = ".repaired"


def check_place(out: Path, origin: Any) -> None:
    """`origin` is the model as the user gave it."""
    target = (out / "model").resolve()
    source = Path(origin).expanduser().resolve() if isinstance(origin, str | os.PathLike) else None
    if source and source.exists() and (source.is_relative_to(target) or target.is_relative_to(source)):
        raise PlantedError(f"The repair would be written into the original, {origin}. Name a folder elsewhere.")
    if target.exists() and not (target / _MARK).exists() and (target.is_file() or any(target.iterdir())):
        raise PlantedError(f"{target} exists, and no repair wrote it. Move it away, or name another folder.")


def export_model(out: Path, save: Callable[[Path], Any], origin: Any = None) -> None:
    check_place(out, origin)
    with atomic(out / "model") as folder:
        folder.mkdir()
        save(folder)
        (folder / _MARK).touch()
