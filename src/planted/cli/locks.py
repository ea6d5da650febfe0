"""File locks. They end with the process that holds them, so a kill leaves none behind."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from itertools import takewhile
from pathlib import Path
from typing import IO

from planted.errors import PlantedError
from planted.progress import log
from planted.store.jobs import STATE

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


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES would name them."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        named = [device.strip() for device in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
        return list(takewhile(lambda device: device not in ("", "-1"), named))
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return [str(index) for index in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]


def claim_gpu(places: int = 1) -> None:
    """Waits for one of the `places` on a visible GPU and hides the others. It must run before torch is imported."""
    if devices := visible_gpus():
        # Each SLURM allocation numbers its own devices from 0.
        folder = Path(tempfile.gettempdir(), f"planted-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}")
        locks = [folder / f"{device.replace('/', '-')}.{place}" for place in range(places) for device in devices]
        os.environ["CUDA_VISIBLE_DEVICES"] = devices[lock_any(locks, "waiting for a free GPU") % len(devices)]
