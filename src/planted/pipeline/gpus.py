"""Sharing out the local GPUs among jobs."""

import os
import shutil
import subprocess
import tempfile
from itertools import takewhile
from pathlib import Path

from planted.pipeline.locks import lock_any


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
