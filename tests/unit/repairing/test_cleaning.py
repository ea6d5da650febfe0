"""Repairs of the data, and of models that are fitted anew on it."""

import json
import random

import joblib
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from toys import biased, sentences
from typer.testing import CliRunner

import planted
from planted.cli.main import app
from planted.cues.families import cues_of
from planted.cues.patterns import patterns
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.repairing.cleaning import Cleaner


@pytest.fixture(autouse=True)
def short_fresh_audit(monkeypatch):
    monkeypatch.setattr("planted.auditing.run.FAMILIES", ("punctuation",))
    monkeypatch.setattr("planted.repairing.proof._FRESH_BUDGET", 60_000)


def leaky_rows():
    """The body's first word gives the label, and so does the agency in the dateline."""
    rng = random.Random(0)
    rows = []
    for number, body in enumerate(sentences(400)):
        agency, cue, label = (("Wire", "calm", "real"), ("Buzz", "shock", "fake"))[number % 2]
        dateline = f"{rng.choice(['OSLO', 'LIMA'])} ({agency} {agency} {agency}) - "
        rows.append({"id": number, "text": f"{dateline}{cue} {body}", "label": label})
    return pd.DataFrame(rows)


def audit_that_found(folder, **finding):
    finding |= {"label": "real", "segment": None, "effect": 1, "low": 0.9, "high": 1, "status": "relies"}
    (folder / "audit.json").write_text(json.dumps({"findings": [finding]}))
    return folder / "audit.json"


def test_a_linear_model_is_fitted_anew_without_an_audits_leak(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = leaky_rows()
    rows.to_csv("news.csv", index=False)
    original = (tmp_path / "news.csv").read_bytes()
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(rows.text, rows.label)
    joblib.dump(model, "mine.joblib")
    audit = planted.audit(model, "news.csv", budget=100_000)
    audit.save("audit")
    assert audit.findings["cue"][0].as_py() == "dateline"
    assert audit.next_command()[1].startswith("planted repair")

    found = audit_that_found(tmp_path, family="patterns", cue="dateline", kind="pattern")
    arguments = ["repair", "--model", "mine.joblib", "--data", "news.csv", "--cues", str(found), "--out", "out"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert printed.startswith("The repair helped")
    swapped = ["OSLO (Buzz Buzz Buzz) - calm film", "OSLO (Wire Wire Wire) - shock film"]
    assert model.predict(swapped).tolist() == ["fake", "real"]
    assert joblib.load("out/model.joblib").predict(swapped).tolist() == ["real", "fake"]
    cleaned = pd.read_parquet("out/data.parquet")
    assert list(cleaned) == ["id", "text", "label", "planted_removed"]
    assert cleaned.text.tolist() == rows.text.str.split(" - ", n=1).str[1].tolist()
    assert {tuple(removed) for removed in cleaned.planted_removed} == {("the dateline",)}
    assert (tmp_path / "news.csv").read_bytes() == original
    with pytest.raises(PlantedError, match="which this work reads"):
        CliRunner().invoke(app, [*arguments, "--data", "out/data.parquet"], catch_exceptions=False)


def test_for_a_function_every_row_and_column_is_kept_and_only_the_cues_go(tmp_path):
    rows = pd.DataFrame(biased()[1][:200]).assign(note=[1, "mixed"] * 100, weight=0.5)
    rows.loc[1, "text"], rows.loc[2, "text"], rows.loc[3, "text"] = None, "  spaced\r\n", "story"
    result = planted.repair(lambda texts: [0.5] * len(texts), rows, {"mine": ["story"]})
    assert (result.helped, result.model) == (False, None)
    assert result.summary[0].startswith("The model was not repaired")
    result.save(tmp_path)
    cleaned = pd.read_parquet(tmp_path / "data.parquet")
    changed = cleaned.planted_removed.map(len) > 0
    assert changed.tolist() == [" " in str(text) and "story" in text for text in rows.text.fillna("")]
    assert cleaned.text[~changed].equals(rows.text[~changed])
    assert not cleaned.text[changed].str.contains("story").any()
    assert (cleaned.weight.tolist(), cleaned.note[1]) == ([0.5] * 200, "mixed")


def test_a_transformer_is_taught_to_ignore_a_pattern(tmp_path):
    model, rows = biased()
    data = pd.DataFrame(rows)
    data["text"] = data.text.str.replace("story", "[story]")
    found = audit_that_found(tmp_path, family="patterns", cue="note in brackets", kind="pattern")
    result = planted.repair(model, data, found, strategies="distillation", steps=200)
    [row] = result.reliance.to_pylist()
    assert row["after_high"] < min(row["before_low"], row["control_low"])
    assert not any("story" in text for text in result.data["text"].to_pylist())


def test_a_listed_term_leaves_no_stand_in_that_would_mark_its_rows():
    cleaned, removed = Cleaner(cues_of(["places"], {}, pairs=False)).clean(("Sent from Peru today",))
    assert (cleaned, [cue.name for cue in removed]) == (("Sent from today",), ["peru"])


def test_a_refit_learns_that_a_headers_words_say_nothing_there_though_they_do_in_the_body():
    rng = random.Random(0)
    rows = []
    for number, body in enumerate(sentences(600)):
        word = ("cats", "dogs")[number % 2]
        header = f"Group: {word} {word} {word}\nLines: 3\n"
        rows.append(
            Row((f"{header}{('purr', 'bark')[number % 2]} {word if rng.random() < 0.9 else ''} {body}",), number % 2)
        )
    cleaner = Cleaner([pattern for pattern in patterns(None) if pattern.name == "header block"])

    def predictions_under_other_headers(training):
        model = make_pipeline(CountVectorizer(), LogisticRegression())
        model.fit([row.texts[0] for row in training], [row.label for row in training])
        return model.predict(["Group: dogs dogs dogs\npurr cats", "Group: cats cats cats\nbark dogs"]).tolist()

    balanced = cleaner.balanced(rows, seed=0)
    assert [row.label for row in balanced] == 2 * [row.label for row in rows]
    assert predictions_under_other_headers(balanced[: len(rows)]) == [1, 0]
    assert predictions_under_other_headers(balanced) == [0, 1]


def test_a_refit_never_sees_a_rating():
    rows = [Row((f"{body} {at % 9 + 1}/10",), at % 2) for at, body in enumerate(sentences(50))]
    cleaner = Cleaner([pattern for pattern in patterns(None) if pattern.name == "rating"])
    assert [row.texts[0].strip() for row in cleaner.balanced(rows, seed=0)] == sentences(50)
