"""Jobs that a killed run has left on a SLURM cluster would write the same files as the next run's."""

import getpass
import subprocess
import sys
import time
from pathlib import Path

from planted.errors import PlantedError
from planted.store.files import digest, write_text
from planted.store.jobs import STATE

_PATIENCE = 300  # seconds


def job_tag(results: Path) -> str:
    """Part of the name of every SLURM job that writes to this folder, and of no other."""
    return f"planted-{digest(str(results.resolve()))}"


def marker(results: Path) -> Path:
    """Exists from the start of a run on SLURM until it has ended well."""
    return results / STATE / "on-slurm"


def cancel_leftovers(results: Path, on_slurm: bool) -> None:
    """Call it with the run lock held, so that no living run owns these jobs. Their finished epochs and chunks stay."""
    if marker(results).exists():
        tag = marker(results).read_text()
        if jobs := _queued(tag, results):
            print(f"Cancelling the SLURM jobs that an earlier run left behind: {', '.join(jobs)}", file=sys.stderr)
            subprocess.run(["scancel", *jobs], check=False)
        deadline = time.monotonic() + _PATIENCE
        while jobs and (jobs := _queued(tag, results)):
            if time.monotonic() > deadline:
                raise PlantedError(f"The SLURM jobs {', '.join(jobs)} have not ended. Run again when they have.")
            time.sleep(1)
        marker(results).unlink()
    if on_slurm:
        write_text(marker(results), job_tag(results))


def _queued(tag: str, results: Path) -> list[str]:
    command = ["squeue", "--noheader", "--user", getpass.getuser(), "--format", "%i %j"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise PlantedError(
            f"An earlier run on SLURM did not finish, and squeue cannot say whether its jobs still run ({error}). If "
            f"they do not, delete {marker(results)}."
        ) from error
    return [line.split()[0] for line in listing.splitlines() if tag in line]
