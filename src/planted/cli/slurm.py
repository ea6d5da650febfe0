"""Jobs that a killed run has left on a SLURM cluster would write the same files as the next run's."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from planted.errors import PlantedError
from planted.store.files import write_text
from planted.store.jobs import STATE

_PATIENCE = 300  # seconds


def job_name(workflow: Any) -> str | None:
    """The name that the SLURM plugin gives to all jobs of this run, or None with another executor."""
    return workflow.scheduler._executor.run_uuid if workflow.executor_plugin.name == "slurm" else None


def marker(results: Path) -> Path:
    """Holds the jobs' name from the start of a run on SLURM until it has ended well."""
    return results / STATE / "on-slurm"


def cancel_leftovers(results: Path, own_name: str | None) -> None:
    """Call it with the run lock held, so that no living run owns these jobs. Their finished epochs and chunks stay."""
    if marker(results).exists():
        name = marker(results).read_text()
        if jobs := _queued(name, results):
            print(f"Cancelling the SLURM jobs that an earlier run left behind: {', '.join(jobs)}", file=sys.stderr)
            subprocess.run(["scancel", *jobs], check=False)
        deadline = time.monotonic() + _PATIENCE
        while jobs and (jobs := _queued(name, results)):
            if time.monotonic() > deadline:
                raise PlantedError(f"The SLURM jobs {', '.join(jobs)} have not ended. Run again when they have.")
            time.sleep(1)
        marker(results).unlink()
    if own_name:
        write_text(marker(results), own_name)


def _queued(name: str, results: Path) -> list[str]:
    command = ["squeue", "--noheader", "--name", name, "--format", "%i"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise PlantedError(
            f"An earlier run on SLURM did not finish, and squeue cannot say whether its jobs still run ({error}). If "
            f"they do not, delete {marker(results)}."
        ) from error
    return listing.split()
