"""Noting the user's files that a job reads and its plan does not know, so that a change to one still reruns it."""

import os
import sys
from contextlib import suppress
from importlib.util import cache_from_source, source_from_cache
from pathlib import Path
from typing import Any

from planted.pipeline.jobs import Job
from planted.pipeline.paths import Kind, content, files_of
from planted.store.files import write_json
from planted.store.user_code import is_local

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/run", "/lib")


def watch(job: Job) -> None:
    """It sees what Python opens. Compiled code reads unseen, so a model's config.json stands for its whole folder."""
    if all(kind in ("data", "tables") for kind, _, _ in job.reads):
        return
    known = {file.resolve() for kind, name, _ in job.reads for file in files_of(kind, name)}
    for file in (file for file in known if file.suffix == ".py" and is_local(file)):
        with suppress(OSError):  # Python trusts its bytecode after an edit within a second that keeps the length
            os.remove(cache_from_source(str(file)))
    here, caches = Path.cwd().resolve(), [os.environ.get("HF_HOME", "~/.cache"), "~/.cache", *_SYSTEM]
    others = [Path(each).expanduser().resolve() for each in caches]
    ignored = [
        Path(job.results).resolve(),
        here / ".snakemake",
        *(each for each in others if not here.is_relative_to(each)),
    ]
    busy: list[Path] = []

    def opened(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or busy or isinstance(arguments[0], int):
            return
        name = os.fsdecode(arguments[0])
        with suppress(OSError, ValueError):
            file = Path(source_from_cache(name) if name.endswith(".pyc") else name).resolve()
            if arguments[2] & (os.O_WRONLY | os.O_RDWR) and not name.endswith(".pyc"):  # what it writes is no input
                known.add(file)
                job.seen.pop(_name(file, here), None)
            elif file not in known and is_local(file) and not any(map(file.is_relative_to, ignored)) and file.is_file():
                busy.append(file)
                try:
                    known.update(_note(job, file, here))
                finally:
                    busy.clear()

    sys.addaudithook(opened)


def _note(job: Job, file: Path, here: Path) -> list[Path]:
    """Also beside the unfinished work, which is good only while these files stay as they are."""
    is_model = file.name == "config.json" and any(
        each.suffix in (".safetensors", ".bin") for each in file.parent.iterdir()
    )
    kind: Kind = "model" if is_model else "data"
    name = _name(path := file.parent if is_model else file, here)
    job.seen[name] = [kind, content(kind, name)]
    write_json(job.scratch / "seen", job.seen)
    return files_of(kind, str(path))


def _name(path: Path, here: Path) -> str:
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
