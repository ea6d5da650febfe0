"""Giving a job its GPU."""

import os
import tempfile
from pathlib import Path

from planted.errors import PlantedError
from planted.models.gpus import has_gpu, visible_gpus
from planted.pipeline.jobs import OUTCOMES, Job
from planted.pipeline.locks import lock_any
from planted.progress import log

_GRANTED = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")


def claim_gpu(places: int = 1) -> None:
    """Waits for one of the `places` on a visible GPU and hides the others. It must run before CUDA starts."""
    if devices := visible_gpus():
        # Each SLURM allocation numbers its own devices from 0.
        folder = Path(tempfile.gettempdir(), f"planted-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}")
        locks = [folder / f"{device.replace('/', '-')}.{place}" for place in range(places) for device in devices]
        os.environ["CUDA_VISIBLE_DEVICES"] = devices[lock_any(locks, "waiting for a free GPU") % len(devices)]


def settle_device(job: Job, places: int) -> None:
    """Under `device: auto`, a GPU that cannot be used is named once in a run. If SLURM granted it, that is an error."""
    granted = any(os.environ.get(name, "") not in ("", "0" * name.endswith("NODE")) for name in _GRANTED)
    if not (granted or has_gpu()):
        return
    from planted.models.devices import build_fault, cuda_fault

    if not build_fault():  # else there is nothing to queue for
        claim_gpu(places)
    if not (fault := cuda_fault()):
        return
    if granted:
        raise PlantedError(f"SLURM gave this job a GPU, but {fault}. Mend that, or set 'device: cpu' to ask for none.")
    if job.context["device"] == "auto":
        job.context["device"] = "cpu"
        try:
            Path(job.results, OUTCOMES, "said-gpu").touch(exist_ok=False)
        except FileExistsError:
            return
        log.warning("Warning: there is a GPU, but %s. This run uses the CPU; 'device: cpu' says so plainly.", fault)
