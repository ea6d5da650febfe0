import numpy as np
import pytest

from planted.comparing.report import Cell
from planted.comparing.score import ranking_rows
from planted.comparing.verdict import verdict
from planted.config.verbs import Compare


def hits(shares, n=200):
    return (np.arange(n)[:, None] < n * np.array(shares)).astype(float)


def verdict_of(shares, verified=(True,), n=200, seeds=5):
    values = {"precision": dict(zip(shares, hits(list(shares.values()), n).T, strict=True))}
    runs = {"pair": dict.fromkeys(range(seeds), values)}
    ranking = ranking_rows(runs, {"lime": 100, "gxi": 1, "ig": 50, "random": 0}, 0.05) if any(verified) else []
    found = verdict(ranking, [{"shortcut": f"s{i}", "seed": 0, "verified": ok} for i, ok in enumerate(verified)])
    return found.method, " ".join([found.headline, *found.details])


def test_the_verdict_names_the_cheapest_good_method_and_its_caveats():
    method, words = verdict_of({"lime": 1, "gxi": 0.995, "ig": 0.96, "random": 0.1}, verified=(True, False))
    assert method == "gxi"
    for part in "Best: lime", "as good: gxi", "shown to be as good: ig", "unverified: s1":
        assert part in words


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (({"lime": 0.5, "gxi": 0.2},), "No method is good"),
        (({"lime": 1, "random": 0.5}, (True,), 2), "beat random"),
        (({"lime": 1, "random": 0}, (True,), 200, 4), "needs 5 verified seeds, and has 4"),
        (({"lime": 1}, (False,)), "no run verified"),
    ],
)
def test_the_verdict_may_name_no_method(arguments, words):
    method, said = verdict_of(*arguments)
    assert method is None
    assert words in said


def test_the_seed_caveat_follows_the_shortcut_with_the_fewest_verified_seeds():
    values = {"precision": {"gxi": np.ones(50)}}
    ranking = ranking_rows({"a": dict.fromkeys(range(5), values), "b": {0: values}}, {"gxi": 1}, 0.05)
    assert "and has 1" in verdict(ranking, []).headline


def test_a_method_whose_scores_mean_nothing_is_never_recommended():
    values = {"precision": dict(zip(["gxi", "ig"], hits([1, 0.8]).T, strict=True))}
    runs = {"pair": dict.fromkeys(range(5), values)}
    verified = [{"shortcut": "pair", "seed": 0, "verified": True}]
    for barred, expected in ({"gxi"}, "ig"), ({"gxi", "ig"}, None):
        ranking = ranking_rows(runs, {"gxi": 1, "ig": 50}, 0.05, barred)
        assert {row["method"] for row in ranking if row["standing"] == "unsound"} == barred
        assert verdict(ranking, verified).method == expected


def test_a_cheap_method_is_not_chosen_for_being_undecided():
    assert verdict_of({"lime": 1, "gxi": 0.9}, n=20)[0] == "lime"


def battery_cell(drift=0.02, beaten=True):
    keys = {"dataset": "d", "model": "m"}
    row = {"method": "lime", "standing": "best", "passes": 9, "mean": 0.9, "precision": 0.6, "worst_shortcut": "vote"}
    tables = {
        "ranking": [row | {"seeds": 5}],
        "verification": [{"shortcut": "vote", "seed": 0, "verified": True, "drift": drift}],
        "controls": [{"control": "word list", "beaten": beaten}],
        "shortcuts": [{"shortcut": "vote", "seed": None, "method": "lime", "metric": "precision", "value": 0.6}],
        "costs": [],
    }
    settings = {"study": "compare", "model": "m", "dataset": {"name": "d", "path": "d"}, "battery": {}}
    config = Compare(**settings, seeds=[0], examples=20, epochs=1, max_drift=0.1)
    return Cell("d", "m", {name: [keys | row for row in rows] for name, rows in tables.items()}, config).verdict


def test_a_drifted_copy_or_an_unbeaten_cheat_forbids_a_verdict():
    assert (battery_cell().method, battery_cell().fails_on) == ("lime", ["vote"])
    for found, words in (battery_cell(drift=0.11), "drifted by 11.0%"), (battery_cell(beaten=False), "word list"):
        assert found.method is None
        assert words in found.headline


def test_a_method_under_the_mark_is_not_chosen_for_being_cheap():
    assert verdict_of({"lime": 0.71, "gxi": 0.695}, n=2000)[0] == "lime"
