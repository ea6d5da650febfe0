"""What is said of many texts at once, and of their labels."""

import pandas as pd
import pytest
from experiments import HOSTILE
from typer.testing import CliRunner

import planted
from planted.cli.main import app
from planted.errors import PlantedError

MODEL = """
def predict(texts):
    return [[0.1, 0.9] if "prize" in text.lower() or "lunch" in text else [0.9, 0.1] for text in texts]

predict.labels = ["ham", "spam"]
"""
ROWS = pd.DataFrame(
    {
        "text": ["the Prize is here", "the prize", f"a prize {HOSTILE[1]}", "the lunch", "our lunch today", "the end"],
        "label": ["spam", "spam", "spam", "ham", "ham", None],
    }
)


@pytest.fixture
def model():
    names = {}
    exec(MODEL, names)
    return names["predict"]


def test_errors_come_first_and_their_words_are_named(model):
    table = planted.explain(model, ROWS)
    assert table["label"].to_pylist() == [1, 1, 1, 0, 0, None]
    for given in table, table.to_pandas():
        view = planted.show(given)
        assert [text.number for text in view.texts] == [3, 4, 0, 1, 2, 5]
        assert view.errors == "The model is wrong on 2 of 5 labelled text(s). Those come first."
        assert view.texts[0].heading.endswith("Wrong: the label is ham.")
        drivers = {group.title: [driver[:3] for driver in group.drivers] for group in view.summary.groups}
        assert drivers == {
            "Words that drive the wrong predictions": [("lunch", 2, 2)],
            "Words that drive spam": [("prize", 3, 3), ("lunch", 2, 2)],
        }
    assert "<img" not in view._repr_html_()
    assert planted.show(table[:2]).summary is None


def test_labels_count_only_if_they_are_the_models(model, caplog):
    other_names = ROWS.replace({"spam": "junk", "ham": "fine"})
    assert planted.explain(model, other_names)["label"].null_count == len(ROWS)
    assert "--labels" in caplog.text
    renamed = planted.explain(model, other_names, labels={"junk": "spam", "fine": "ham"})
    assert renamed["label_name"].to_pylist()[2:] == ["spam", "ham", "ham", None]
    with pytest.raises(PlantedError, match="no label 'eggs'"):
        planted.explain(model, other_names, labels={"junk": "eggs", "fine": "ham"})
    with pytest.raises(PlantedError, match="no column 'gold'"):
        planted.explain(model, ROWS, label="gold")


def test_labels_that_look_swapped_call_no_prediction_wrong(model):
    swapped = pd.DataFrame({"text": ["a prize", "the end"] * 10, "label": [0, 1] * 10})
    assert planted.show(planted.explain(model, swapped)).errors is None


def test_the_terminal_ends_with_the_summary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spam_filter.py").write_text(MODEL)
    ROWS.to_csv("rows.csv", index=False)
    arguments = ["explain", "--model", "spam_filter:predict", "--data", "rows.csv"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert "Deleting this word changes the prediction to ham (0.900): “lunch”." in printed
    assert printed.index("Text 3.") < printed.index("Text 0.") < printed.index("Words that drive the wrong")
