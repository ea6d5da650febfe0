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
CLEAR = "\r\x1b[K"  # a terminal's line
_EVERY = 30  # seconds
_BARS: ContextVar[bool] = ContextVar("bars", default=True)
_COUNT: ContextVar[Callable[[int], None] | None] = ContextVar("count", default=None)


class Progress:
    """Logs how far a loop has come, now and then."""

    def __init__(self, what: str, total: int) -> None:
        self.what, self.total = what, total
        self.done = 0
        self.last = time.monotonic()

    def advance(self, amount: int) -> None:
        self.done += amount
        if time.monotonic() - self.last >= _EVERY and self.done < self.total:
            self.last = time.monotonic()
            log.info("%s: %d of %d", self.what, self.done, self.total)


@contextmanager
def bar(total: int | None, unit: str) -> Iterator[Any]:
    """It appears after two seconds. It counts the model's passes too, since one text can take long, or them alone."""
    from tqdm import tqdm

    passes = 0

    def count(more: int) -> None:
        nonlocal passes
        passes += more
        shown.set_postfix_str(f"{passes:,} passes" if total else "", refresh=False)
        shown.update(0 if total else more)

    style: dict[str, Any] = {"delay": 2, "mininterval": 1, "miniters": 0, "smoothing": 0, "leave": False}
    with tqdm(total=total, unit=f" {unit}", disable=not _BARS.get(), **style) as shown:
        token = _COUNT.set(count)
        try:
            yield shown
        finally:
            _COUNT.reset(token)


def warn_of(origin: str, warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s: %s.", origin, warning)


def warn_of_dropped(dropped: Mapping[str, int]) -> None:
    """Logs how many rows of the data were left out, and why."""
    for reason, count in dropped.items():
        if count > 0:
            log.warning("left out %d row(s): %s", count, reason)


def log_to_terminal() -> None:
    """Makes a command show its progress lines. It draws a bar only where there is a terminal."""
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    _BARS.set(sys.stderr.isatty())


def count_passes(passes: int) -> None:
    if count := _COUNT.get():
        count(passes)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
