"""Giving a job its GPU."""

import os
import tempfile
from pathlib import Path

from planted.errors import PlantedError
from planted.models.gpus import has_gpu, visible_gpus
from planted.pipeline.jobs import OUTCOMES, Job
from planted.pipeline.locks import lock_any
from planted.progress import log


def claim_gpu(jobs_per_gpu: int = 1) -> None:
    """Waits until a visible GPU has room for this job, and hides the others. It must run before CUDA starts."""
    devices = visible_gpus()
    if not devices:
        return
    allocation = os.environ.get("SLURM_JOB_ID", "local")  # each SLURM allocation numbers its own devices from 0
    folder = Path(tempfile.gettempdir(), f"planted-gpus-{os.getuid()}-{allocation}")
    locks = []
    for slot in range(jobs_per_gpu):  # every GPU gets one job before any gets two
        for device in devices:
            locks.append(folder / f"{device.replace('/', '-')}.{slot}")
    index = lock_any(locks, "waiting for a free GPU")
    os.environ["CUDA_VISIBLE_DEVICES"] = devices[index % len(devices)]


def settle_device(job: Job, jobs_per_gpu: int) -> None:
    """Claims a GPU for a job, if there is one.

    Under `device: auto`, a GPU that cannot be used sends the job to the CPU, with one warning in a run. If SLURM
    granted that GPU, it is an error.
    """
    granted = _slurm_granted_gpu()
    if not (granted or has_gpu()):
        return
    from planted.models.devices import build_fault, cuda_fault

    if not build_fault():  # else there is nothing to queue for
        claim_gpu(jobs_per_gpu)
    fault = cuda_fault()
    if not fault:
        return
    if granted:
        raise PlantedError(f"SLURM gave this job a GPU, but {fault}. Mend that, or set 'device: cpu' to ask for none.")
    if job.context["device"] == "auto":
        job.context["device"] = "cpu"
        try:
            Path(job.results, OUTCOMES, "warned-of-gpu").touch(exist_ok=False)
        except FileExistsError:  # another job of this run has given the warning
            return
        log.warning("Warning: there is a GPU, but %s. This run uses the CPU; 'device: cpu' says so plainly.", fault)


def _slurm_granted_gpu() -> bool:
    """Says whether this process runs in a SLURM allocation that has a GPU."""
    device_ids = os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS")  # "0" is the first GPU
    device_count = os.environ.get("SLURM_GPUS_ON_NODE", "")
    return bool(device_ids) or device_count not in ("", "0")
