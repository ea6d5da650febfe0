"""Progress lines for long loops. Jobs share one terminal, so these are whole lines rather than bars."""

import logging
import time

log = logging.getLogger("planted")


class Progress:
    """Logs how far a loop has come, at most once every `every` seconds."""

    def __init__(self, what: str, total: int, every: float = 30.0) -> None:
        self.what, self.total, self.every = what, total, every
        self.done = 0
        self.last = time.monotonic()

    def advance(self, amount: int) -> None:
        self.done += amount
        if time.monotonic() - self.last >= self.every and self.done < self.total:
            self.last = time.monotonic()
            log.info("%s: %d of %d", self.what, self.done, self.total)
