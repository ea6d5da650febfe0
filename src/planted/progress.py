"""Progress of long work. Jobs share one terminal, so they log whole lines. A call from Python gets a bar."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from planted.escaping import printable


def _make_printable(record: logging.LogRecord) -> bool:
    """Removes control characters from a message, which may quote a user's labels or texts."""
    record.msg = printable(record.getMessage())
    record.args = ()
    return True


log = logging.getLogger("planted")
log.addFilter(_make_printable)

CLEAR = "\r\x1b[K"  # erases the terminal's current line
_SECONDS_BETWEEN_LINES = 30
_A_LONG_WAIT = 60  # seconds
_SECONDS_BEFORE_BAR = 2
_MAX_SHOWN_COUNT = 100  # from this many seconds or minutes on, a duration is shown in the next larger unit

_PASS_COUNTER: ContextVar[Callable[[int], None] | None] = ContextVar("pass_counter", default=None)


class Progress:
    """Logs how far a loop has come, at most once in 30 seconds."""

    def __init__(self, what: str, total: int) -> None:
        self.what = what
        self.total = total
        self.done = 0
        self._last_logged = time.monotonic()

    def advance(self, amount: int) -> None:
        """Counts `amount` more steps as done, and logs a line if one is due."""
        self.done += amount
        is_due = time.monotonic() - self._last_logged >= _SECONDS_BETWEEN_LINES
        if is_due and self.done < self.total:
            self._last_logged = time.monotonic()
            log.info("%s: %d of %d", self.what, self.done, self.total)


@contextmanager
def bar(total: int | None, unit: str) -> Iterator[Any]:
    """Yields a tqdm progress bar that appears after two seconds, in a terminal or a notebook.

    One text can take long, so the bar also shows the model passes that `count_passes` reports. Without a `total`, it
    counts only those.
    """
    from tqdm import tqdm

    passes = 0

    def add_passes(new_passes: int) -> None:
        nonlocal passes
        passes += new_passes
        if total:
            progress_bar.set_postfix_str(f"{passes:,} passes", refresh=False)
            progress_bar.update(0)  # redraws the bar, if that is due
        else:
            progress_bar.update(new_passes)

    with tqdm(
        total=total,
        unit=f" {unit}",
        disable=not _is_watched(),
        delay=_SECONDS_BEFORE_BAR,
        mininterval=1,
        miniters=0,
        smoothing=0,
        leave=False,
    ) as progress_bar:
        previous_counter = _PASS_COUNTER.set(add_passes)
        try:
            yield progress_bar
        finally:
            _PASS_COUNTER.reset(previous_counter)


def _is_watched() -> bool:
    """Says whether a bar can be redrawn in place, as in a terminal or a notebook and not in a log file."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def count_passes(passes: int) -> None:
    """Reports finished model passes to the open progress bar, if there is one."""
    counter = _PASS_COUNTER.get()
    if counter:
        counter(passes)


def warn_of(origin: str, warnings: Iterable[str]) -> None:
    """Logs each warning after the name of the file or data set that it is about."""
    for warning in warnings:
        log.warning("%s: %s.", origin, warning)


def warn_of_dropped(dropped: Mapping[str, int]) -> None:
    """Logs how many rows of the data were left out, and why."""
    for reason, count in dropped.items():
        if count > 0:
            log.warning("left out %d row(s): %s", count, reason)


def log_to_terminal() -> None:
    """Makes a command show its progress lines."""
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False


def log_wait(seconds: float, message: str, *values: object) -> None:
    """Tells of a wait, whose duration fills the message's first %s. A long one is a warning, which Python shows too."""
    level = logging.WARNING if seconds >= _A_LONG_WAIT else logging.INFO
    log.log(level, message, duration(seconds), *values)


def duration(seconds: float) -> str:
    """Returns a rounded duration for a message, such as "45 s", "12 min" or "2.5 h"."""
    if seconds < 1:
        return "under 1 s"
    if seconds < _MAX_SHOWN_COUNT:
        return f"{seconds:.0f} s"
    if seconds < _MAX_SHOWN_COUNT * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
