"""File locks. They end with the process that holds them, so a kill leaves none behind."""

import fcntl
import time
from pathlib import Path
from typing import IO

from planted.errors import PlantedError
from planted.pipeline.jobs import STATE
from planted.progress import log

_held: list[IO[str]] = []


def try_lock(path: Path) -> bool:
    """Takes the lock for the rest of this process, unless another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return False
    except OSError as error:
        log.warning("%s cannot be locked (%s), so make sure yourself that only one run is going", path, error.strerror)
    _held.append(file)
    return True


def lock_any(paths: list[Path], waiting: str) -> int:
    """Waits for one of these locks, and returns its index."""
    said = False
    while (taken := next((index for index, path in enumerate(paths) if try_lock(path)), None)) is None:
        if not said:
            log.info(waiting)
            said = True
        time.sleep(0.5)
    return taken


def lock_results(results: Path) -> None:
    if not try_lock(results / STATE / "run.lock"):
        raise PlantedError(f"Another run is using {results}. Wait for it or stop it, or give this one other 'results'.")
