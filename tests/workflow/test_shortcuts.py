"""The real workflow on a tiny config, and its report in a real browser."""

import base64
import csv
import io
import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import yaml
from browser import opened
from documented import undocumented
from experiments import LABELS, LSTM, jobs, manifest, need, snakemake, table, tiny, write_corpus
from toys import stock
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from planted.config.load import check_config

CONFIG = tiny(
    # One slow epoch teaches this BERT nothing, so its runs show how unverified ones are treated.
    models=[LSTM, {"name": "bert", "pretrained": "toy bert", "max_epochs": 1, "learning_rate": 1e-6, "max_length": 32}],
    shortcuts=[{"kind": "single_token", "plantings": 2, "placebo": True}],
    methods=["grad-l2-logit", "gxi-logit", "lime-mask-10"],
    seeds=[3],
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's a $folder")
    write_corpus(folder / "toy.csv")
    for part in stock("bert"):
        part.save_pretrained(folder / "toy bert")
    return folder, snakemake(folder, CONFIG)


@pytest.fixture(scope="module")
def folder(finished):
    return finished[0]


def test_a_second_run_has_nothing_to_do(folder):
    assert jobs(snakemake(folder, CONFIG)) == {}
    assert not (folder / "hacked").exists()


def test_the_results_reference_is_complete(folder):
    assert not undocumented(folder / "results")


def test_the_terminal_gives_the_verdict_and_the_report(finished):
    for words in "No verdict", "Unverified: bert on toy", "'max_epochs' to 2", "reports/tiny/index.html":
        assert words in finished[1]


def test_an_unverified_run_is_shown_and_left_out(folder):
    assert {row["model"]: row["verified"] for row in table(folder, "verification")} == {"bert": False, "lstm": True}
    assert {row["model"] for name in ("shortcuts", "ranking") for row in table(folder, name)} == {"lstm"}
    assert {row["method"]: row["skipped"] for row in table(folder, "costs") if row["skipped"]} == {
        "lime-mask-10": "the model has no MASK token"
    }


def test_scores_follow_from_the_attribution_files(folder):
    [run] = [run for run in manifest(folder)["runs"] if run["model"] == "lstm"]
    rows = [row for file in run["attributions"] for row in pq.read_table(folder / "results" / file).to_pylist()]
    scores = {(row["method"], row["metric"], row["seed"]): row for row in table(folder, "shortcuts")}
    for method in "grad-l2-logit", "gxi-logit":
        ranks = []
        for row in rows:
            if row["method"] != method:
                continue
            planted = row["truth"].index(True)
            assert row["tokens"][planted] == f"[#{row['label']}]"
            ranks.append(sum(score >= row["scores"][planted] for score in row["scores"][1:-1]))
        for seed in None, 3:
            assert scores[method, "rank", seed]["value"] == pytest.approx(np.mean(ranks))
            assert scores[method, "precision", seed]["value"] == pytest.approx(np.mean(np.array(ranks) == 1))
            assert scores[method, "placebo_percentile", seed]["n"] == len(ranks) == 30
    assert all(row["low"] <= row["value"] <= row["high"] for row in scores.values())


def test_a_checkpoint_loads_plainly_and_agrees_with_its_attributions(folder):
    [run] = [run for run in manifest(folder)["runs"] if run["model"] == "bert"]
    checkpoint = folder / "results" / run["checkpoint"]
    model, tokenizer = (
        kind.from_pretrained(checkpoint) for kind in (AutoModelForSequenceClassification, AutoTokenizer)
    )
    assert list(model.config.id2label.values()) == LABELS
    assert tokenizer.tokenize("a [#1] film") == ["a", "[#1]", "film"]
    for row in pq.read_table(folder / "results" / run["attributions"][0]).to_pylist():
        assert row["predicted"] == model(torch.tensor([row["input_ids"]])).logits.argmax()
        assert row["target_name"] == LABELS[row["target"]]


def test_labels_keep_their_meaning_and_artifacts_say_how_they_were_made(folder):
    run = manifest(folder)["runs"][0]
    for row in pq.read_table(folder / "results" / run["corpus"] / "test.parquet").to_pylist():
        assert row["label"] == row["text"].endswith("great")
    records = [
        json.loads((folder / "results" / run[key] / "artifact.json").read_text()) for key in ("split", "checkpoint")
    ]
    records.append(json.loads(pq.read_schema(folder / "results" / run["attributions"][0]).metadata[b"planted"]))
    for record in records:
        assert (record["format"], record["seed"], record["labels"]) == (1, 3, LABELS)
        assert record.keys() >= {"settings", "versions", "device", "precision"}


@pytest.fixture(scope="module")
def page(folder):
    with opened(folder) as page:
        yield page


def test_the_page_keeps_the_corpus_as_text(page):
    shown = ""
    for _ in range(30):
        shown += page.inner_text("#example") + page.inner_text("#position")
        assert page.locator("#example .planted").count() == 2
        page.click("#next")
    for text in "<script>window.hacked=1</script>", "<img src=x", "=1+1 $(touch hacked)", *LABELS:
        assert text in shown
    assert page.evaluate("window.hacked") is None
    assert LABELS[0] in page.inner_text("#data")
    assert page.faults == []


def test_the_page_leads_with_the_verdict_and_fits_a_phone(page):
    assert page.locator("section").first.get_attribute("id") == "verdict"
    for words in "needs 5 verified seeds, and has 1", "Left out as unverified: single_token", "No verdict":
        assert words in page.inner_text("#verdict")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_failure_filter_agrees_with_the_scores(page, folder):
    for row in table(folder, "ranking"):
        page.select_option("#failures", row["method"])
        misses = round(30 * (1 - row["precision"]))
        assert page.inner_text("#position").startswith(f"1 of {misses}:" if misses else "No failure")
    page.select_option("#failures", "")


def download(page, name):
    return base64.b64decode(page.get_attribute(f"a[download='{name}']", "href").partition(",")[2]).decode()


def test_the_downloads_open(page, folder, tmp_path):
    rows = list(csv.DictReader(io.StringIO(download(page, "shortcuts.csv"))))
    assert [float(row["value"]) for row in rows] == [row["value"] for row in table(folder, "shortcuts")]
    assert "gxi-logit" in ElementTree.fromstring(download(page, "precision-toy-lstm.svg")).itertext()
    assert check_config(yaml.safe_load(download(page, "config.yaml"))) == check_config(CONFIG)
    (tmp_path / "table.tex").write_text(download(page, "precision.tex"))
    subprocess.run([need("pdflatex"), "-halt-on-error", "table.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "table.pdf").exists()
