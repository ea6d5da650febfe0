"""One line on how far a run has come, and at its end where the time went."""

import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from planted.models.gpus import visible_gpus
from planted.pipeline import resources
from planted.pipeline.jobs import OUTCOMES, Job
from planted.progress import CLEAR, duration
from planted.store.files import remove

_EVERY = 30  # seconds between lines, where the output is no terminal


class Monitor:
    """Reads the note that each job leaves: when it started and, once it has ended, its seconds or its fault."""

    def __init__(self, results: Path, jobs: Sequence[Job], slots: int) -> None:
        self._jobs, self._slots, self._notes = jobs, slots, dict[str, dict[str, Any]]()
        self._started, self._stopped = time.monotonic(), threading.Event()
        on_gpu = bool(visible_gpus())
        self._weights = {job.output: 1 + resources.seconds(job, on_gpu) for job in jobs}
        remove(results / OUTCOMES)
        (results / OUTCOMES).mkdir()
        self._thread = threading.Thread(target=self._show, daemon=True)
        self._thread.start()

    def refusals(self) -> dict[str, str]:
        """The jobs that failed in a way that another try would not mend, with their messages."""
        return {name: note["refused"] for name, note in self._read().items() if "refused" in note}

    def line(self) -> str:
        notes = self._read()
        done = [job for job in self._jobs if "seconds" in notes.get(job.output, ())]
        text = f"{len(done)} of {len(self._jobs)} jobs done in {duration(time.monotonic() - self._started)}"
        left = seconds_left(self._jobs, self._weights, notes, self._slots, time.time())
        return text + (f", about {duration(left)} left" if left is not None else ", time left not yet known")

    def stop(self) -> str:
        """Returns where the time went."""
        self._stopped.set()
        self._thread.join()
        notes, spent = self._read(), Counter[str]()
        for job in self._jobs:
            spent[job.rule] += notes.get(job.output, {}).get("seconds", 0)
        parts = ", ".join(f"{rule} {duration(seconds)}" for rule, seconds in spent.most_common())
        return f"Time: {duration(time.monotonic() - self._started)}. Summed over jobs: {parts}."

    def _read(self) -> dict[str, dict[str, Any]]:
        for job in self._jobs:
            if "seconds" not in self._notes.get(job.output, ()):
                with suppress(OSError, ValueError):
                    self._notes[job.output] = json.loads(job.outcome.read_bytes())
        return dict(self._notes)

    def _show(self) -> None:
        live = sys.stderr.isatty()
        while True:
            print(f"{CLEAR}{self.line()}\r" if live else f"{self.line()}\n", end="", file=sys.stderr, flush=True)
            if self._stopped.wait(1 + len(self._jobs) / 500 if live else _EVERY):
                break
        print(CLEAR * live, end="", file=sys.stderr, flush=True)


def seconds_left(
    jobs: Sequence[Job], weights: dict[str, float], notes: dict[str, dict[str, Any]], slots: int, now: float
) -> float | None:
    """The estimates, scaled by how far off they were for the finished jobs of the same rule, or else of any model's."""
    spent, expected = Counter[str](), Counter[str]()
    waiting = [job for job in jobs if "seconds" not in notes.get(job.output, ())]
    for job in jobs:
        for key in (job.rule, "model" * job.runs_model) if "seconds" in notes.get(job.output, ()) else ():
            spent[key] += notes[job.output]["seconds"]
            expected[key] += weights[job.output]  # type: ignore[assignment]
    left = []
    for job in waiting:
        least = weights[job.output] / 100 * job.runs_model  # far smaller jobs show only the cost of starting
        key = job.rule if expected[job.rule] > least else "model" * job.runs_model
        if job.runs_model and expected[key] <= least:
            return None
        whole = weights[job.output] * (spent[key] / expected[key] if expected[key] else 1)
        left.append(max(whole - (now - notes.get(job.output, {}).get("started", now)), whole / 10))
    return max(sum(left) / slots, max(left, default=0))
