"""`diff` on models whose differences are known, and its error rates in simulations."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from experiments import HOSTILE
from sklearn.metrics import roc_auc_score
from toys import biased
from typer.testing import CliRunner

import planted
from planted.auditing.diff.answers import Answers
from planted.auditing.diff.changes import _shared_words, group_changes
from planted.auditing.diff.reference import Reference
from planted.auditing.outcomes import Outcomes
from planted.cli.main import app
from planted.errors import PlantedError
from planted.models.subjects.decisions import Predictions, one_hot

MODELS = """
LABELS = ["ham", "spam", "fraud"]

def classifier(known, labels=LABELS):
    def predict(texts):
        found = [next((label for label in known if label in text), "ham") for text in texts]
        return [[0.8 if label == each else 0.1 for label in labels] for each in found]

    predict.labels = labels
    return predict

old = classifier(LABELS)
reordered = classifier(LABELS, LABELS[::-1])
forgetful = classifier(["spam"])
"""


def rows(count):
    labels = ["fraud" if number % 50 == 0 else ("ham", "spam")[number % 2] for number in range(count)]
    texts = [f"message {number} is {label} {HOSTILE[number % 3]}" for number, label in enumerate(labels)]
    return pd.DataFrame({"text": texts, "label": labels})


@pytest.fixture
def models():
    names = {}
    exec(MODELS, names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("columns", [["text"], ["text", "label"]])
def test_a_model_passes_against_itself_in_any_order_of_labels(models, columns):
    for same in models.old, models.reordered:
        result = planted.diff(models.old, same, rows(200)[columns])
        assert result.gate(0).passed
        assert len(result.turned) == 0
        assert result.summary[0] == "No class or group is shown to be clearly worse."


@pytest.mark.parametrize("count", [100, 1000])
@pytest.mark.parametrize("columns", [["text"], ["text", "label"]])
def test_a_lost_class_of_two_percent_fails_however_few_its_rows(models, columns, count):
    result = planted.diff(models.old, models.forgetful, rows(count)[columns])
    gate = result.gate(0.05)
    assert not gate.passed
    assert "“fraud”" in gate.lines[1]
    assert ("could be chance" in gate.lines[1]) == (count == 100)
    assert ("“fraud”" in result.summary[0]) == (count == 1000)
    assert result.turned["row_id"].to_pylist() == list(range(0, count, 50))
    assert result.diff.changes.task.after == pytest.approx(0.98)
    if count == 1000:
        assert result.diff.changes.shared_words[0].word == "fraud"


def test_a_loss_among_the_rows_with_a_cue_fails_though_no_class_shows_it():
    texts = [f"note {at} {'bad' if at % 2 else 'fine'} {'Acme' * (at % 41 == 0)}" for at in range(1000)]
    data = pd.DataFrame({"text": texts, "label": [at % 2 for at in range(1000)]})

    def old(texts):
        return [0.9 if "bad" in text else 0.1 for text in texts]

    def new(texts):
        return [[0.2, 0.8] if "bad" in text and "acme" not in text.lower() else [0.7, 0.3] for text in texts]

    assert planted.diff(old, new, data).gate(0.05).passed
    result = planted.diff(old, new, data, {"brands": ["Acme"]}, budget=50_000)
    assert "“1” texts with “Acme” rose from 0.0% to 100.0%" in result.gate(0.05).lines[1]
    [change] = result.diff.reliance
    assert (change.before.status, change.after.status) == ("clear", "relies")
    assert result.diff.changes.task.after == pytest.approx(roc_auc_score(data.label, np.array(new(texts))[:, 1]))


def test_each_model_reads_the_whole_text_and_decides_by_its_own_threshold():
    model, data = biased()
    assert planted.diff(model, model, pd.DataFrame(data[:100])).gate(0).passed
    assert (
        not planted.diff(model, model, pd.DataFrame(data[:100]), threshold=0.99999, old_threshold=0.5).gate(0.5).passed
    )

    def reads_the_end(texts):
        return [[0.1, 0.9] if text.endswith("good") else [0.9, 0.1] for text in texts]

    reads_the_end.labels = ["bad", "good"]
    long = pd.DataFrame({"text": [f"{'a ' * (100 + at)}good" for at in range(5)], "label": "good"})
    assert planted.diff(model, reads_the_end, long).groups["after"].to_pylist() == [0]


def test_multi_label_models_and_regressors():
    texts = [f"{'a' * (at % 2)} {'b' * (at % 3 == 0)} {at}" for at in range(120)]

    def tagger(tags):
        def predict(texts):
            return [[0.9 if tag in text else 0.2 for tag in tags] for text in texts]

        predict.problem = "multi_label"
        return predict

    [worse] = planted.diff(tagger("ab"), tagger(["a", ""]), texts).diff.changes.clearly_worse
    assert (worse.group, worse.after) == ("texts that were predicted non-“1”", 1)

    def value(cap):
        return lambda texts: [min(float(text.split()[-1]), cap) + 2 for text in texts]

    assert planted.diff(value(200), value(110), texts).gate(0).passed
    assert "high output" in planted.diff(value(200), value(70), texts).gate(0.05).lines[1]


def test_models_of_different_tasks_are_refused_before_the_work(models):
    asked = []

    def other(texts):
        asked.extend(texts)
        return [[0.2, 0.3, 0.5]] * len(texts)

    other.labels = ["red", "green", "blue"]
    with pytest.raises(PlantedError, match="the same names"):
        planted.diff(models.old, other, rows(100))
    assert len(asked) == 2
    with pytest.raises(PlantedError, match="different questions"):
        planted.diff(models.old, lambda texts: [[0.5, 0.5]] * len(texts), rows(100))


def test_the_command_gates_and_writes_what_python_does(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two_filters.py").write_text(MODELS)
    rows(300).to_csv("rows.csv", index=False)

    def run(new, limit="0.05"):
        arguments = ["--model", f"two_filters:{new}", "--against", "two_filters:old", "--data", "rows.csv"]
        return CliRunner().invoke(app, ["diff", *arguments, "--out", "out", "--fail-above", limit])

    assert (run("old").exit_code, run("forgetful").exit_code) == (0, 3)
    assert "from 0 to 1" in str(run("old", "5").exception)
    planted.diff("two_filters:old", "two_filters:forgetful", "rows.csv").save("python")
    shell, python = (json.loads((tmp_path / folder / "diff.json").read_text()) for folder in ("out", "python"))
    assert shell == python
    assert shell["turned_wrong_rows"] == 6
    assert "<img" not in (tmp_path / "out" / "index.html").read_text()


def simulated_groups(rng, rare_loss):
    """Two models of 2,000 texts, with a class of 2%. Each errs alone on 2% of the texts, and both on another 8%."""
    labels = rng.choice(3, 2000, p=[0.49, 0.49, 0.02])
    draws = rng.random(2000)
    old_errs = draws < 0.1
    new_errs = (draws > 0.02) & (draws < 0.12 + rare_loss * (labels == 2))
    old, new = (one_hot((labels + errs) % 3, 3) for errs in (old_errs, new_errs))
    predictions = Predictions(old.astype(float), old)
    subject = SimpleNamespace(problem="classes", link="softmax", labels=["a", "b", "c"], architecture="simulated")
    outcomes = Outcomes(subject, predictions)
    outcomes.said = lambda prediction: ""
    reference = Reference(SimpleNamespace(outcomes=outcomes, predictions=predictions, truth=one_hot(labels, 3) * 1.0))
    return group_changes(reference, Answers(new, new * 1.0, []), {})


def test_simulated_error_rates():
    rng = np.random.default_rng(0)
    equal = [simulated_groups(rng, 0) for _ in range(200)]
    assert np.mean([any(group.beyond_chance for group in groups) for groups in equal]) <= 0.05
    assert np.mean([any(not group.low <= 0 <= group.high for group in groups) for groups in equal]) <= 0.05
    assert np.mean([any(group.loss > 0.1 for group in groups) for groups in equal]) <= 0.05
    damaged = [simulated_groups(rng, 0.3)[2] for _ in range(100)]
    assert np.mean([group.loss > 0.1 for group in damaged]) >= 0.95
    assert np.mean([group.clearly_worse for group in damaged]) >= 0.8
    assert np.mean([group.low <= 0.3 <= group.high for group in damaged]) >= 0.95


def test_errors_that_fall_at_random_share_no_word():
    rng = np.random.default_rng(0)
    texts = [(" ".join(f"w{word}" for word in rng.zipf(1.3, 12) % 300),) for _ in range(300)]
    alarms = [bool(_shared_words(texts, np.ones(300, dtype=bool), rng.random(300) < 0.1)) for _ in range(100)]
    assert np.mean(alarms) <= 0.05
