"""Reading SpanEx, a data set of the span interactions that people marked (Ray Choudhury et al. 2023)."""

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
_EMPTY_SPAN = (0, 0)
_MALFORMED_ID_PREFIX = "151166_"  # the authors' own loader drops these relations


class Relation(NamedTuple):
    """An interaction that one annotator marked. A text in which it has no span has the empty span (0, 0)."""

    example_id: int
    annotator: int
    relation: str  # its type, such as "Synonym"
    level: str  # "low" or "high"
    automatic: bool  # whether the release added it by a rule
    characters: tuple[int, ...]  # the premise span's start and end, then the hypothesis span's

    @property
    def spans(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The start and end in characters of the premise's span, and of the hypothesis's."""
        premise_start, premise_end, hypothesis_start, hypothesis_end = self.characters
        return (premise_start, premise_end), (hypothesis_start, hypothesis_end)


_SCHEMA = pa.schema(
    {
        "example_id": pa.int64(),
        "annotator": pa.int64(),
        "relation": pa.string(),
        "level": pa.string(),
        "automatic": pa.bool_(),
        "characters": pa.list_(pa.int32()),
    }
)


def read_spanex(path: Path, dropped: Counter[str]) -> tuple[list[str], list[Row], pa.Table]:
    """Returns a SpanEx file's class names, its sentence pairs in a shuffled order, and a table of their relations.

    The relations that are left out are counted in `dropped`, by reason.
    """
    sentence_pairs = []
    example_labels = []
    relations = []
    with about(str(path)):
        numbered_records = list(enumerate(json_records(read_bytes(path)), start=1))
        if not numbered_records:
            raise PlantedError("it is empty. It needs a line for each sentence pair.")
        random.Random(0).shuffle(numbered_records)  # so that the first `examples` are a fair sample
        for example_id, (number, record) in enumerate(numbered_records):
            try:
                sentence_pairs.append((_text_field(record, "premise"), _text_field(record, "hypothesis")))
                example_labels.append(written(_text_field(record, "label")))
                for entry in record["relations"]:
                    relations += _parse_relations(example_id, record, entry, dropped)
            except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
                raise PlantedError(
                    f"record {number} is not in SpanEx's format ({type(error).__name__}: {error}). Mend or remove it."
                ) from error
        labels = class_names(Counter(example_labels), None)

    class_numbers = {label.casefold(): number for number, label in enumerate(labels)}
    rows = []
    for texts, label in zip(sentence_pairs, example_labels, strict=True):
        rows.append(Row(texts, class_numbers[label.casefold()]))
    table = pa.Table.from_pylist([relation._asdict() for relation in relations], _SCHEMA)
    return labels, rows, table


def relations_by_example(corpus: Artifact) -> dict[int, list[Relation]]:
    """Returns a stored corpus's relations under the number of their example. Only a SpanEx corpus has any."""
    if "relations.parquet" not in corpus.record["files"]:
        return {}
    relations: dict[int, list[Relation]] = {}
    for row in corpus.part("relations").to_pylist():
        row["characters"] = tuple(row["characters"])
        relations.setdefault(row["example_id"], []).append(Relation(**row))
    return relations


def _text_field(record: dict[str, Any], key: str) -> str:
    """Returns a field of a record, and raises a TypeError if it is no text."""
    value = record[key]
    if not isinstance(value, str):
        raise TypeError(f"'{key}' must be a text")
    return value


def _parse_relations(
    example_id: int, record: dict[str, Any], entry: dict[str, Any], dropped: Counter[str]
) -> list[Relation]:
    """Returns a relation for each annotator of one entry of a record's "relations", or none if the entry is faulty."""
    characters: list[int] = []
    for side in _SIDES:
        span = _parse_span(entry, side, len(record[side]))
        if span is None:
            dropped["offsets outside the text"] += 1
            return []
        characters += span
    has_no_span = not any(characters)
    if has_no_span or str(entry.get("id")).startswith(_MALFORMED_ID_PREFIX):
        dropped["malformed"] += 1
        return []

    relations = []
    for relation_type, annotator in zip(entry["labels"], entry["annotators"], strict=True):
        name = "Synonym" if relation_type.startswith("Synonym-SYSTEM") else relation_type
        automatic = "SYSTEM" in relation_type
        relation = Relation(example_id, int(annotator), name, entry["level"].lower(), automatic, tuple(characters))
        if relation not in relations:
            relations.append(relation)
    return relations


def _parse_span(entry: dict[str, Any], side: str, text_length: int) -> tuple[int, int] | None:
    """Returns an entry's span in the premise or the hypothesis, or None if its offsets lie outside the text."""
    start = _parse_offset(entry[f"start_{side}"])
    end = _parse_offset(entry[f"end_{side}"])
    if start < 0 or start == end:
        return _EMPTY_SPAN
    if start < end <= text_length:
        return int(start), int(end)
    return None


def _parse_offset(value: Any) -> int:
    """Returns a character offset as a whole number, and -1 for one that is null."""
    if value is None:
        return -1
    return whole(value)
