"""Multi-label and regression tables, label matching, sentences and erasing."""

import random

import pandas as pd
import pytest
from experiments import shared

from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.data.labels import below_chance, matched
from planted.data.split import complete_splits
from planted.data.words import without
from planted.errors import PlantedError


def read(path):
    return read_corpus(Dataset(name="d", path=str(path)))


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    ("cells", "labels", "values"),
    [
        ([["joy", "fear"], [], ["fear"]], ["fear", "joy"], [(1, 1), (0, 0), (1, 0)]),
        ([[10, 2], [2], [2]], ["2", "10"], [(1, 1), (1, 0), (1, 0)]),
        ([[0, 1], [1, 1], [0, 0]], ["0", "1"], [(0, 1), (1, 1), (0, 0)]),
        ([at / 8 for at in range(30)], ["label"], [(at / 8,) for at in range(30)]),
    ],
)
def test_lists_and_quantities_are_read_and_no_study_takes_them(cells, labels, values, kind, tmp_path):
    frame = pd.DataFrame({"text": [f"text {at}" for at in range(len(cells))], "label": cells})
    write = {"csv": frame.to_csv, "parquet": frame.to_parquet}.get(kind)
    write(tmp_path / kind, index=False) if write else frame.to_json(tmp_path / kind, orient="records", lines=True)
    corpus = read(tmp_path / kind)
    assert (corpus.labels, [row.values for row in corpus.splits["train"]]) == (labels, values)
    with pytest.raises(PlantedError, match="a study needs one class"):
        complete_splits(corpus, Dataset(name="d", path="d"))


def test_goemotions_and_stsb():
    emotions, pairs = (read(shared(f"{name}/validation.parquet")).summary() for name in ("goemotions", "stsb"))
    assert (emotions["problem"], len(emotions["labels"])) == ("multi_label", 28)
    assert (pairs["problem"], pairs["text"], pairs["label"]) == ("regression", ["sentence1", "sentence2"], "score")


def test_labels_match_by_name_before_number():
    assert matched(["0", "1"], ["1", "0"], {}) == ([1, 0], "name")
    assert matched(["0", "1"], ["POS", "NEG"], {}) == ([0, 1], "number")
    assert matched(["0", "1"], ["POS", "NEG"], {"0": "neg", "1": "pos"}) == ([1, 0], "name")
    assert matched(["a", "b"], ["POS", "NEG"], {}) == (None, "")
    for given, message in ({"0": "NEG"}, "for each of them"), ({"0": "NGE"}, "model has no label"):
        with pytest.raises(PlantedError, match=message):
            matched(["0", "1"], ["POS", "NEG"], given)


def test_a_useless_model_is_rarely_called_swapped_and_a_swapped_one_is():
    rng = random.Random(0)
    draws = [[rng.choices([0, 1], [share, 1 - share], k=100) for share in (0.5, 0.8)] for _ in range(1000)]
    assert sum(below_chance(*each) for each in draws) < 10
    assert all(below_chance(labels, [label ^ (rng.random() < 0.85) for label in labels]) for labels, _ in draws[:50])


def test_erasing():
    cases = {(0,): "b-c\td", (1,): "a -c\td", (2,): "a b c\td", (4,): "a b-c\t", (0, 1, 2, 3, 4): "\t"}
    spans = [(0, 1), (2, 3), (3, 4), (4, 5), (6, 7)]
    assert {gone: without("a b-c\td", [spans[at] for at in gone]) for gone in cases} == cases


@pytest.mark.parametrize("cell", ["[0.25, 0.75]", f"[0.{'3' * 40}, 0.{'6' * 40}, 1e-05]"])
def test_soft_labels_are_refused(cell, tmp_path):
    pd.DataFrame({"text": ["a text"], "label": [cell]}).to_csv(tmp_path / "d.csv", index=False)
    with pytest.raises(PlantedError, match="hold fractions"):
        read(tmp_path / "d.csv")
