"""Limits, and the other settings that spare a costly model."""

import numpy as np
import pytest
from toys import costs_of

from planted.comparing.protocol_ranking import rank_methods
from planted.comparing.score import method_scores
from planted.metrics.intervals import estimate_columns, wilson


def test_scores_use_all_examples_and_the_ranking_those_in_common():
    cheap, costly = np.array([1.0] * 10 + [0.0] * 30), np.array([1.0] * 8 + [0.0] * 2)
    seeds = {0: {"precision": {"cheap": cheap, "costly": costly}}, 1: {"precision": {"cheap": np.ones(40)}}}
    runs = {"a": seeds, "b": {0: {"precision": {"cheap": cheap, "costly": costly, "extra": cheap}}}}
    scores = {(row.shortcut, row.seed, row.method): row for row in method_scores(runs)}
    assert {key[1:]: (row.value, row.n) for key, row in scores.items() if key[0] == "a"} == {
        (None, "cheap"): (0.625, 80),
        (0, "cheap"): (0.25, 40),
        (1, "cheap"): (1, 40),
        (None, "costly"): (0.8, 10),
        (0, "costly"): (0.8, 10),
    }
    assert scores["a", None, "costly"].low == estimate_columns([costly[:, None]])[0].low
    ranking = rank_methods(runs, costs_of({"cheap": 1, "costly": 9, "extra": 1}), 0.05)
    assert [(row.method, row.precision, row.seeds, row.examples) for row in ranking] == [
        ("cheap", 1, 1, 10),
        ("costly", 0.8, 1, 10),
    ]


def test_a_method_that_is_not_ranked_does_not_move_the_others():
    def run(**shares):
        return {"precision": {name: (np.arange(100) < 100 * share) * 1.0 for name, share in shares.items()}}

    later = {seed: run(a=0.4, b=0.9) for seed in (1, 2)}
    plain, more = (
        rank_methods(
            {"x": {0: first, **later}, "y": {0: run(a=1, b=1)}, "z": {0: run()}},
            costs_of(dict.fromkeys("abc", 1)),
            0.05,
        )
        for first in (run(a=0.95, b=0.8), run(a=0.95, b=0.8, c=1))
    )
    assert plain == more
    assert [row.method for row in more] == ["b", "a"]


def test_a_seed_with_few_examples_keeps_the_interval_wide():
    [estimate] = estimate_columns([np.ones((size, 1)) for size in (200, 5, 5)], shares=True)
    assert estimate.low == pytest.approx(wilson(1, 9 / (1 / 200 + 2 / 5))[0])
    assert estimate.low < 0.9
