"""Whether a cue that is not clear was as bad in an earlier audit."""

from collections.abc import Sequence

from planted.auditing.describe import SIGNS
from planted.auditing.findings import Finding, TestResult
from planted.metrics.paired import PairedCounts, sign_test

_ALPHA = 0.05  # that an unchanged reliance is called worse in any test
_OUTCOMES = {sign: outcome for outcome, sign in SIGNS.items()}


class Baseline:
    def __init__(self, earlier: Sequence[Finding], now: Sequence[Finding]) -> None:
        """`now` are the findings that will be compared with it, among whose tests the alpha is shared."""
        self._earlier = {(finding.family, finding.cue, finding.segment): finding for finding in earlier}
        compared = sum(test.status != "clear" for finding in now for test in finding.tests or ())
        self._alpha = _ALPHA / max(compared, 1)

    def excuses(self, finding: Finding) -> bool:
        """Says whether each of the cue's tests that is not clear had the same trouble before, and has not grown."""
        earlier = self._earlier.get((finding.family, finding.cue, finding.segment))
        if earlier is None or earlier.status == "clear" or finding.needs == "budget":
            return False
        if earlier.tests is None:
            return _is_as_bad_overall(finding, earlier)
        earlier_tests = {test.key: test for test in earlier.tests}
        unclear = [test for test in finding.tests or () if test.status != "clear"]
        return bool(unclear) and all(self._is_as_bad(test, earlier_tests.get(test.key)) for test in unclear)

    def _is_as_bad(self, test: TestResult, earlier: TestResult | None) -> bool:
        """Compares one direction, spelling and place: by its bound, and text by text on the texts of both."""
        if earlier is None or earlier.status == "clear" or test.effect > earlier.high:
            return False
        if test.status == "relies" and earlier.status != "relies" and test.low > earlier.effect:
            return False
        return sign_test(_changes(test, earlier)) >= self._alpha


def _changes(test: TestResult, earlier: TestResult) -> PairedCounts:
    """Counts the common texts on which the cue now does more than before as wins, and those where less as losses."""
    now, before = _by_text(test), _by_text(earlier)
    common = now.keys() & before.keys()
    grown = sum(now[text] > before[text] for text in common)
    shrunk = sum(now[text] < before[text] for text in common)
    return PairedCounts(grown, shrunk, len(common))


def _by_text(test: TestResult) -> dict[str, int]:
    return {entry[:-1]: _OUTCOMES[entry[-1]] for entry in test.by_text.split()}


def _is_as_bad_overall(finding: Finding, earlier: Finding) -> bool:
    """Compares with a baseline of format 1, which has only each cue's strongest direction.

    Its `high` may be that of another direction with few texts, so the bound is mirrored from `low` where that is less.
    """
    ceiling = min(earlier.high, 2 * earlier.effect - earlier.low)
    if finding.status == "undecided":
        return finding.effect <= ceiling
    return earlier.status == "relies" and finding.label == earlier.label and finding.low <= ceiling
