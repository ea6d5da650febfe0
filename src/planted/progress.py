"""Progress lines for long loops. Jobs share one terminal, so these are whole lines rather than bars."""

import logging
import time

log = logging.getLogger("planted")
CLEAR = "\r\x1b[K"  # a terminal's line
_EVERY = 30  # seconds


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


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
