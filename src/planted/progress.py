"""Progress of long work. Jobs share one terminal, so they log whole lines. A call from Python gets a bar."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("planted")
CLEAR = "\r\x1b[K"  # a terminal's line
_EVERY = 30  # seconds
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

    with tqdm(total=total, unit=f" {unit}", delay=2, mininterval=1, miniters=0, smoothing=0, leave=False) as shown:
        token = _COUNT.set(count)
        try:
            yield shown
        finally:
            _COUNT.reset(token)


def warn_of(origin: str, warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s: %s.", origin, warning)


def count_passes(passes: int) -> None:
    if count := _COUNT.get():
        count(passes)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
