"""A corpus with human rationales, read from ERASER's layout or from a table, and split for training."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal

import numpy as np

from planted.annotations.eraser import Eraser
from planted.annotations.marked import read_marked
from planted.annotations.rationales import Instance
from planted.config.parts import Dataset
from planted.data.labels import class_names
from planted.data.rows import CHOICE_SEPARATOR, Row
from planted.data.split import MAX_HELD_OUT
from planted.data.texts import VISIBLE, loose_key
from planted.errors import PlantedError, about
from planted.store.runs import group_by

Splits = dict[str, list[Instance]]
# What a model reads: the documents alone, the documents and a query, or a question and its choices.
Layout = Literal["documents", "query", "choices"]


@dataclass(frozen=True)
class AnnotatedCorpus:
    """The train, validation and test splits of a corpus with human rationales."""

    splits: Splits
    labels: list[str]
    layout: Layout
    share: float  # of an example's words that an average rationale covers
    dropped: Counter[str]  # how many examples were left out, by reason
    numbered: bool  # whether the ids were numbers in the data

    def rows(self, split: str) -> list[Row]:
        """Returns a split as plain rows of texts and class numbers."""
        class_numbers = {label.casefold(): number for number, label in enumerate(self.labels)}
        return [Row(instance.texts, class_numbers[instance.label.casefold()]) for instance in self.splits[split]]

    def summary(self) -> dict[str, Any]:
        """Returns the facts for the stored corpus's record. `words` is the mean length of a test example."""
        test = self.splits["test"]
        total_words = sum(len(instance.marked()) for instance in test)
        return {
            "labels": self.labels,
            "layout": self.layout,
            "share": self.share,
            "dropped": self.dropped,
            "numbered": self.numbered,
            "words": total_words // len(test),
        }


def read_annotated(dataset: Dataset, fetched: Path | None) -> AnnotatedCorpus:
    """Reads, checks and splits a data set with rationales. `fetched` is its download, if it has one."""
    dropped = Counter[str]()
    with about(dataset.eraser or dataset.name):
        if dataset.eraser:
            splits, numbered = _read_eraser(dataset, fetched)
        else:
            splits = read_marked(dataset, fetched, dropped)
            numbered = False

        instances = []
        for split in splits.values():
            instances.extend(split)
        if not instances:
            raise PlantedError("it has no usable example. Check that the files have rows with a text and a label.")

        labels = class_names(Counter(instance.label for instance in instances), None)
        layout = _layout(dataset, instances, labels)
        if layout == "choices":
            labels = list(ascii_uppercase[: _choice_count(instances[0])])
        if dataset.eraser and layout == "documents":
            for name, split in splits.items():
                splits[name] = [_without_query(instance) for instance in split]

        splits = _clean_and_shuffle(splits, dataset.split_seed, dropped)
        _fill_missing_splits(splits, dataset.held_out)
        share = _mean_rationale_share(splits)
        splits["train"] = splits["train"][: dataset.max_train]
        splits["test"] = splits["test"][: dataset.max_test]
        _check_splits(splits, labels)
    return AnnotatedCorpus(splits, labels, layout, share, dropped, numbered)


def _read_eraser(dataset: Dataset, fetched: Path | None) -> tuple[Splits, bool]:
    """Returns the splits that an ERASER data set has, and whether its ids are numbers."""
    path = fetched / "archive" if fetched else Path(dataset.eraser or "").expanduser()
    source = Eraser(path)

    eraser_names = {"test": dataset.test_split or "test"}
    if dataset.train_split:
        eraser_names["train"] = dataset.train_split
    elif "train" in source.splits and eraser_names["test"] != "train":
        eraser_names["train"] = "train"
    if "val" in source.splits and "val" not in eraser_names.values():
        eraser_names["validation"] = "val"

    splits = {name: source.instances(eraser_name) for name, eraser_name in eraser_names.items()}
    numbered = source.numbered and all(instance.id.isdecimal() for instance in splits["test"])
    return splits, numbered


