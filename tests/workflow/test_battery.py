"""The battery and its race through the workflow, and `compare` on one of its models."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest
from browser import opened
from documented import undocumented
from experiments import HOSTILE, LSTM, jobs, manifest, report, snakemake, table
from experiments import planted as command
from toys import rare_words_corpus

import planted
from planted.errors import PlantedError
from planted.store.files import read_record

METHODS = ["grad-mean-logit", "lime-erase-200", "random"]
CONFIG = {
    "name": "tiny",
    "datasets": [{"name": "toy", "path": "toy.csv"}],
    "models": [LSTM | {"hidden_size": 24, "learning_rate": 0.01, "max_epochs": 6}],
    "battery": {"kinds": ["token_in_context", "ordered_pair", "any_of"], "lessons": 1920, "trials": 60},
    "methods": METHODS,
    "examples": 64,
    "seeds": [0, 1, 2, 3, 4],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("battery")
    rows = [{"text": row.texts[0], "label": HOSTILE[row.label]} for row in rare_words_corpus()]
    pd.DataFrame(rows).to_csv(folder / "toy.csv", index=False)
    snakemake(folder, CONFIG)
    return folder


def verdict_in(folder):
    return json.loads((folder / "verdict.json").read_text())[0]


def test_five_seeds_give_a_verdict_that_beats_the_controls(folder):
    verdict = verdict_in(report(folder))
    assert (verdict["method"], verdict["contenders"]) == ("lime-erase-200", ["lime-erase-200"])
    assert [row["beaten"] for row in table(folder, "controls")] == [True] * 4
    assert len({row["words"] for row in table(folder, "verification")}) == 15
    assert not undocumented(folder / "results")
    assert jobs(snakemake(folder, CONFIG)) == {}


def test_a_beaten_method_explains_no_further_texts(folder):
    texts = {row["method"]: row["examples"] for row in table(folder, "ranking")}
    assert (texts["random"], texts["lime-erase-200"]) == (32, 64)
    records = [read_record(folder / "results" / file) for file in manifest(folder)["runs"][0]["attributions"]]
    assert sum("random" in record["seconds"] for record in records) == 1


def test_the_page_leads_with_the_answer_and_its_chart(folder):
    with opened(folder) as page:
        assert "Use lime-erase-200" in page.inner_text("#verdict")
        assert page.evaluate("document.querySelector('#verdict img').naturalWidth") > 0
        page.select_option("#shortcut", "any_of")
        assert page.locator("#example .explained").first.locator(".planted").count() == 3
        assert page.evaluate("window.hacked") is None
        assert page.faults == []


def test_fewer_seeds_train_nothing_and_name_no_winner(folder):
    assert "train" not in jobs(snakemake(folder, CONFIG | {"name": "few", "seeds": [0, 1, 2, 3]}))
    assert verdict_in(report(folder, "few"))["method"] is None
    assert {row["standing"] for row in table(folder, "ranking", "few")} == {"undecided"}


def test_a_verdict_stands_in_for_a_method(folder):
    model = folder / "results" / manifest(folder)["runs"][0]["checkpoint"]
    assert planted.explain(model, "a good film", report(folder))["method"].to_pylist() == ["lime-erase-200"]
    with pytest.raises(PlantedError, match="is no verdict"):
        planted.explain(model, "a good film", folder)


@pytest.mark.parametrize("plant", ["adapter", "weights"])
def test_compare_is_the_same_in_the_shell_and_in_python(folder, plant):
    model = folder / "results" / manifest(folder)["runs"][0]["checkpoint"]
    before = {file: file.read_bytes() for file in model.iterdir()}
    options = {"seeds": 2, "examples": 20, "lessons": 1600, "epochs": 2, "trials": 20, "max_drift": 0.5, "plant": plant}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    command(folder, "compare", "--model", model, "--data", "toy.csv", "--out", "out", "--method", "random", *flags)
    assert not undocumented(next(Path(os.environ["PLANTED_CACHE"]).glob("runs/*")))
    result = planted.compare(model, pd.read_csv(folder / "toy.csv"), "random", **options)
    stored = verdict_in(folder / "out")
    assert stored["headline"] == result.verdict["headline"]
    assert stored["drift"] == pytest.approx(result.verdict["drift"], abs=0.03)
    assert list(stored["drift"]) == ["0", "1"]
    result.save(folder / "saved")
    assert {file.name for file in (folder / "saved").iterdir()} == {file.name for file in (folder / "out").iterdir()}
    assert before == {file: file.read_bytes() for file in model.iterdir()}
    with pytest.raises(PlantedError, match="recommends no single method"):
        planted.explain(model, "a good film", result)


def test_a_function_is_told_what_can_be_said(folder):
    (folder / "plain.py").write_text("def score(texts):\n    return [[0.4, 0.6] for _ in texts]\n")
    printed = command(folder, "compare", "--model", "plain:score", "--data", "toy.csv", "--out", "plain")
    assert "no weights that can be trained" in printed
    assert verdict_in(folder / "plain")["method"] is None


def test_the_default_can_be_planned_for_a_cluster(tmp_path):
    config = CONFIG | {"datasets": [{"name": "rt", "builtin": "rotten_tomatoes"}], "examples": 512}
    (tmp_path / "my.json").write_text(json.dumps(config))
    assert jobs(command(tmp_path, "run", "my.json", "--profile", "profiles/slurm", "--dry-run"))["race"] == 2


def test_the_faithfulness_metrics_are_judged_on_the_same_models_kind_by_kind(folder):
    config = CONFIG | {"name": "metrics", "study": "rationales", "rationales": {"truth": "planted"}, "seeds": [0]}
    assert "train" not in jobs(snakemake(folder, config | {"examples": 30}))
    rows = pd.read_parquet(folder / "results/reports/metrics/metric_validity.parquet")
    rows = rows.query("metric == 'auroc' and perturbation == 'delete' and examples == 'all' and methods == 'all'")
    assert set(rows.shortcut) == {
        row["shortcut"] for row in table(folder, "verification") if row["verified"] and not row["seed"]
    }
    areas = rows[rows.seed.isna()].set_index(["shortcut", "method"]).value
    assert areas["ordered_pair", "sufficiency"] > 0.8
    assert areas["any_of", "comprehensiveness"] > areas["any_of", "sufficiency"]
