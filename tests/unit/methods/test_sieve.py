"""`sieve`, on functions whose causes are known."""

import random

import numpy as np
import pytest
import torch
from captum.attr import ShapleyValues

import planted
from planted.data.rows import Row
from planted.methods.passes import Task
from planted.methods.tokens.sieve import searched
from planted.models.subjects.function import Function

# From the set of a text's words to an output, and each cause's Shapley value.
RULES = {
    "single": (lambda has: "a" in has, {"a": 1}),
    "and": (lambda has: has >= {*"abc"}, dict.fromkeys("abc", 1 / 3)),
    "or": (lambda has: bool(has & {*"abc"}), dict.fromkeys("abc", 1 / 3)),
    "vote": (lambda has: len(has & {*"abc"}) >= 2, dict.fromkeys("abc", 1 / 3)),
    "nested": (lambda has: "a" in has or has >= {*"bc"}, {"a": 2 / 3, "b": 1 / 6, "c": 1 / 6}),
}


def texts(length, count=8):
    rng = random.Random(length)
    return [
        " ".join(rng.sample([*"abc", *(f"w{number}" for number in range(length - 3))], length)) for _ in range(count)
    ]


def explained(rule, given, method="sieve"):
    return planted.explain(lambda batch: [float(rule({*text.split()})) for text in batch], given, method).to_pylist()


def nonzero_scores(row):
    return {word: score for word, score in zip(row["tokens"], row["scores"], strict=True) if score}


@pytest.mark.parametrize("length", [4, 25, 200])
@pytest.mark.parametrize("name", RULES)
def test_it_gives_the_causes_their_shapley_values_within_its_budget(name, length):
    rule, expected = RULES[name]
    for row in explained(rule, texts(length)):
        assert nonzero_scores(row) == pytest.approx(expected)
        assert (row["accounted"], row["warning"]) == (1, None)
        assert row["passes"] <= 100


def test_a_dormant_cue_ranks_below_the_cause():
    for row in explained(lambda has: "a" in has or ("b" in has and "c" not in has), texts(25, 30)):
        assert max(nonzero_scores(row), key=nonzero_scores(row).get) == "a"
        assert "b" not in nonzero_scores(row)


def test_passes_grow_as_the_logarithm_of_the_length():
    short, long = (max(row["passes"] for row in explained(RULES["vote"][0], texts(size))) for size in (32, 1024))
    assert long - short <= 3 * 5


def test_a_weak_cause_is_found_among_stronger_evidence_against():
    for row in explained(lambda has: 2 * ("a" in has) - 3 * ("b" in has) - ("c" in has), texts(40)):
        assert nonzero_scores(row)["a"] == 2


def test_its_values_are_captums_where_all_units_play():
    table = np.random.default_rng(0).normal(size=16) + np.arange(16)
    [row] = explained(lambda has: table[sum(2**bit for bit, word in enumerate("abcd") if word in has)], ["a b c d"])
    game = ShapleyValues(lambda kept: torch.from_numpy(table)[(kept @ 2.0 ** torch.arange(4)).long()])
    assert row["scores"] == pytest.approx(game.attribute(torch.ones(1, 4))[0].tolist(), abs=1e-5)


def test_it_says_when_the_evidence_is_spread_thin():
    [row] = explained(len, texts(40, 1))
    assert row["accounted"] == pytest.approx(4 / 40)
    assert row["warning"].startswith("spread thin")


@pytest.mark.parametrize("budget", [10, 20, 40])
def test_no_function_takes_it_past_its_budget(budget):
    rows = explained(lambda has: random.Random(" ".join(sorted(has))).random(), texts(60, 20), f"sieve-{budget}")
    assert max(row["passes"] for row in rows) <= budget


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_hint_saves_passes_and_a_misleading_one_changes_no_answer(name, sign):
    rule, expected = RULES[name]
    subject = Function(lambda batch: [float(rule({*text.split()})) for text in batch])
    task = Task.of(subject, [Row((text,)) for text in texts(200, 3)], 0)
    words = [np.array(subject.tokens(example)) for example in task.examples]
    hints = [sign * np.isin(tokens, [*"abc"]).astype(float) for tokens in words]
    for tokens, guided, blind in zip(words, searched(task, 100, hints), searched(task, 100, None), strict=True):
        assert nonzero_scores({"tokens": tokens, "scores": guided.scores}) == pytest.approx(expected)
        assert guided.passes < blind.passes if sign > 0 else guided.passes <= 100
