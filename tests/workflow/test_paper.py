"""The two bundled forms of the paper's experiment."""

import sys
from itertools import product

import pytest
from browser import opened
from experiments import LSTM, ROOT, bundled, call, in_process, jobs, planted, table, tiny, write_corpus
from toys import stock

from planted.config.load import check_config

TOY = {"path": "toy.csv"}
BERT = {"pretrained": "bert", "max_length": 32, "learning_rate": 0.005, "epochs": 1, "max_epochs": 1}


@pytest.fixture
def folder(tmp_path):
    write_corpus(tmp_path / "toy.csv", 200, ["the film", "a plot"])
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "bert")
    (tmp_path / "glove.txt").write_text("great 1 0 0 1 0 1 1 0\nawful 0 1 1 0 1 0 0 1\n")
    return tmp_path


def test_the_paper_plans_the_whole_grid(tmp_path):
    assert "There is no file" in planted(tmp_path, "run", "paper-cpu", "--dry-run", ok=False)
    (tmp_path / "data" / "toxicity").mkdir(parents=True)
    for name in "toxicity/train.parquet", "toxicity/test.parquet", "glove.840B.300d.txt":
        (tmp_path / "data" / name).write_text(name)
    runs, groups, shards = 3 * 3 * 2 * 3, 9, 4
    expected = {"fetch": 3, "corpus": 3, "plant": 27, "train": 18 + runs, "verify": runs, "score": 1, "report": 1}
    expected |= {"explain": runs * groups * shards, "merge": runs * groups}
    assert jobs(planted(tmp_path, "run", "paper", "--dry-run")) == expected
    assert len(check_config(bundled("paper")).methods) == 3 * 2 + 2 + 4 * 2 * 2 + 3 * 3 + 1


def test_paper_cpu_has_all_21_cells():
    runs = check_config(bundled("paper-cpu")).runs
    shortcuts = ("single_token", "token_in_context", "ordered_pair")
    assert {(run["model"], run["dataset"], run["shortcut"]) for run in runs if run["seed"] == 0} == {
        *product(("lstm", "minilm"), ("sst2", "imdb", "toxicity"), shortcuts),
        *product(["bert-base"], ["sst2"], shortcuts),
    }


def test_the_paper_runs_on_toys(folder, monkeypatch):
    models = [BERT | {"name": "bert-base"}, LSTM | {"embeddings": "glove.txt", "max_epochs": 2}]
    config = bundled("paper", datasets=[TOY | {"name": "sst2"}], models=models, seeds=[0], examples=1)
    config |= {"shortcuts": [config["shortcuts"][0] | {"plantings": 1}]}
    in_process(folder, config | {"verify": {"accuracy": 0, "clean_gap": 1, "accuracy_loss": 1}}, monkeypatch)
    ranked = {(row["model"], row["method"]) for row in table(folder, "ranking")}
    assert ranked == {
        (model, method)
        for model, method in product(("bert-base", "lstm"), config["methods"])
        if model == "bert-base" or "mask" not in method
    }


def test_paper_cpu_runs_on_toys_and_shows_what_its_limits_leave_out(folder, monkeypatch):
    config = bundled("paper-cpu", examples=3)
    config["datasets"] = [TOY | {"name": dataset["name"]} for dataset in config["datasets"]]
    config["models"] = [tiny()["models"][0] | {"max_epochs": 2}, *(BERT | {"name": n} for n in ("minilm", "bert-base"))]
    config["verify"] |= {"accuracy": 0, "necessity": 0, "clean_gap": 1, "accuracy_loss": 1}
    config["limits"] += [
        {"examples": 0, "datasets": ["imdb", "toxicity"]},
        {"examples": 0, "shortcuts": "token_in_context"},
        {"examples": 0, "seeds": [1, 2]},
        {"examples": 0, "models": "minilm"},
        {"examples": 0, "methods": "lime-*", "shortcuts": "ordered_pair"},
        {"examples": 1, "methods": ["ig-*", "lime-*"]},
    ]
    in_process(folder, config, monkeypatch)
    sizes = {(row["model"], row["method"]): row["n"] for row in table(folder, "shortcuts")}
    assert (sizes["lstm", "gxi-logit"], sizes["lstm", "lime-unk-3000"]) == (3, 1)
    assert ("bert-base", "lime-unk-3000") not in sizes

    with opened(folder) as page:
        for words in "leave out token_in_context", "with the rest: lime-", "as few as 1 in a run":
            assert words in page.inner_text("#verdict")
        assert "not run" in page.inner_text("#scores")
        assert "n = 1" in page.inner_text("#scores")
        assert "were cut to max_length" not in page.inner_text("#scores")
        assert "ig-zero-100-logit" in page.inner_text("#example")
        page.click("#next")
        assert "ig-zero-100-logit" not in page.inner_text("#example")
        assert page.faults == []

    printed = call([sys.executable, ROOT / "benchmarks" / "replication.py", "results/reports/tiny"], folder)
    gxi = [row for row in table(folder, "shortcuts") if row["seed"] == 0 and row["method"] == "gxi-logit"]
    means = [
        sum(row["value"] for row in gxi if (row["model"], row["metric"]) == (model, "precision")) / 2
        for model in ("bert-base", "lstm")
    ]
    [line] = [line for line in printed.partition("## One token")[0].splitlines() if line.startswith("| gxi-logit |")]
    assert [float(cell.split()[0]) for cell in line.split("|")[2:] if cell.strip()] == pytest.approx(means, abs=0.006)
