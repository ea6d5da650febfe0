"""File locks. They end with the process that holds them, so a kill leaves none behind."""

import fcntl
import time
from pathlib import Path
from typing import IO

from planted.errors import PlantedError
from planted.pipeline.jobs import STATE
from planted.progress import log

_RETRY_SECONDS = 0.5
_locked_files: list[IO[str]] = []  # closing one would release its lock


def try_lock(path: Path) -> bool:
    """Takes a lock for the rest of this process, and returns False if another process has it.

    On a file system without locks, it warns and returns True.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return False
    except OSError as error:
        log.warning("%s cannot be locked (%s), so make sure yourself that only one run is going", path, error.strerror)
    _locked_files.append(file)
    return True


def lock_any(paths: list[Path], waiting_message: str) -> int:
    """Waits for one of these locks, and returns its index. The message is logged once if none is free at first."""
    has_waited = False
    while True:
        for index, path in enumerate(paths):
            if try_lock(path):
                return index
        if not has_waited:
            log.info(waiting_message)
            has_waited = True
        time.sleep(_RETRY_SECONDS)


def lock_results(results: Path) -> None:
    """Takes the results folder for this process, or raises an error if another run has it."""
    if not try_lock(results / STATE / "run.lock"):
        raise PlantedError(f"Another run is using {results}. Wait for it or stop it, or give this one other 'results'.")
