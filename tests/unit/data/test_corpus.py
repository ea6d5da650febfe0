import json
import random
import unicodedata
from collections import Counter

import pytest
from experiments import ROOT

from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.data.frames import sheet_of
from planted.data.split import complete_splits
from planted.errors import PlantedError

SHARED = ROOT.parent / "shared" / "data"


def write(path, rows):
    path.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
    return str(path)


def splits_of(**settings):
    dataset = Dataset(name="d", **settings)
    found = read_corpus(dataset)
    return found, complete_splits(found, dataset)


def test_splits_are_seeded_stratified_and_blind_to_row_order(tmp_path):
    rows = [(f"text {index}", int(index % 10 == 0)) for index in range(1000)]
    _, splits = splits_of(path=write(tmp_path / "a.jsonl", rows))
    counts = {name: Counter(row.label for row in part) for name, part in splits.items()}
    assert counts == {"train": {0: 720, 1: 80}, "validation": {0: 90, 1: 10}, "test": {0: 90, 1: 10}}
    assert len({row.texts for part in splits.values() for row in part}) == 1000
    assert splits_of(path=write(tmp_path / "b.jsonl", rows[::-1]))[1] == splits
    assert splits_of(path=str(tmp_path / "a.jsonl"), split_seed=1)[1] != splits
    assert len(splits_of(path=str(tmp_path / "a.jsonl"), max_train=100)[1]["train"]) == 100


def test_whatever_is_left_out_is_counted(tmp_path):
    odd = [("\u200b ", 0), (None, 1), ("unlabelled", None), ("Text  3", 1), ("both", 0), ("both", 1), ("HELD out", 1)]
    train = write(tmp_path / "train.jsonl", [(f"text {index}", index % 2) for index in range(20)] + odd)
    found, splits = splits_of(train=train, test=write(tmp_path / "test.jsonl", [("held out", 0), ("other", 1)]))
    assert found.dropped == {
        "no text": 2,
        "no label": 1,
        "duplicate": 1,
        "same text, different labels": 2,
        "also in a held-out split": 1,
    }
    assert {name: len(part) for name, part in splits.items()} == {"train": 18, "validation": 2, "test": 2}


@pytest.mark.parametrize(
    ("labels", "message"), [("a" * 20, "one label"), ("ab" * 10 + "c", "no row with the label 'c'")]
)
def test_labels_that_cannot_be_split_are_refused(labels, message, tmp_path):
    with pytest.raises(PlantedError, match=message):
        splits_of(path=write(tmp_path / "a.jsonl", [(f"text {index}", label) for index, label in enumerate(labels)]))


def test_the_default_corpus():
    found, splits = splits_of(builtin="rotten_tomatoes")
    assert found.summary()["labels"] == {"negative": 4265, "positive": 4265}
    assert [
        found.labels[row.label] for part in splits.values() for row in part if "simplistic , silly" in row.texts[0]
    ] == ["negative"]


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real corpora")
def test_real_sentence_pairs():
    found, splits = splits_of(**{name: str(SHARED / "snli" / f"{name}.parquet") for name in ("train", "test")})
    assert (found.text_columns, found.labels) == (["premise", "hypothesis"], ["0", "1", "2"])
    assert sum(map(len, splits.values())) + found.dropped.total() == 21_601 + 9_824


@pytest.mark.parametrize("seed", range(10))
def test_repeats_are_dropped_as_a_plain_loop_drops_them(seed):
    rng = random.Random(seed)
    spellings = ["a b", "A b", "a  b", " a b\n", "É", "é", "e\u0301", "c", "C\u00a0", "d", "ß", "ss", "\u200b", ""]
    texts = [rng.choice(spellings) + rng.choice(["", "", " 1", " 2", " 3"]) for _ in range(60)]
    labels = rng.choices(["x", "y", None], [10, 1, 4], k=60)
    copies = {}
    for text, label in zip(texts, labels, strict=True):
        clean = unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()
        if clean.strip("\u200b"):
            copies.setdefault(" ".join(clean.casefold().split()), []).append((clean, label))
    expected = []
    for group in copies.values():
        labelled = [copy for copy in group if copy[1]]
        if len({label for _, label in labelled}) < 2:
            expected.append((labelled or group)[0])
    given = sheet_of({"text": texts, "label": labels})
    corpus = read_corpus(Dataset(name="d", path="d"), need_labels=False, given=given)
    found = [(row.texts[0], None if row.label is None else corpus.labels[row.label]) for row in corpus.splits["train"]]
    assert sorted(found, key=str) == sorted(expected, key=str)
    assert len(found) + corpus.dropped.total() == 60
