"""Examples with human rationales, whatever they were read from, and their form in Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from planted.data.rows import Texts
from planted.store.files import PARQUET_OPTIONS, Artifact

Range = tuple[int, int]  # a start and an end, which is exclusive

_SEGMENT_STRIDE = 2**32  # more characters than any text has
_INSTANCES_PER_BLOCK = 500  # that are converted and written together

_RANGES = pa.list_(pa.list_(pa.int32()))
_DOCUMENT = pa.struct(
    {
        "docid": pa.string(),
        "segment": pa.int8(),
        "words": _RANGES,
        "sentences": pa.list_(pa.int32()),
        "evidence": _RANGES,
        "evidence_sentences": _RANGES,
    }
)
_SCHEMA = pa.schema(
    {"id": pa.string(), "texts": pa.list_(pa.string()), "label": pa.string(), "documents": pa.list_(_DOCUMENT)}
)


class Document(NamedTuple):
    """A stretch of an example's text, with its words and the evidence that people marked in it."""

    docid: str
    segment: int  # which of the example's texts holds the document
    words: Sequence[Range]  # the characters of each word, in that text
    sentences: Sequence[int]  # the number of words in each sentence
    evidence: Sequence[Range]  # ranges of words
    evidence_sentences: Sequence[Range]  # ranges of sentences, or none if the data does not give them


class Instance(NamedTuple):
    """A labelled example with its human rationale. Its words are numbered through all of its documents."""

    id: str
    texts: Texts
    label: str
    documents: Sequence[Document]

    def marked(self) -> np.ndarray:
        """Returns, for each word, whether it is in the rationale."""
        masks = [covered(document.evidence, len(document.words)) for document in self.documents]
        return np.concatenate(masks)

    def has_rationale(self) -> bool:
        """Returns whether any word is marked."""
        return bool(self.marked().any())

    def words_of(self, segments: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Returns the number of the word in which each token starts, or of the next word if it starts between two.

        `segments` says which text each token is in, and `offsets` has its first and last character there.
        """
        # The texts are laid far apart on one axis, so that one sorted search covers them all.
        word_ends = []
        for document in self.documents:
            for _, end in document.words:
                word_ends.append(document.segment * _SEGMENT_STRIDE + end)
        token_starts = segments.astype(np.int64) * _SEGMENT_STRIDE + offsets[:, 0]
        word_numbers = np.searchsorted(np.array(word_ends), token_starts, side="right")
        return word_numbers.clip(0, len(word_ends) - 1)


def covered(ranges: Sequence[Sequence[int]], size: int) -> np.ndarray:
    """Returns a mask of `size` entries that is true inside the ranges. What lies outside the mask is ignored."""
    mask = np.zeros(size, dtype=bool)
    for start, end in ranges:
        mask[max(start, 0) : max(end, 0)] = True
    return mask


def runs_of(mask: np.ndarray) -> list[Range]:
    """Returns the range of each unbroken stretch of true entries."""
    padded = np.concatenate([[0], mask.astype(int), [0]])
    steps = np.diff(padded)
    starts = np.flatnonzero(steps > 0).tolist()
    ends = np.flatnonzero(steps < 0).tolist()
    return list(zip(starts, ends, strict=True))


def write_instances(path: Path, instances: Sequence[Instance]) -> None:
    """Writes the instances to a Parquet file."""
    with pq.ParquetWriter(path, _SCHEMA, **PARQUET_OPTIONS) as writer:
        for start in range(0, len(instances), _INSTANCES_PER_BLOCK):
            block = instances[start : start + _INSTANCES_PER_BLOCK]
            rows = [_as_row(instance) for instance in block]
            writer.write_table(pa.Table.from_pylist(rows, _SCHEMA))


def _as_row(instance: Instance) -> dict[str, Any]:
    row = instance._asdict()
    row["documents"] = [document._asdict() for document in instance.documents]
    return row


def to_instances(corpus: Artifact, split: str, count: int | None = None) -> list[Instance]:
    """Reads the first `count` instances of a stored corpus's split, or all, in the order of the split's rows."""
    table = corpus.part(f"{split}.rationales")
    instances = []
    for row in table[:count].to_pylist():
        documents = [Document(**fields) for fields in row["documents"]]
        instances.append(Instance(row["id"], tuple(row["texts"]), row["label"], documents))
    return instances
