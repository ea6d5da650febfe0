"""Seeded, stratified splits."""

import random
from collections import Counter, defaultdict

from planted.config.parts import Dataset
from planted.data.corpus import Corpus
from planted.data.rows import Row
from planted.errors import PlantedError

MAX_HELD_OUT = 10_000
MIN_TEXTS = 20
MAX_COUNTED = 50_000


def complete_splits(corpus: Corpus, dataset: Dataset) -> dict[str, list[Row]]:
    """Train, validation and test rows. Cuts from the training rows whatever the corpus does not bring."""
    if corpus.problem != "classes":
        held = "lists of labels" if corpus.problem == "multi_label" else "numbers to predict"
        raise PlantedError(
            f"The column '{corpus.label_column}' of '{dataset.name}' holds {held}, and a study needs one class for "
            "each text. Name a column of classes as 'label'. `explain` and `audit` take the table as it is."
        )
    if len(corpus.labels) < 2:
        raise PlantedError(f"Data set '{dataset.name}' has the one label '{corpus.labels[0]}'. It needs two or more.")
    rng = random.Random(dataset.split_seed)
    splits = {name: rows for name, rows in corpus.splits.items() if rows}
    splits.setdefault("train", [])
    if "test" not in splits and "validation" in splits:
        splits["test"] = splits.pop("validation")
        corpus.notes.append("the validation split serves as the test set, which is missing or has no labels")
    held_out = min(dataset.held_out * len(splits["train"]), MAX_HELD_OUT)
    for name in ("test", "validation"):
        if name not in splits:
            splits[name], splits["train"] = _cut(splits["train"], held_out, rng)
    if dataset.max_train and dataset.max_train < len(splits["train"]):
        splits["train"], rest = _cut(splits["train"], dataset.max_train, rng)
        corpus.notes.append(f"'max_train' leaves {len(rest):,} training rows unused")

    for name, rows in splits.items():
        counts = Counter(row.label for row in rows)
        if missing := [repr(label) for index, label in enumerate(corpus.labels) if not counts[index]]:
            raise PlantedError(
                f"The {name} split of '{dataset.name}' has no row with the label {', '.join(missing[:10])}. Each label "
                "needs a row in all three splits. Correct a misspelt label, or add or remove rows."
            )
        rng.shuffle(rows)
    return splits


def _cut(rows: list[Row], size: float, rng: random.Random) -> tuple[list[Row], list[Row]]:
    """About `size` rows with the same label shares, and the rest. The order of the rows plays no part."""
    by_label: defaultdict[int, list[Row]] = defaultdict(list)
    for row in sorted(rows):
        by_label[row.label or 0].append(row)
    cut, rest = [], []
    for group in by_label.values():
        rng.shuffle(group)
        count = max(round(size * len(group) / len(rows)), 1)
        cut += group[:count]
        rest += group[count:]
    return cut, rest


def search_and_test(corpus: Corpus, dataset: Dataset, most: int) -> dict[str, list[Row]]:
    """For an audit: one half in which to search for cues, one on which to test them, and a rest to count."""
    rows = sorted((row for each in corpus.splits.values() for row in each), key=lambda row: row.texts)
    if len(rows) < MIN_TEXTS:
        raise PlantedError(f"The data has {len(rows)} different texts. An audit needs at least {MIN_TEXTS}.")
    random.Random(dataset.split_seed).shuffle(rows)
    size = min(len(rows) // 2, most)
    return {"search": rows[:size], "test": rows[-size:], "rest": rows[size:-size][:MAX_COUNTED]}


def train_validation_test(corpus: Corpus, dataset: Dataset) -> dict[str, list[Row]]:
    """For a repair or a comparison: rows to train on, to choose on, and to test on. Labels are optional."""
    rows, test = (sorted(corpus.splits.get(name, ()), key=lambda row: row.texts) for name in ("train", "test"))
    if len(rows) < 2 * MIN_TEXTS or (dataset.test and len(test) < MIN_TEXTS):
        raise PlantedError(f"This needs {2 * MIN_TEXTS} different texts, and {MIN_TEXTS} in a test file. Give more.")
    for each in rows, test:
        random.Random(dataset.split_seed).shuffle(each)
    held, proved = min(len(rows) // 6, 1000), 0 if test else min(len(rows) // 3, 2000)
    return {
        "train": rows[held + proved :][:20_000],
        "validation": rows[:held],
        "test": test[:4000] or rows[held : held + proved],
    }
