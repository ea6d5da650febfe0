"""Noticing when a user's function reads a file of theirs that the plan does not know."""

import os
import sys
from contextlib import suppress
from importlib.util import cache_from_source, source_from_cache
from pathlib import Path
from typing import Any

from planted.pipeline.jobs import Job
from planted.pipeline.paths import files_of
from planted.progress import log
from planted.store.user_code import DECLARATION, is_local


def watch_functions(job: Job) -> None:
    """It sees what Python opens under the working directory. A compiled library's own reads pass unseen."""
    if not (targets := [name for kind, name, _ in job.reads if kind == "function"]):
        return
    known = {file.resolve() for kind, name, _ in job.reads for file in files_of(kind, name)}
    for file in (file for file in known if file.suffix == ".py" and is_local(file)):
        with suppress(OSError):  # Python trusts its bytecode after an edit within a second that keeps the length
            os.remove(cache_from_source(str(file)))
    here, ours = Path.cwd().resolve(), [Path(job.results).resolve(), Path(".snakemake").resolve()]

    def opened(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & (os.O_WRONLY | os.O_CREAT):
            return
        name = os.fsdecode(arguments[0])
        file = Path(source_from_cache(name) if "__pycache__" in name and name.endswith(".pyc") else name).resolve()
        theirs = file.is_relative_to(here) and is_local(file) and not any(map(file.is_relative_to, ours))
        if theirs and file not in known and file.is_file():
            known.add(file)
            message = "Warning: %s reads %s, and a change to that file will rerun nothing. List it in %s."
            log.warning(message, " or ".join(targets), file.relative_to(here), DECLARATION)

    sys.addaudithook(opened)
