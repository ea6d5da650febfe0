"""The rows of the tables that the stages store, and that scoring and the report read back."""

from dataclasses import dataclass

import pyarrow as pa


@dataclass(frozen=True)
class ExtractedPairs:
    """The span pairs that one method found in one example, best first. Words are numbered through both texts."""

    example_id: int
    method: str
    label: int | None
    predicted: int
    passes: int  # the forward and backward passes that the method took
    seconds: float
    words: list[str]
    first_words: int  # how many of the words belong to the first text
    roles: list[str | None]  # for each word: "pair", "additive" or "inert" if it was planted
    spans: list[list[int]]  # for each pair: the first span's start and exclusive end, then the second span's
    scores: list[float]


EXTRACTED_SCHEMA = pa.schema(
    {
        "example_id": pa.int64(),
        "method": pa.string(),
        "label": pa.int32(),
        "predicted": pa.int32(),
        "passes": pa.int64(),
        "seconds": pa.float64(),
        "words": pa.list_(pa.string()),
        "first_words": pa.int32(),
        "roles": pa.list_(pa.string()),
        "spans": pa.list_(pa.list_(pa.int32())),
        "scores": pa.list_(pa.float64()),
    }
)


@dataclass(frozen=True)
class MaskingResult:
    """How the prediction for one example changes when an explanation's words, or all other words, are masked."""

    example_id: int
    label: str
    method: str
    top: int | None  # how many of a method's best pairs the explanation has
    # These four describe an explanation that comes from SpanEx.
    annotator: int | None
    relation: str | None
    level: str | None
    agreement: int | None
    words: int  # the number of words in the explanation
    other_words: int
    comprehensiveness: float
    sufficiency: float
    post_hoc_accuracy: float
    # These two compare a method's pairs with those that people marked, where there are any.
    overlap_precision: float | None
    overlap_recall: float | None
    # These two compare the explanation's words with those that people highlighted, where there are any.
    highlight_precision: float | None = None
    highlight_recall: float | None = None


MASKING_SCHEMA = pa.schema(
    {
        "example_id": pa.int64(),
        "top": pa.int64(),
        "annotator": pa.int64(),
        "agreement": pa.int64(),
        "words": pa.int64(),
        "other_words": pa.int64(),
        "method": pa.string(),
        "relation": pa.string(),
        "level": pa.string(),
        "label": pa.string(),
        "comprehensiveness": pa.float64(),
        "sufficiency": pa.float64(),
        "post_hoc_accuracy": pa.float64(),
        "overlap_precision": pa.float64(),
        "overlap_recall": pa.float64(),
        "highlight_precision": pa.float64(),
        "highlight_recall": pa.float64(),
    }
)


def extracted_pairs_in(table: pa.Table) -> list[ExtractedPairs]:
    """Returns the rows of a table with `EXTRACTED_SCHEMA`."""
    return [ExtractedPairs(**row) for row in table.to_pylist()]


def masking_results_in(table: pa.Table) -> list[MaskingResult]:
    """Returns the rows of a table with `MASKING_SCHEMA`."""
    return [MaskingResult(**row) for row in table.to_pylist()]
