import pytest

from planted.auditing.gate import gate
from planted.config.auditing import Auditing


def row(status, low=0.2, high=0.4, family="identity", label="toxic"):
    figures = {"effect": (low + high) / 2, "low": low, "high": high, "rows_to_decide": 1234}
    return {"family": family, "cue": "a", "spelt": "a", "segment": None, "label": label, "status": status, **figures}


@pytest.mark.parametrize(
    ("now", "named", "baseline", "passed", "words"),
    [
        ([row("clear")], [], None, True, "1 of 1"),
        ([row("relies", family="words")], [], None, False, "Gate failed"),
        ([row("undecided")], [], None, False, "about 1,234 rows would decide"),
        ([row("clear"), row("relies", family="words")], ["identity"], None, True, "1 of 1"),
        ([row("clear")], ["identity", "typos"], None, False, "nothing of typos could be tested"),
        ([], [], None, False, "nothing"),
        ([row("relies")], [], [row("relies")], True, "0 of 1"),
        ([row("undecided")], [], [row("undecided")], True, "are not clear"),
        ([row("relies", 0.5, 0.7)], [], [row("relies")], False, "Gate failed"),
        ([row("relies", label="fine")], [], [row("relies")], False, "Gate failed"),
        ([row("relies")], [], [row("undecided")], False, "Gate failed"),
        ([row("undecided")], [], [row("clear")], False, "Gate undecided"),
        ([row("undecided", 0, 0.7)], [], [row("undecided", -0.2, 0.2)], False, "Gate undecided"),
        ([row("relies")], [], [], False, "Gate failed"),
    ],
)
def test_only_what_is_clear_or_known_passes(now, named, baseline, passed, words):
    found = gate(now, Auditing(families=named), baseline)
    assert found.passed == passed
    assert words in "\n".join(found.lines)
