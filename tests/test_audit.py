"""The audit, on hand-built models whose cues are known, and through the command."""

import json
import random

import pyarrow.parquet as pq
import pytest
import torch
from documented import undocumented
from experiments import jobs, need, planted, write_corpus
from playwright.sync_api import sync_playwright
from toys import classifier, sentences, stock, table_of

from planted.cli.audit import choose_method
from planted.data.rows import Row
from planted.studies.audit.interventions import Bench
from planted.studies.audit.probe import findings

TEXTS = list(dict.fromkeys(sentences(900)))


def audit(cue, accepted=()):
    """Of a model that says `yes` where `cue(words)` holds, and otherwise goes by `good` against `bad`."""
    model = classifier("bert")
    model.labels = ["no", "yes"]

    def logits(embeds, batch):
        texts = [[model.encoder.backend.id_to_token(token) for token in row] for row in batch.ids.tolist()]
        margins = [9.0 if cue(words) else words.count("good") - words.count("bad") - 1.5 for words in texts]
        return torch.tensor([[0, margin] for margin in margins])

    model.logits = logits
    attributions = table_of(model, TEXTS[:400], ["occlusion-erase-logit"])
    rows = [Row((text,), random.Random(text).randrange(2)) for text in TEXTS[400:]]
    return findings(model, attributions, rows, ["0", "1"], accepted, trials=40, seed=0), rows


def test_a_word_is_ranked_first_with_its_true_support_and_rates():
    [top, *rest], rows = audit(lambda words: "plot" in words)
    holders = [row for row in rows if "plot" in row.texts[0].split()]
    assert (top["rank"], top["words"], top["label"], top["support"]) == (1, ["plot"], "yes", len(holders))
    assert (top["insertion_flip"], top["insertion_control"], top["removal_control"]) == (1, 0, 0)
    assert top["removal_flip_low"] > 0.8
    assert top["label_agreement"] == pytest.approx(sum(row.label for row in holders) / len(holders))
    assert all(row["score"] == 0 for row in rest if len(row["words"]) == 2 and "plot" in row["words"])


def test_a_pair_is_ranked_above_its_words():
    [top, *_], _ = audit(lambda words: "plot" in words and "were" in words)
    assert (sorted(top["words"]), top["label"], top["insertion_flip"]) == (["plot", "were"], "yes", 1)


def test_a_model_without_the_cue_shows_only_its_real_reasons():
    found, _ = audit(lambda words: False)
    assert {word for row in found if row["score"] > 0 for word in row["words"]} <= {"good", "bad"}


def test_accepted_words_are_hidden():
    found, _ = audit(lambda words: "plot" in words or "story" in words, accepted=["plot"])
    assert found[0]["words"] == ["story"]
    assert not any("plot" in row["words"] for row in found)


def test_long_texts_are_tested_on_the_passage_that_the_model_read():
    model = classifier("bert")
    model.add_tokens(["[#0]"])
    model.encoder.max_length = 16
    bench = Bench(model, [Row(("[#0] " + "fine " * 13 + "dull " * 100,))], [], trials=1, seed=0)
    assert bench.examples[0].row.texts == ("[#0]" + " fine" * 13,)
    assert bench.words == [["[#0]", *["fine"] * 13]]


def test_the_method_comes_from_a_finished_run_of_the_same_architecture(tmp_path):
    stock("bert")[0].config.save_pretrained(tmp_path / "model")
    assert "unvalidated" in choose_method(str(tmp_path / "model"), tmp_path)[1]
    cells = [
        {"architecture": kind, "method": method, "model": "m", "dataset": "d"}
        for kind, method in [("lstm", "gxi-logit"), ("bert", None), ("bert", "lime-unk-100")]
    ]
    (tmp_path / "reports" / "mine").mkdir(parents=True)
    (tmp_path / "reports" / "mine" / "verdict.json").write_text(json.dumps(cells))
    assert choose_method(str(tmp_path / "model"), tmp_path)[0] == "lime-unk-100"


def test_the_command_writes_a_table_and_a_page_and_is_cached(tmp_path):
    write_corpus(tmp_path / "toy.csv")
    unlabelled = [line.rpartition(",")[0] for line in (tmp_path / "toy.csv").read_text().splitlines()]
    (tmp_path / "toy.csv").write_text("\n".join(unlabelled))
    model = classifier("bert")
    examples = model.encoder.encode([Row((text,)) for text in unlabelled[1:]])
    logits = model(model.collate(examples))
    model.model.classifier.bias.data = model.model.classifier.bias - logits.mean(dim=0)  # so that all classes occur
    model.save(tmp_path / "model")
    arguments = ["audit", "--model", "model", "--data", "toy.csv", "--out", "my audit", "--trials", "40"]

    assert "unvalidated" in planted(tmp_path, *arguments)
    rows = pq.read_table(tmp_path / "my audit" / "audit.parquet").to_pylist()
    assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))
    assert rows[0]["score"] > 0
    assert jobs(planted(tmp_path, *arguments)) == {}
    assert not undocumented(tmp_path / "results")
    assert planted(tmp_path, "clean", "--dry-run").startswith("0 unused")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.goto((tmp_path / "my audit" / "index.html").as_uri())
        assert "That judgement is yours" in page.inner_text("#verdict")
        assert "window.hacked=1" in page.inner_text("#examples")
        assert page.evaluate("window.hacked") is None

    (tmp_path / "fine.txt").write_text("# these are legitimate\n" + rows[0]["words"][0].upper())
    assert jobs(planted(tmp_path, *arguments, "--accept", "fine.txt")) == {"probe": 1, "report": 1}
    hidden = pq.read_table(tmp_path / "my audit" / "audit.parquet")["words"].to_pylist()
    assert not any(rows[0]["words"][0] in words for words in hidden)
