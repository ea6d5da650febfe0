"""Limits, and the other settings that spare a costly model."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from browser import opened
from experiments import LSTM, in_process, manifest, table, tiny, write_corpus
from toys import classifier

from planted.cli.workflow import make_plan
from planted.config.load import check_config
from planted.data.plant import insert
from planted.data.rows import Row, even_sample
from planted.errors import PlantedError
from planted.metrics.intervals import estimate_columns, wilson
from planted.models import trainer
from planted.studies.planting import train
from planted.studies.shortcuts.scoring import ranking_rows, score_rows

RUN = {"dataset": "toy", "shortcut": "single_token", "model": "lstm", "seed": 0}


def test_the_lowest_matching_limit_holds():
    limits = [
        {"examples": 20, "methods": "g*-logit"},
        {"examples": 10, "methods": "gxi-logit", "models": "lstm"},
        {"examples": 5, "seeds": 1},
        {"examples": 0, "methods": "random", "placebo": True},
        {"examples": 99},
    ]
    config = check_config(tiny(limits=limits, seeds=[0, 1], shortcuts=[{"kind": "single_token", "placebo": True}]))
    assert config.examples_by_method(RUN) == {"grad-l2-logit": 20, "gxi-logit": 10, "random": 30}
    assert config.examples_by_method(RUN, placebo=True) == {"grad-l2-logit": 20, "gxi-logit": 10}
    assert set(config.examples_by_method(RUN | {"seed": 1}).values()) == {5}


def test_a_limit_leaves_other_artifacts_as_they_are_and_an_empty_run_untrained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "toy.csv")
    unused = {"name": "unused", "pretrained": "org/model"}
    limits = [{"examples": 0, "seeds": 1}, {"examples": 0, "models": "unused"}, {"examples": 7, "methods": "random"}]
    plain, limited = (
        {name for name in make_plan(check_config(config)).jobs if ".stamp" not in name}
        for config in (tiny(), tiny(seeds=[0, 1], limits=limits, models=[LSTM, unused]))
    )
    assert [name.rpartition("/")[2].split("-")[0] for name in plain ^ limited] == ["random", "random"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"limits": [{"examples": 1, "models": "lstn"}]}, "'lstn', which is not among the 'models'.*lstm"),
        ({"limits": [{"examples": 1, "methods": "lime-*"}]}, "not among the 'methods'"),
        ({"limits": [{"examples": 1, "seeds": 4}]}, "the seed 4"),
        ({"limits": [{"examples": 1, "placebo": True}]}, "no shortcut has one"),
        ({"limits": [{"examples": 0}]}, "nothing to run"),
        ({"limits": [{"examples": 1}], "study": "guided"}, "only the study 'shortcuts'"),
    ],
)
def test_a_limit_that_cannot_be_meant_is_refused(changes, words):
    with pytest.raises(PlantedError, match=words):
        check_config(tiny(**changes))


def test_scores_use_all_examples_and_the_ranking_those_in_common():
    cheap, costly = np.array([1.0] * 10 + [0.0] * 30), np.array([1.0] * 8 + [0.0] * 2)
    seeds = {0: {"precision": {"cheap": cheap, "costly": costly}}, 1: {"precision": {"cheap": np.ones(40)}}}
    runs = {"a": seeds, "b": {0: {"precision": {"cheap": cheap, "costly": costly, "extra": cheap}}}}
    scores = {(row["shortcut"], row["seed"], row["method"]): row for row in score_rows(runs)}
    assert {key[1:]: (row["value"], row["n"]) for key, row in scores.items() if key[0] == "a"} == {
        (None, "cheap"): (0.625, 80),
        (0, "cheap"): (0.25, 40),
        (1, "cheap"): (1, 40),
        (None, "costly"): (0.8, 10),
        (0, "costly"): (0.8, 10),
    }
    assert scores["a", None, "costly"]["low"] == estimate_columns([costly[:, None]])[0].low
    ranking = ranking_rows(runs, {"cheap": 1, "costly": 9, "extra": 1}, 0.05)
    assert [(row["method"], row["precision"], row["seeds"], row["examples"]) for row in ranking] == [
        ("cheap", 1, 1, 10),
        ("costly", 0.8, 1, 10),
    ]


def test_a_method_that_is_not_ranked_does_not_move_the_others():
    def run(**shares):
        return {"precision": {name: (np.arange(100) < 100 * share) * 1.0 for name, share in shares.items()}}

    later = {seed: run(a=0.4, b=0.9) for seed in (1, 2)}
    plain, more = (
        ranking_rows(
            {"x": {0: first, **later}, "y": {0: run(a=1, b=1)}, "z": {0: run()}}, dict.fromkeys("abc", 1), 0.05
        )
        for first in (run(a=0.95, b=0.8), run(a=0.95, b=0.8, c=1))
    )
    assert plain == more
    assert [row["method"] for row in more] == ["b", "a"]


def test_a_seed_with_few_examples_keeps_the_interval_wide():
    [found] = estimate_columns([np.ones((size, 1)) for size in (200, 5, 5)], shares=True)
    assert found.low == pytest.approx(wilson(1, 9 / (1 / 200 + 2 / 5))[0])
    assert found.low < 0.9


def test_an_even_sample_keeps_the_rare_class_and_the_order():
    rows = [Row((str(index),), int(index % 10 == 9)) for index in range(1000)]
    for size, counts in (100, {0: 50, 1: 50}), (500, {0: 400, 1: 100}), (None, {0: 900, 1: 100}):
        sample = even_sample(rows, size)
        assert Counter(row.label for row in sample) == counts
        assert sample == [row for row in rows if row in sample]


def test_epochs_and_checks_read_no_more_than_they_are_allowed(tmp_path, monkeypatch):
    epochs, batches = [], trainer._batches
    monkeypatch.setattr(trainer, "_batches", lambda *given: epochs.append(set(given[1])) or batches(*given))
    write_corpus(tmp_path / "toy.csv", rows=7000, extras=[f"n{number}" for number in range(7000)])
    config = tiny(models=[LSTM | {"epoch_rows": 160, "max_epochs": 2}], verify={"sample": 500}, methods=["random"])
    in_process(tmp_path, config, monkeypatch)
    assert [len(rows) for rows in epochs] == [160, 160, 320, 320]  # the clean model, and then the mixed one
    assert len(epochs[0] & epochs[1]) < 20
    [row] = table(tmp_path, "verification")
    assert (row["synthetic_examples"], row["original_examples"]) == (2000, 500)
    assert 0 < row["necessity_examples"] <= 500
    assert manifest(tmp_path)["config"]["verify"]["sample"] == 500


@pytest.mark.parametrize(("epoch_rows", "allowed", "epochs"), [(100, 0.04, 3), (100, 0.5, 1), (10_000, 0.04, 1)])
def test_fresh_rows_train_on_until_real_accuracy_is_near_the_clean_models(
    epoch_rows, allowed, epochs, tmp_path, monkeypatch
):
    lagging = iter([0.7, 0.85, 0.87, 0.9])

    def real_accuracy(job, model, sample):
        assert sample == 500  # for the clean model too
        return lambda model: next(lagging) if "[#0]" in model.encoder.backend.get_vocab() else 0.9

    monkeypatch.setattr(train, "real_accuracy", real_accuracy)
    write_corpus(tmp_path / "toy.csv")
    model = LSTM | {"epoch_rows": epoch_rows, "epochs": 1, "max_epochs": 4}
    in_process(
        tmp_path,
        tiny(models=[model], verify={"accuracy": 0, "accuracy_loss": allowed, "sample": 500}, methods=["random"]),
        monkeypatch,
    )
    assert table(tmp_path, "verification")[0]["epochs"] == epochs


def test_cutting_a_long_text_puts_a_planted_pair_at_no_favoured_place():
    model, rng = classifier("bert"), random.Random(0)
    model.add_tokens(["[#0]", "[#1]"])
    model.encoder.max_length = 34
    hosts = [Row((" ".join(rng.choices(["film", "plot", "fine", "the"], k=300)),), 0) for _ in range(1000)]
    rows = [insert(row, [("[#0]", "first"), ("[#1]", "second")], 16, rng) for row in hosts]
    places = np.array([np.flatnonzero(example.planted >= 0) for example in model.encoder.encode(rows)])
    # A pair d apart fits 32 - d places, and one of them is at the edge.
    expected = np.mean(1 / (32 - np.diff(places)))
    assert np.mean(places[:, 0] == 1) == pytest.approx(expected, abs=0.02)
    assert np.mean(places[:, 1] == 32) == pytest.approx(expected, abs=0.02)


def test_the_report_owns_up_to_cut_probes_and_its_downloads_to_the_limits(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", extras=[" ".join([f"n{number}"] * 20) for number in range(50)])
    config = tiny(models=[LSTM | {"max_length": 16, "max_epochs": 2}], limits=[{"examples": 7, "methods": "random"}])
    config |= {"shortcuts": [{"kind": "single_token", "placebo": True}]}
    in_process(tmp_path, config | {"verify": {"accuracy": 0, "clean_gap": 1, "accuracy_loss": 1}}, monkeypatch)
    with opened(tmp_path) as page:
        assert "Up to 30 example(s) of a run were cut to max_length" in page.inner_text("#scores")
        for name in "precision.tex", "precision-toy-lstm.svg":
            with page.expect_download() as started:
                page.click(f"a[download='{name}']")
            assert sorted(re.findall(r"n = (\d+)", started.value.path().read_text())) == ["30", "30", "7"]
