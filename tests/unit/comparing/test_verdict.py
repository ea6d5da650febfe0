"""What a ranking comes to in words, and when no method may be named."""

import numpy as np
import pytest
from toys import costs_of

from planted.comparing.caveats import qualified_verdict
from planted.comparing.protocol_ranking import rank_methods
from planted.comparing.results import ControlResult, MethodScore, ModelResults, RankedMethod
from planted.comparing.verdict import verdict
from planted.config.verbs import Compare
from planted.metrics.verification import Verification
from planted.store.runs import Run


def verification(shortcut, verified=True, **figures):
    return Verification(verified, "", figures).of_run(Run(dataset="d", shortcut=shortcut, model="m", seed=0))


def hits(shares, n=200):
    return (np.arange(n)[:, None] < n * np.array(shares)).astype(float)


def verdict_of(shares, verified=(True,), n=200, seeds=5):
    values = {"precision": dict(zip(shares, hits(list(shares.values()), n).T, strict=True))}
    runs = {"pair": dict.fromkeys(range(seeds), values)}
    ranking = (
        rank_methods(runs, costs_of({"lime": 100, "gxi": 1, "ig": 50, "random": 0}), 0.05) if any(verified) else []
    )
    answer = verdict(ranking, [verification(f"s{index}", passed) for index, passed in enumerate(verified)])
    return answer.method, " ".join([answer.headline, *answer.details])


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
    method, text = verdict_of(*arguments)
    assert method is None
    assert words in text


def test_the_seed_caveat_follows_the_shortcut_with_the_fewest_verified_seeds():
    values = {"precision": {"gxi": np.ones(50)}}
    ranking = rank_methods({"a": dict.fromkeys(range(5), values), "b": {0: values}}, costs_of({"gxi": 1}), 0.05)
    assert "and has 1" in verdict(ranking, []).headline


def test_a_method_whose_scores_mean_nothing_is_never_recommended():
    values = {"precision": dict(zip(["gxi", "ig"], hits([1, 0.8]).T, strict=True))}
    runs = {"pair": dict.fromkeys(range(5), values)}
    verified = [verification("pair")]
    for unsound, expected in ({"gxi"}, "ig"), ({"gxi", "ig"}, None):
        ranking = rank_methods(runs, costs_of({"gxi": 1, "ig": 50}), 0.05, unsound)
        assert {row.method for row in ranking if row.standing == "unsound"} == unsound
        assert verdict(ranking, verified).method == expected


def test_a_cheap_method_is_not_chosen_for_being_undecided():
    assert verdict_of({"lime": 1, "gxi": 0.9}, n=20)[0] == "lime"


def test_a_cheap_method_that_looks_as_good_is_named_as_not_shown_to_be():
    shared = {"passes": 1, "worst_shortcut": "vote", "seeds": 5, "examples": 12}
    lime = RankedMethod(method="lime", standing="best", work=280, precision=1, **shared)
    auto = RankedMethod(method="auto", standing="undecided", work=16, precision=0.99, **shared)
    answer = verdict([lime, auto], [])
    assert answer.method == "lime"
    assert "auto had 99% at the cost of 16 predictions, but this run is too small" in answer.details[1]
    assert "too small" not in verdict_of({"lime": 1, "gxi": 0.9}, n=20)[1]


def battery_verdict(drift=0.02, beaten=True):
    lime = RankedMethod(
        method="lime",
        standing="best",
        passes=9,
        work=9,
        mean=0.9,
        precision=0.6,
        worst_shortcut="vote",
        seeds=5,
        examples=20,
    )
    score = MethodScore(shortcut="vote", seed=None, method="lime", metric="precision", value=0.6, low=0, high=1, n=20)
    results = ModelResults(
        dataset="d",
        model="m",
        verifications=[verification("vote", drift=drift)],
        scores=[score],
        ranking=[lime],
        costs=[],
        controls=[ControlResult(control="word list", mean=0.7, beaten=beaten)],
    )
    settings = {"study": "compare", "model": "m", "dataset": {"name": "d", "path": "d"}, "battery": {}}
    return qualified_verdict(results, Compare(**settings, seeds=[0], examples=20, epochs=1, max_drift=0.1))


def test_a_drifted_copy_or_an_unbeaten_cheat_forbids_a_verdict():
    assert (battery_verdict().method, battery_verdict().fails_on) == ("lime", ["vote"])
    for answer, words in (
        (battery_verdict(drift=0.11), "drifted by 11.0%"),
        (battery_verdict(beaten=False), "word list"),
    ):
        assert answer.method is None
        assert words in answer.headline


def test_a_method_under_the_threshold_is_not_chosen_for_being_cheap():
    assert verdict_of({"lime": 0.71, "gxi": 0.695}, n=2000)[0] == "lime"


def test_a_method_that_marks_the_inert_word_gives_way_to_one_that_does_not():
    shared = {"passes": 1, "worst_shortcut": "vote", "seeds": 5, "examples": 12, "precision": 1}
    lime = RankedMethod(method="lime", standing="best", work=280, inert=0.5, **shared)
    for inert, chosen in (0.55, "gradient"), (0.8, "lime"):
        answer = verdict([lime, RankedMethod(method="gradient", standing="as good", work=2, inert=inert, **shared)], [])
        assert answer.method == chosen
        assert ("does nothing above 80%" in " ".join(answer.details)) == (chosen == "lime")
