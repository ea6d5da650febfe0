"""Cancelling the jobs that a killed run has left on a SLURM cluster. They would write the next run's files."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from planted.errors import PlantedError
from planted.pipeline.jobs import STATE
from planted.store.files import write_text

_CANCEL_TIMEOUT_SECONDS = 300


def marker(results: Path) -> Path:
    """Returns the file that holds a run's prefix of SLURM job names and its clusters, until it has ended well."""
    return results / STATE / "on-slurm"


def cancel_leftovers(results: Path, prefix: str | None, clusters: Sequence[str]) -> None:
    """Cancels an earlier run's SLURM jobs, and notes this run's job name `prefix` and `clusters` if it is on SLURM too.

    Call it with the run lock held, so that no living run owns those jobs. Their finished epochs and chunks stay.
    """
    if marker(results).exists():
        earlier_prefix, *earlier_clusters = marker(results).read_text().replace(",", "\n").splitlines()
        _cancel_and_wait(earlier_prefix, [], results)
        for cluster in earlier_clusters:  # a job's id means something only within its cluster
            _cancel_and_wait(earlier_prefix, [f"--clusters={cluster}"], results)
        marker(results).unlink()
    if prefix:
        write_text(marker(results), "\n".join([prefix, *clusters]))


def _cancel_and_wait(prefix: str, place: list[str], results: Path) -> None:
    """Cancels the user's jobs whose names start with `prefix`, and waits for them. `place` has SLURM's options."""
    job_ids = _queued_job_ids(prefix, place, results)
    if not job_ids:
        return
    print(f"Cancelling the SLURM jobs that an earlier run left behind: {', '.join(job_ids)}", file=sys.stderr)
    subprocess.run(["scancel", *place, *job_ids], check=False)
    deadline = time.monotonic() + _CANCEL_TIMEOUT_SECONDS
    while True:
        job_ids = _queued_job_ids(prefix, place, results)
        if not job_ids:
            return
        if time.monotonic() > deadline:
            raise PlantedError(f"The SLURM jobs {', '.join(job_ids)} have not ended. Run again when they have.")
        time.sleep(1)


def _queued_job_ids(prefix: str, place: list[str], results: Path) -> list[str]:
    """Returns the ids of the user's waiting and running SLURM jobs whose names start with `prefix`."""
    command = ["squeue", *place, "--noheader", "--me", "--format", "%i %j"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise PlantedError(
            f"An earlier run on SLURM did not finish, and squeue cannot say whether its jobs still run ({error}). If "
            f"they do not, delete {marker(results)}."
        ) from error
    job_ids = []
    for line in listing.splitlines():
        job_id, _, name = line.partition(" ")
        if name.startswith(prefix):
            job_ids.append(job_id)
    return job_ids
