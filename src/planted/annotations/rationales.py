"""Examples with human rationales, whatever they were read from, and their form in Parquet."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from planted.data.rows import Texts
from planted.store.files import PARQUET_OPTIONS, Artifact

Range = tuple[int, int]  # the end is exclusive


class Document(NamedTuple):
    docid: str
    segment: int  # the text that holds it
    words: Sequence[Range]  # characters of that text
    sentences: Sequence[int]  # the number of words in each
    evidence: Sequence[Range]  # words
    evidence_sentences: Sequence[Range]  # empty where the data does not give them


class Instance(NamedTuple):
    id: str
    texts: Texts
    label: str
    documents: Sequence[Document]

    def marked(self) -> np.ndarray:
        """For each word of each document in turn, whether it is in the rationale."""
        return np.concatenate([covered(document.evidence, len(document.words)) for document in self.documents])

    def words_of(self, segments: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The word that each token starts in, or else the next one, numbered through the documents."""
        ends = np.array([(document.segment << 32) + end for document in self.documents for _, end in document.words])
        return np.searchsorted(ends, (segments.astype(np.int64) << 32) + offsets[:, 0], "right").clip(0, len(ends) - 1)


def covered(ranges: Sequence[Sequence[int]], size: int) -> np.ndarray:
    mask = np.zeros(size, dtype=bool)
    for start, end in ranges:
        mask[max(start, 0) : max(end, 0)] = True
    return mask


def runs_of(mask: np.ndarray) -> list[Range]:
    """The maximal stretches of true entries."""
    edges = np.flatnonzero(np.diff(np.r_[0, mask.astype(int), 0])).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


_RANGES = pa.list_(pa.list_(pa.int32()))
_DOCUMENT = {"docid": pa.string(), "segment": pa.int8(), "words": _RANGES, "sentences": pa.list_(pa.int32())}
_DOCUMENT |= {"evidence": _RANGES, "evidence_sentences": _RANGES}
_SCHEMA = pa.schema(
    {"id": pa.string(), "texts": pa.list_(pa.string()), "label": pa.string()}
    | {"documents": pa.list_(pa.struct(_DOCUMENT))}
)


def write_instances(path: Path, instances: Sequence[Instance]) -> None:
    with pq.ParquetWriter(path, _SCHEMA, **PARQUET_OPTIONS) as writer:
        for start in range(0, len(instances), 500):
            rows = [
                each._asdict() | {"documents": [document._asdict() for document in each.documents]}
                for each in instances[start : start + 500]
            ]
            writer.write_table(pa.Table.from_pylist(rows, _SCHEMA))


def to_instances(corpus: Artifact, split: str, count: int | None = None) -> list[Instance]:
    """The first `count` of a stored corpus's split, in the order of its rows."""
    rows = corpus.part(f"{split}.rationales")[:count].to_pylist()
    return [
        Instance(row["id"], tuple(row["texts"]), row["label"], [Document(**each) for each in row["documents"]])
        for row in rows
    ]
