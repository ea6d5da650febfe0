"""Seeded splits of a corpus, for studies, repairs and comparisons."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable

from planted.config.parts import Dataset
from planted.data.corpus import Corpus
from planted.data.rows import Row
from planted.errors import PlantedError

MAX_HELD_OUT = 10_000  # rows that a study takes from the training rows, for each of its other two splits
MIN_TEXTS = 20
_MAX_LISTED_LABELS = 10

# A repair or a comparison validates on a sixth of the rows and, without a test file, tests on a third.
_VALIDATION_DIVISOR = 6
_TEST_DIVISOR = 3
_MAX_TRAIN = 20_000
_MAX_VALIDATION = 1000
_MAX_TEST = 2000
_MAX_TEST_FROM_FILE = 4000


def complete_splits(corpus: Corpus, dataset: Dataset) -> dict[str, list[Row]]:
    """Returns a study's shuffled `train`, `validation` and `test` rows, each with every label.

    A split that the corpus does not bring is taken from the training rows, with their shares of the labels. What the
    user should know of this is added to the corpus's notes.
    """
    _require_classes(corpus, dataset)
    rng = random.Random(dataset.split_seed)
    splits = {name: rows for name, rows in corpus.splits.items() if rows}
    splits.setdefault("train", [])
    if "test" not in splits and "validation" in splits:
        splits["test"] = splits.pop("validation")
        corpus.notes.append("the validation split serves as the test set, which is missing or has no labels")

    held_out_size = min(dataset.held_out * len(splits["train"]), MAX_HELD_OUT)
    for name in ("test", "validation"):
        if name not in splits:
            splits[name], splits["train"] = _stratified_sample(splits["train"], held_out_size, rng)
    if dataset.max_train and dataset.max_train < len(splits["train"]):
        splits["train"], unused = _stratified_sample(splits["train"], dataset.max_train, rng)
        corpus.notes.append(f"'max_train' leaves {len(unused):,} training rows unused")

    for name, rows in splits.items():
        _require_every_label(rows, corpus.labels, f"The {name} split of '{dataset.name}'")
        rng.shuffle(rows)
    return splits


def _require_classes(corpus: Corpus, dataset: Dataset) -> None:
    """Refuses a corpus unless each text has one class, out of two or more."""
    if corpus.problem != "classes":
        content = "lists of labels" if corpus.problem == "multi_label" else "numbers to predict"
        raise PlantedError(
            f"The column '{corpus.label_column}' of '{dataset.name}' holds {content}, and a study needs one class for "
            "each text. Name a column of classes as 'label'. `explain` and `audit` take the table as it is."
        )
    if len(corpus.labels) < 2:
        raise PlantedError(f"Data set '{dataset.name}' has the one label '{corpus.labels[0]}'. It needs two or more.")


def _require_every_label(rows: list[Row], labels: list[str], split_name: str) -> None:
    """Refuses a split in which some label has no row."""
    counts = Counter(row.label for row in rows)
    missing = [repr(label) for index, label in enumerate(labels) if not counts[index]]
    if missing:
        raise PlantedError(
            f"{split_name} has no row with the label {', '.join(missing[:_MAX_LISTED_LABELS])}. Each label "
            "needs a row in all three splits. Correct a misspelt label, or add or remove rows."
        )


def _stratified_sample(rows: list[Row], size: float, rng: random.Random) -> tuple[list[Row], list[Row]]:
    """Returns about `size` random rows with the same shares of the labels, and the remaining rows.

    The sample has at least one row of each label. The order of `rows` plays no part.
    """
    rows_by_label: defaultdict[int, list[Row]] = defaultdict(list)
    for row in sorted(rows):
        rows_by_label[row.label or 0].append(row)
    sample = []
    remaining = []
    for label_rows in rows_by_label.values():
        rng.shuffle(label_rows)
        count = max(round(size * len(label_rows) / len(rows)), 1)
        sample += label_rows[:count]
        remaining += label_rows[count:]
    return sample, remaining


def train_validation_test(corpus: Corpus, dataset: Dataset) -> dict[str, list[Row]]:
    """Returns the `train`, `validation` and `test` rows of a repair or a comparison. Labels are optional."""
    rows = _shuffled(corpus.splits.get("train", ()), dataset.split_seed)
    given_test = _shuffled(corpus.splits.get("test", ()), dataset.split_seed)
    if len(rows) < 2 * MIN_TEXTS or (dataset.test and len(given_test) < MIN_TEXTS):
        raise PlantedError(f"This needs {2 * MIN_TEXTS} different texts, and {MIN_TEXTS} in a test file. Give more.")

    validation_size = min(len(rows) // _VALIDATION_DIVISOR, _MAX_VALIDATION)
    validation = rows[:validation_size]
    remaining = rows[validation_size:]
    if given_test:
        test = given_test[:_MAX_TEST_FROM_FILE]
    else:
        test_size = min(len(rows) // _TEST_DIVISOR, _MAX_TEST)
        test = remaining[:test_size]
        remaining = remaining[test_size:]
    return {"train": remaining[:_MAX_TRAIN], "validation": validation, "test": test}


def _shuffled(rows: Iterable[Row], seed: int) -> list[Row]:
    """Returns the rows in a random order that depends on the seed and their texts, and not on their given order."""
    ordered = sorted(rows, key=lambda row: row.texts)
    random.Random(seed).shuffle(ordered)
    return ordered
