"""A corpus with human rationales, from ERASER's layout or a table."""

import random
from collections import Counter
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from planted.annotations.eraser import Eraser
from planted.annotations.marked import read_marked
from planted.annotations.rationales import Instance
from planted.config.parts import Dataset
from planted.data.corpus import VISIBLE, text_key
from planted.data.labels import class_names
from planted.data.rows import CHOICE_SEPARATOR, Row
from planted.data.split import MAX_HELD_OUT
from planted.errors import PlantedError, about

Splits = dict[str, list[Instance]]


class Annotated(NamedTuple):
    splits: Splits
    labels: list[str]
    layout: str
    share: float  # of the words, in an average rationale
    dropped: Counter[str]
    numbered: bool  # the ids were numbers

    def rows(self, split: str) -> list[Row]:
        numbers = {label.casefold(): number for number, label in enumerate(self.labels)}
        return [Row(instance.texts, numbers[instance.label.casefold()]) for instance in self.splits[split]]

    def summary(self) -> dict[str, Any]:
        words = sum(len(each.marked()) for each in self.splits["test"]) // len(self.splits["test"])
        return {key: value for key, value in self._asdict().items() if key != "splits"} | {"words": words}


def read_annotated(dataset: Dataset, fetched: Path | None) -> Annotated:
    dropped = Counter[str]()
    with about(dataset.eraser or dataset.name):
        splits, numbered = (
            _read_eraser(dataset, fetched) if dataset.eraser else (read_marked(dataset, fetched, dropped), False)
        )
        everything = [instance for instances in splits.values() for instance in instances]
        if not everything:
            raise PlantedError("it has no usable example. Check that the files have rows with a text and a label.")
        labels = class_names(Counter(instance.label for instance in everything), None)
        layout = _layout(dataset, everything, labels)
        labels = list(ascii_uppercase[: _choices(everything[0])]) if layout == "choices" else labels
        if dataset.eraser and layout == "documents":
            splits = {name: list(map(_without_query, instances)) for name, instances in splits.items()}
        splits = _complete(splits, dataset, dropped)
        share, splits["train"] = _mean_share(splits), splits["train"][: dataset.max_train]
        if not any(instance.marked().any() for instance in splits["test"]):
            raise PlantedError("no test example has a rationale. Check the evidence's offsets, or 'rationale'.")
        trained = {instance.label.casefold() for instance in splits["train"]}
        if len(labels) < 2 or (trained and len(trained) < len(labels)):
            raise PlantedError(f"training needs two or more labels, and each of {', '.join(labels)}. Add examples.")
    return Annotated(splits, labels, layout, share, dropped, numbered)


def _read_eraser(dataset: Dataset, fetched: Path | None) -> tuple[Splits, bool]:
    source = Eraser(fetched / "archive" if fetched else Path(dataset.eraser or "").expanduser())
    names = {"test": dataset.test_split or "test"}
    if dataset.train_split or "train" in set(source.splits) - set(names.values()):
        names["train"] = dataset.train_split or "train"
    if "val" in set(source.splits) - set(names.values()):
        names["validation"] = "val"
    splits = {ours: source.instances(theirs) for ours, theirs in names.items()}
    return splits, source.numbered and all(each.id.isdecimal() for each in splits["test"])


def _mean_share(splits: Splits) -> float:
    """Of the words in an example's rationale: in the first of train, validation and test that has any."""
    shares = ([each.marked().mean() for each in splits[name]] for name in ("train", "validation", "test"))
    return next((float(np.mean(split)) for split in shares if any(split)), 0.0)


def _layout(dataset: Dataset, instances: list[Instance], labels: list[str]) -> str:
    if not dataset.eraser:
        return "query" if dataset.query else "documents"
    if len({instance.texts[1] for instance in instances}) == 1:  # it only states the task, as in Movies and e-SNLI
        return "documents"
    counts = set(map(_choices, instances))
    return "choices" if len(counts) == 1 and set(labels) <= set(ascii_uppercase[: min(counts)]) else "query"


def _choices(instance: Instance) -> int:
    return len(instance.texts[1].split(CHOICE_SEPARATOR))


def _without_query(instance: Instance) -> Instance:
    """Two documents then become a sentence pair."""
    text = instance.texts[0]
    if len(instance.documents) != 2:
        return instance._replace(texts=(text,))
    first, second = instance.documents
    texts = tuple(text.split("\n"))
    words = [(start - len(texts[0]) - 1, end - len(texts[0]) - 1) for start, end in second.words]
    return instance._replace(texts=texts, documents=[first, second._replace(segment=1, words=words)])


def _complete(given: Splits, dataset: Dataset, dropped: Counter[str]) -> Splits:
    """Shuffled splits. A given test split stays whole, so that scores can be compared with published ones."""
    rng, seen = random.Random(dataset.split_seed), set()
    splits: Splits = {"test": [], "validation": [], "train": []}
    for name, kept in splits.items():
        for instance in given.get(name, ()):
            key = text_key(instance.texts)
            if not VISIBLE.search(instance.texts[0]):
                dropped["no text"] += 1
            elif key in seen and name != "test":
                dropped["duplicate, or also in a held-out split"] += 1
            else:
                kept.append(instance)
            seen.add(key)
        rng.shuffle(kept)
    if not splits["test"]:
        splits["test"], splits["validation"] = splits["validation"], []
    held_out = max(round(min(dataset.held_out * len(splits["train"]), MAX_HELD_OUT)), 1)
    for name in "test", "validation":
        if not splits[name]:
            splits[name], splits["train"] = splits["train"][:held_out], splits["train"][held_out:]
    return splits
