"""Jobs that a killed run has left on a SLURM cluster would write the same files as the next run's."""

import subprocess
import sys
import time
from pathlib import Path

from planted.errors import PlantedError
from planted.pipeline.jobs import STATE
from planted.store.files import write_text

_PATIENCE = 300  # seconds


def marker(results: Path) -> Path:
    """Holds the start of the jobs' names, from the start of a run on SLURM until it has ended well."""
    return results / STATE / "on-slurm"


def cancel_leftovers(results: Path, prefix: str | None) -> None:
    """Call it with the run lock held, so that no living run owns these jobs. Their finished epochs and chunks stay."""
    if marker(results).exists():
        earlier = marker(results).read_text()
        if jobs := _queued(earlier, results):
            print(f"Cancelling the SLURM jobs that an earlier run left behind: {', '.join(jobs)}", file=sys.stderr)
            subprocess.run(["scancel", *jobs], check=False)
        deadline = time.monotonic() + _PATIENCE
        while jobs and (jobs := _queued(earlier, results)):
            if time.monotonic() > deadline:
                raise PlantedError(f"The SLURM jobs {', '.join(jobs)} have not ended. Run again when they have.")
            time.sleep(1)
        marker(results).unlink()
    if prefix:
        write_text(marker(results), prefix)


def _queued(prefix: str, results: Path) -> list[str]:
    command = ["squeue", "--noheader", "--me", "--format", "%i %j"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise PlantedError(
            f"An earlier run on SLURM did not finish, and squeue cannot say whether its jobs still run ({error}). If "
            f"they do not, delete {marker(results)}."
        ) from error
    return [line.split()[0] for line in listing.splitlines() if line.partition(" ")[2].startswith(prefix)]
