"""One line on how far a run has come, and at its end where the time went."""

import json
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from planted.models.gpus import visible_gpus
from planted.pipeline import resources
from planted.pipeline.jobs import OUTCOMES, Job, Outcome
from planted.progress import CLEAR, duration
from planted.store.files import remove

_NOT_STARTED = Outcome()
_LOG_INTERVAL = 30  # seconds between lines, where the output is no terminal
_JOBS_POLLED_PER_SECOND = 500  # in a terminal
_MAX_EXTRAPOLATION = 100  # jobs that are smaller by this factor show only the cost of starting
_MIN_SHARE_LEFT = 0.1  # of a job that is about due


class Monitor:
    """Prints the progress of a run from a thread of its own, by reading the outcome that each job leaves on disk."""

    def __init__(self, results: Path, jobs: Sequence[Job], slots: int) -> None:
        """Starts to watch these jobs, of which `slots` can run at once."""
        self._jobs = jobs
        self._slots = slots
        self._outcomes: dict[str, Outcome] = {}
        self._started = time.monotonic()
        self._stopped = threading.Event()
        on_gpu = bool(visible_gpus())
        self._estimates = {job.output: 1 + resources.seconds(job, on_gpu) for job in jobs}
        remove(results / OUTCOMES)
        (results / OUTCOMES).mkdir()
        self._thread = threading.Thread(target=self._print_until_stopped, daemon=True)
        self._thread.start()

    def refusals(self) -> dict[str, str]:
        """Returns the message of each job that failed in a way that another try would not mend, by its output."""
        messages = {}
        for output, outcome in self._read_outcomes().items():
            if outcome.refused is not None:
                messages[output] = outcome.refused
        return messages

    def line(self) -> str:
        """Returns the line of progress: the jobs done, the time taken and the time left."""
        outcomes = self._read_outcomes()
        finished = [outcome for outcome in outcomes.values() if outcome.seconds is not None]
        progress = f"{len(finished)} of {len(self._jobs)} jobs done in {self._elapsed()}"
        left = seconds_left(self._jobs, self._estimates, outcomes, self._slots, time.time())
        if left is None:
            return f"{progress}, time left not yet known"
        return f"{progress}, about {duration(max(left, 1))} left"

    def stop(self) -> str:
        """Stops printing, and returns a line that says how long the run and each rule took."""
        self._stopped.set()
        self._thread.join()
        outcomes = self._read_outcomes()
        seconds_by_rule: dict[str, float] = defaultdict(float)
        for job in self._jobs:
            seconds_by_rule[job.rule] += outcomes.get(job.output, _NOT_STARTED).seconds or 0
        slowest_first = sorted(seconds_by_rule, key=lambda rule: -seconds_by_rule[rule])
        parts = ", ".join(f"{rule} {duration(seconds_by_rule[rule])}" for rule in slowest_first)
        return f"Time: {self._elapsed()}. Summed over jobs: {parts}."

    def _elapsed(self) -> str:
        return duration(time.monotonic() - self._started)

    def _read_outcomes(self) -> dict[str, Outcome]:
        """Returns the outcome of each job that has begun, by its output. A finished job's is not read again."""
        for job in self._jobs:
            if self._outcomes.get(job.output, _NOT_STARTED).seconds is None:
                with suppress(OSError, ValueError):
                    self._outcomes[job.output] = Outcome(**json.loads(job.outcome.read_bytes()))
        return dict(self._outcomes)

    def _print_until_stopped(self) -> None:
        """Prints the line of progress again and again: over itself in a terminal, and on new lines elsewhere."""
        in_terminal = sys.stderr.isatty()
        interval = 1 + len(self._jobs) / _JOBS_POLLED_PER_SECOND if in_terminal else _LOG_INTERVAL
        while True:
            text = f"{CLEAR}{self.line()}\r" if in_terminal else f"{self.line()}\n"
            print(text, end="", file=sys.stderr, flush=True)
            if self._stopped.wait(interval):
                break
        if in_terminal:
            print(CLEAR, end="", file=sys.stderr, flush=True)


@dataclass
class _Totals:
    """The seconds that some finished jobs took, and those that were estimated for them."""

    taken: float = 0
    estimated: float = 0


def seconds_left(
    jobs: Sequence[Job], estimates: dict[str, float], outcomes: dict[str, Outcome], slots: int, now: float
) -> float | None:
    """Returns the seconds until all jobs have finished on `slots` workers, or None if it is too early to tell.

    A job's estimate is scaled by how far off the estimates were for the finished jobs of its rule. Where those are too
    small to go by, all finished jobs serve that, like this one, do or do not run a model. An overdue job is expected to
    need as long again as it is overdue.
    """
    by_rule: dict[str, _Totals] = defaultdict(_Totals)
    by_model_use: dict[bool, _Totals] = defaultdict(_Totals)
    unfinished = []
    for job in jobs:
        taken = outcomes.get(job.output, _NOT_STARTED).seconds
        if taken is None:
            unfinished.append(job)
            continue
        for totals in by_rule[job.rule], by_model_use[job.runs_model]:
            totals.taken += taken
            totals.estimated += estimates[job.output]

    remaining = []
    for job in unfinished:
        too_small = estimates[job.output] / _MAX_EXTRAPOLATION if job.runs_model else 0
        totals = by_rule[job.rule]
        if totals.estimated <= too_small:
            totals = by_model_use[job.runs_model]
        if job.runs_model and totals.estimated <= too_small:
            return None
        scale = totals.taken / totals.estimated if totals.estimated else 1
        expected = estimates[job.output] * scale
        started = outcomes.get(job.output, _NOT_STARTED).started
        elapsed = 0 if started is None else now - started
        overdue = elapsed - expected
        remaining.append(max(expected - elapsed, overdue, expected * _MIN_SHARE_LEFT))
    return max(sum(remaining) / slots, max(remaining, default=0))
