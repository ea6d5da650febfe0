"""How many tokens an audit may spend, and how long that will take."""

import math
import time

from torch import nn

from planted.models.network import weights_per_token
from planted.models.predictor import Predictor
from planted.models.subjects.subject import Subject
from planted.progress import duration, log, log_wait

_WORK = 2.4e13  # tokens times weights. That gives DistilBERT about 560,000 tokens.
_FEWEST_TOKENS, _MOST_TOKENS = 250_000, 4_000_000  # for a network
_BY_KIND = {"scikit-learn": 8_000_000, "function": 4_000_000}
_SECONDS_TO_MEASURE = 4
_OVERHEAD = 1.15  # of the model's own time, for making the edits
_AFTER_THE_SEARCH = 0.3  # of the tokens
_EVERY = 30  # seconds between two lines on progress


def default_budget(subject: Subject) -> int:
    """Returns a budget that follows from the model alone: the fewer tokens, the more weights each one passes."""
    if not isinstance(subject, nn.Module):
        return _BY_KIND.get(subject.architecture, _FEWEST_TOKENS)
    tokens = min(max(_WORK / weights_per_token(subject), _FEWEST_TOKENS), _MOST_TOKENS)
    return int(round(tokens, -4))


class Clock:
    """Says how long the work will take as soon as the model's speed is known, and then how far it has come."""

    def __init__(self, predictor: Predictor, expected_tokens: float) -> None:
        self._predictor = predictor
        self._expected = expected_tokens
        self._has_told = False
        self._last_line = time.monotonic()
        self._last_tokens = 0
        predictor.after_block = self.tick

    def expect(self, more_tokens: float) -> None:
        """Takes a new estimate of the tokens that are left, and tells the time again."""
        self._expected = self._predictor.tokens + more_tokens
        self._has_told = False
        self.tick()

    def tick(self) -> None:
        """Logs the time that is left: once when the speed is known, and then every half minute."""
        predictor = self._predictor
        if predictor.seconds < _SECONDS_TO_MEASURE:
            return
        tokens_left = max(self._expected - self._spent, 0)
        seconds = tokens_left * self._seconds_per_token()
        if not self._has_told:
            message = "About %s left, for up to %s tokens. Ctrl-C stops, and keeps what is known by then."
            log_wait(max(seconds, 1), message, f"{math.ceil(self._expected):,}")
        elif time.monotonic() - self._last_line >= _EVERY:
            log.info("%s tokens spent, about %s left", f"{self._spent:,}", duration(max(seconds, 1)))
        else:
            return
        self._has_told = True
        self._last_line, self._last_tokens = time.monotonic(), self._spent

    @property
    def _spent(self) -> int:
        return self._predictor.tokens - self._predictor.tokens_waiting

    def _seconds_per_token(self) -> float:
        """Goes by the model's own speed until the search is surely over, and then by the pace since the last line."""
        predictor = self._predictor
        if self._has_told and self._spent > self._last_tokens >= _AFTER_THE_SEARCH * self._expected:
            return (time.monotonic() - self._last_line) / (self._spent - self._last_tokens)
        return _OVERHEAD * predictor.seconds / predictor.tokens_read