def _layout(dataset: Dataset, instances: list[Instance], labels: list[str]) -> Layout:
    """Returns what a model reads. A table's settings say so, and for ERASER it follows from the queries."""
    if not dataset.eraser:
        return "query" if dataset.query else "documents"
    queries = {instance.texts[1] for instance in instances}
    if len(queries) == 1:  # the query only states the task, as in Movies and e-SNLI
        return "documents"
    choice_counts = {_choice_count(instance) for instance in instances}
    choice_letters = set(ascii_uppercase[: min(choice_counts)])
    if len(choice_counts) == 1 and set(labels) <= choice_letters:
        return "choices"
    return "query"


def _choice_count(instance: Instance) -> int:
    """Returns the number of multiple-choice answers in the instance's query."""
    return len(instance.texts[1].split(CHOICE_SEPARATOR))


def _without_query(instance: Instance) -> Instance:
    """Returns an ERASER instance without its query. If it has two documents, they become a sentence pair."""
    text = instance.texts[0]
    if len(instance.documents) != 2:
        return instance._replace(texts=(text,))
    first, second = instance.documents
    texts = tuple(text.split("\n"))
    second_start = len(texts[0]) + len("\n")
    second_words = [(start - second_start, end - second_start) for start, end in second.words]
    second = second._replace(segment=1, words=second_words)
    return instance._replace(texts=texts, documents=[first, second])


def _clean_and_shuffle(splits: Splits, seed: int, dropped: Counter[str]) -> Splits:
    """Returns all three splits, shuffled and without empty or repeated texts, which are counted in `dropped`.

    The test split keeps its repeated texts, so that scores can be compared with published ones.
    """
    rng = random.Random(seed)
    seen_texts = set()
    cleaned = {}
    for name in ("test", "validation", "train"):
        kept = []
        for instance in splits.get(name, ()):
            key = loose_key(instance.texts)
            if not VISIBLE.search(instance.texts[0]):
                dropped["no text"] += 1
            elif key in seen_texts and name != "test":
                dropped["duplicate, or also in a held-out split"] += 1
            else:
                kept.append(instance)
            seen_texts.add(key)
        rng.shuffle(kept)
        cleaned[name] = kept
    return cleaned


def _fill_missing_splits(splits: Splits, held_out_share: float) -> None:
    """Fills an empty test split with the validation split, and cuts what is then still empty from the train split."""
    if not splits["test"]:
        splits["test"] = splits["validation"]
        splits["validation"] = []
    wanted_size = min(held_out_share * len(splits["train"]), MAX_HELD_OUT)
    size = max(round(wanted_size), 1)
    for name in ("test", "validation"):
        if not splits[name]:
            splits[name], splits["train"] = _cut_by_document(splits["train"], size)


def _cut_by_document(instances: list[Instance], size: int) -> tuple[list[Instance], list[Instance]]:
    """Returns about `size` of the first instances, and the rest. Those that read the same documents stay together.

    Several questions on one passage would otherwise let a model that has learnt the passage look good.
    """
    groups = list(group_by(instances, lambda instance: instance.texts[0]).values())
    if len(groups) == 1:
        raise PlantedError(
            "the training examples all read one document, so none can be held out. Add documents, or give a validation "
            "and a test split."
        )
    cut: list[Instance] = []
    while len(cut) < size and len(groups) > 1:
        cut += groups.pop(0)
    held_out_ids = {instance.id for instance in cut}
    return cut, [instance for instance in instances if instance.id not in held_out_ids]


def _mean_rationale_share(splits: Splits) -> float:
    """Returns the mean share of an example's words that are marked, in the first split that has any rationale."""
    for name in ("train", "validation", "test"):
        shares = [instance.marked().mean() for instance in splits[name]]
        if any(shares):
            return float(np.mean(shares))
    return 0.0


def _check_splits(splits: Splits, labels: list[str]) -> None:
    """Refuses a corpus with no rationale in its test split, with one label, or whose train split lacks a label."""
    if not any(instance.has_rationale() for instance in splits["test"]):
        raise PlantedError("no test example has a rationale. Check the evidence's offsets, or 'rationale'.")
    train_labels = {instance.label.casefold() for instance in splits["train"]}
    train_lacks_a_label = 0 < len(train_labels) < len(labels)  # a fine-tuned model needs no train split
    if len(labels) < 2 or train_lacks_a_label:
        raise PlantedError(f"training needs two or more labels, and each of {', '.join(labels)}. Add examples.")
