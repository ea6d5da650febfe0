"""SpanEx's human interactions (Ray Choudhury et al. 2023)."""

import random
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from planted.data.decoding import read_bytes
from planted.data.labels import class_names, whole, written
from planted.data.records import json_records
from planted.data.rows import Row
from planted.errors import PlantedError, about
from planted.store.files import Artifact

_SIDES = ("premise", "hypothesis")


class Relation(NamedTuple):
    """One annotator's interaction. A side without a span has the empty one."""

    example_id: int
    annotator: int
    relation: str
    level: str
    automatic: bool
    characters: tuple[int, ...]  # the premise span's start and end, then the hypothesis span's


_SCHEMA = pa.schema(
    {"example_id": pa.int64(), "annotator": pa.int64(), "relation": pa.string(), "level": pa.string()}
    | {"automatic": pa.bool_(), "characters": pa.list_(pa.int32())}
)


def read_spanex(path: Path, dropped: Counter[str]) -> tuple[list[str], list[Row], pa.Table]:
    """The labels, the sentence pairs, and a table of their relations."""
    examples, relations = [], []
    with about(str(path)):
        records = list(enumerate(json_records(read_bytes(path)), start=1))
        if not records:
            raise PlantedError("it is empty. It needs a line for each sentence pair.")
        random.Random(0).shuffle(records)  # so that the first `examples` are a fair sample
        for index, (number, record) in enumerate(records):
            try:
                examples.append((tuple(record[side] + "" for side in _SIDES), written(record["label"] + "")))
                relations += [each for given in record["relations"] for each in _read(index, record, given, dropped)]
            except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
                raise PlantedError(
                    f"record {number} is not in SpanEx's format ({type(error).__name__}: {error}). Mend or remove it."
                ) from error
        labels = class_names(Counter(label for _, label in examples), None)
    numbers = {label.casefold(): number for number, label in enumerate(labels)}
    rows = [Row(texts, numbers[label.casefold()]) for texts, label in examples]
    return labels, rows, pa.Table.from_pylist([relation._asdict() for relation in relations], _SCHEMA)


def _read(index: int, record: dict[str, Any], given: dict[str, Any], dropped: Counter[str]) -> list[Relation]:
    characters: list[int] = []
    for side in _SIDES:
        start, end = (-1 if (at := given[f"{edge}_{side}"]) is None else whole(at) for edge in ("start", "end"))
        absent = start < 0 or start == end
        if not absent and not start < end <= len(record[side]):
            dropped["offsets outside the text"] += 1
            return []
        characters += (0, 0) if absent else (int(start), int(end))
    if str(given.get("id")).startswith("151166_") or not any(characters):  # the authors' loader drops the former
        dropped["malformed"] += 1
        return []
    found = []
    for kind, annotator in zip(given["labels"], given["annotators"], strict=True):
        name = "Synonym" if kind.startswith("Synonym-SYSTEM") else kind
        found.append(Relation(index, int(annotator), name, given["level"].lower(), "SYSTEM" in kind, tuple(characters)))
    return list(dict.fromkeys(found))


def relations_of(corpus: Artifact) -> dict[int, list[Relation]]:
    """By example. A corpus that is not SpanEx has none."""
    found: dict[int, list[Relation]] = {}
    for row in corpus.part("relations").to_pylist() if "relations.parquet" in corpus.record["files"] else ():
        found.setdefault(row["example_id"], []).append(Relation(**row | {"characters": tuple(row["characters"])}))
    return found
