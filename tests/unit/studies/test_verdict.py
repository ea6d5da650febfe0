import numpy as np
import pytest

from planted.studies.shortcuts.score import ranking_rows
from planted.studies.shortcuts.verdict import verdict


def hits(shares, n=200):
    return (np.arange(n)[:, None] < n * np.array(shares)).astype(float)


def verdict_of(shares, verified=(True,), n=200):
    runs = {"pair": {0: {"precision": dict(zip(shares, hits(list(shares.values()), n).T, strict=True))}}}
    ranking = ranking_rows(runs, {"lime": 100, "gxi": 1, "ig": 50, "random": 0}, 0.05) if any(verified) else []
    found = verdict(ranking, [{"shortcut": f"s{i}", "seed": 0, "verified": ok} for i, ok in enumerate(verified)])
    return found.method, " ".join([found.headline, *found.details])


def test_the_verdict_names_the_cheapest_good_method_and_its_caveats():
    method, words = verdict_of({"lime": 1, "gxi": 0.995, "ig": 0.975, "random": 0.1}, verified=(True, False))
    assert method == "gxi"
    for part in "Best: lime", "as good: gxi", "cannot decide between the best and ig", "One seed", "unverified: s1":
        assert part in words


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (({"lime": 0.5, "gxi": 0.2},), "No method is good"),
        (({"lime": 1, "random": 0.5}, (True,), 2), "beat random"),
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
    assert "One seed only" in " ".join(verdict(ranking, []).details)


def test_a_method_whose_scores_mean_nothing_is_never_recommended():
    runs = {"pair": {0: {"precision": dict(zip(["gxi", "ig"], hits([1, 0.8]).T, strict=True))}}}
    verified = [{"shortcut": "pair", "seed": 0, "verified": True}]
    for barred, expected in ({"gxi"}, "ig"), ({"gxi", "ig"}, None):
        ranking = ranking_rows(runs, {"gxi": 1, "ig": 50}, 0.05, barred)
        assert {row["method"] for row in ranking if row["standing"] == "unsound"} == barred
        assert verdict(ranking, verified).method == expected
