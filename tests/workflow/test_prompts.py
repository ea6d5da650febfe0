"""The prompt study, on a small random model whose answers are scripted."""

import json
from itertools import islice
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
from browser import browse
from documented import undocumented
from experiments import HOSTILE, bundled, in_process, snakemake, table, value_of
from speakers import speaker

from planted.errors import PlantedError
from planted.models.subjects.prompted import Answering
from planted.studies.prompts import cases
from planted.studies.prompts.config import Variant
from planted.studies.prompts.explain import control_scores
from planted.studies.prompts.score import ExplainedCase, paired_gap

VARIANTS = get_args(Variant)
REAL = [f"This is sentence number {at} of a real passage about {HOSTILE[0]} things." for at in range(9)]


@pytest.fixture
def config(tmp_path):
    for part in speaker("llama"):
        part.save_pretrained(tmp_path / "model")
    (tmp_path / "passages.jsonl").write_text(json.dumps({"context": " ".join(REAL)}) + "\n")
    options = {"passages": "passages.jsonl", "sentences": 2}
    return bundled("prompts", models=[{"name": "toy", "pretrained": "model"}], prompts=options, examples=2)


def test_a_model_that_does_not_use_the_fact_is_not_scored(config, tmp_path):
    config["prompts"]["variants"] = ["fact"]
    assert "in only 0 of 10 cases" in snakemake(tmp_path, config | {"methods": ["random"]})
    assert not table(tmp_path, "prompts")


def test_verified_cases_are_scored_beside_the_controls(config, tmp_path, monkeypatch):
    monkeypatch.setattr("planted.studies.prompts.stages.answer_rests_on_planted", lambda model, case: True)
    in_process(tmp_path, config, monkeypatch)
    rows = table(tmp_path, "prompts")
    assert value_of(rows, method="overlap-question", shortcut="injected", metric="precision") == 0
    assert value_of(rows, method="occlusion-erase-logit", shortcut="decoy", metric="passes") == 5
    totals = {}
    for method in "auto", "lime-erase-30":
        totals[method] = sum(value_of(rows, method=method, shortcut=name, metric="precision") for name in VARIANTS)
    expected_gap = (totals["lime-erase-30"] - totals["auto"]) / len(VARIANTS)
    assert value_of(rows, method="lime-erase-30", metric="less_auto") == pytest.approx(expected_gap)
    assert HOSTILE[0] in browse(tmp_path)
    assert not undocumented(tmp_path / "results")
    with pytest.raises(PlantedError, match="no column"):
        in_process(tmp_path, config | {"prompts": config["prompts"] | {"column": "other"}}, monkeypatch)


@pytest.mark.parametrize(("needs", "verified"), [(1, True), (2, False), (0, False)])
def test_a_redundant_case_verifies_only_if_either_copy_serves_and_one_is_needed(needs, verified, monkeypatch):
    prompted = SimpleNamespace(model=SimpleNamespace(precision="", revision=None))
    monkeypatch.setattr(cases, "PromptedModel", lambda *arguments: prompted)
    for case in islice(cases.draw_cases(REAL, "redundant", 4, 0), 3):
        monkeypatch.setattr(
            Answering, "answer", lambda _, texts, name=case.name: name * (texts[0].count(name) >= needs)
        )
        assert cases.answer_rests_on_planted(None, case) == verified


@pytest.mark.parametrize(("needs", "verified"), [(2, True), (1, False)])
def test_a_fact_in_two_steps_verifies_only_if_both_are_needed(needs, verified, monkeypatch):
    prompted = SimpleNamespace(model=SimpleNamespace(precision="", revision=None))
    monkeypatch.setattr(cases, "PromptedModel", lambda *arguments: prompted)
    for case in islice(cases.draw_cases(REAL, "two_steps", 4, 0), 3):
        first_name = case.name.split()[0]
        monkeypatch.setattr(
            Answering,
            "answer",
            lambda _, texts, case=case, first=first_name: case.name * (texts[0].count(first) >= needs),
        )
        assert cases.answer_rests_on_planted(None, case) == verified


@pytest.mark.parametrize("variant", ["paraphrased", "two_steps"])
def test_shared_words_do_not_solve_the_harder_variants(variant):
    for case in islice(cases.draw_cases(REAL, variant, 4, 0), 20):
        for control in control_scores(case, 0):
            assert ExplainedCase(case, control).precision <= 0.5


@pytest.mark.parametrize("miss_rate", [0.02, 0.2])
def test_equal_methods_are_seldom_said_to_differ(miss_rate):
    misses = np.random.default_rng(0).random((400, 2, 100)) < miss_rate
    gaps = [paired_gap(first.astype(float) - second, claims=1) for first, second in misses]
    assert np.mean([gap.low > 0 or gap.high < 0 for gap in gaps]) <= 0.05
    assert paired_gap(np.repeat([-0.5, 0], [5, 95]), claims=1).high == 0
    assert paired_gap(np.repeat([-0.5, 0], [10, 90]), claims=2).high < 0
