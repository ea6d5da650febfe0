"""Progress lines for long loops. Jobs share one terminal, so these are whole lines rather than bars."""

import logging
import time

log = logging.getLogger("planted")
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
