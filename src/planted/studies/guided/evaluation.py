"""What the evaluations of texts and of images share.

An evaluation's table has a row for each test example, method and metric, and a row for each map in the gallery.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from planted.data.rows import first_of_each
from planted.metrics.faithfulness import dds, dds_masks, ranks
from planted.models.network import Network

# The test set on which each accuracy is measured.
TEST_SETS = {"accuracy": "test", "randomised_accuracy": "test_randomised"}
# Only images have these two sets on disk. For texts they are made by deleting tokens.
RELIANCE_SETS = {"foreground_accuracy": "test_foreground", "shortcut_accuracy": "test_shortcut"}

_GALLERY_SIZE = 20
_MAP_LEVELS = 15  # a stored map has whole numbers from minus this to plus this
_SCHEMA = pa.schema(
    {
        "example_id": pa.int64(),
        "method": pa.string(),
        "metric": pa.string(),
        "value": pa.float64(),
        "map": pa.list_(pa.int8()),
    }
)


class Request(NamedTuple):
    """An example to explain: for its metrics, or for its maps in the gallery."""

    example_id: int
    for_gallery: bool


@dataclass(frozen=True)
class ExplainedExample:
    """A test example with each method's explanation. A position is a pixel, or a token that is not special."""

    maps: dict[str, np.ndarray]  # each method's score of each position
    rationale: np.ndarray  # whether each position is in the rationale
    # From (variant, position) masks of what to keep, to the predicted class's probability in each variant.
    probabilities_keeping: Callable[[np.ndarray], np.ndarray]


class Evaluation(ABC):
    """A trained model on its test sets. A subclass sets the attributes, and explains its kind of input."""

    measures_cue_ratio: ClassVar[bool]

    model: Network
    predicted: dict[str, np.ndarray]  # the classes on each test set, by the name of its accuracy
    labels: np.ndarray
    cue_classes: list[int | None]  # the class whose cue each example has, where that is known
    explainable_ids: list[int]  # the examples with something outside their rationale. Only they are explained.

    @abstractmethod
    def explain(self, example_ids: list[int]) -> Iterator[ExplainedExample]:
        """Explains the predicted class of these in-distribution test examples, and yields them in this order."""

    def gallery_ids(self) -> list[int]:
        """Returns the gallery's examples: in turn, the first of each class with its canonical cue and with another."""
        groups = []
        for example_id in self.explainable_ids:
            label = self.labels[example_id]
            has_canonical_cue = self.cue_classes[example_id] == label
            groups.append((label, has_canonical_cue))
        return [self.explainable_ids[index] for index in first_of_each(groups, _GALLERY_SIZE)]

    def requests(self, examples: int) -> list[Request]:
        """Returns all that is to be explained: the first `examples` for the metrics, and then the gallery's."""
        for_metrics = [Request(example_id, for_gallery=False) for example_id in self.explainable_ids[:examples]]
        for_gallery = [Request(example_id, for_gallery=True) for example_id in self.gallery_ids()]
        return for_metrics + for_gallery

    def explanation_table(self, requests: list[Request]) -> pa.Table:
        """Explains the requested examples, and returns the rows of their metrics or their maps."""
        example_ids = [request.example_id for request in requests]
        rows: list[dict[str, Any]] = []
        for request, example in zip(requests, self.explain(example_ids), strict=True):
            if request.for_gallery:
                rows.extend(_map_rows(request.example_id, example))
            else:
                rows.extend(_metric_rows(request.example_id, example, self.measures_cue_ratio))
        return pa.Table.from_pylist(rows, _SCHEMA)

    def accuracy_table(self) -> pa.Table:
        """Returns a row for each test set and example, whose value is 1 if the model is right and 0 if it is not."""
        rows = []
        for metric, predicted in self.predicted.items():
            for example_id, is_right in enumerate(predicted == self.labels):
                rows.append({"example_id": example_id, "metric": metric, "value": float(is_right)})
        return pa.Table.from_pylist(rows, _SCHEMA)

    def summary(self) -> dict[str, Any]:
        """Returns the facts for the table's record: the gallery's examples, and all labels as `truth`."""
        gallery = []
        for example_id in self.gallery_ids():
            entry = {
                "example_id": example_id,
                "label": int(self.labels[example_id]),
                "cue": self.cue_classes[example_id],
                "predicted": int(self.predicted["accuracy"][example_id]),
            }
            gallery.append(entry)
        return {"gallery": gallery, "truth": self.labels.tolist()}


def importance_mass(scores: np.ndarray, rationale: np.ndarray) -> float:
    """Returns the rationale's share of the absolute scores, or 0 if all scores are 0."""
    total = np.abs(scores).sum()
    if total == 0:
        return 0.0
    return float(np.abs(scores[rationale]).sum() / total)


def _map_rows(example_id: int, example: ExplainedExample) -> Iterator[dict[str, Any]]:
    """Yields a row with each method's map, scaled to its largest absolute score and rounded to a few levels."""
    for method, scores in example.maps.items():
        largest = np.abs(scores).max() or 1
        levels = np.rint(_MAP_LEVELS * scores / largest).astype(np.int8)
        yield {"example_id": example_id, "method": method, "metric": "map", "map": levels}


def _metric_rows(example_id: int, example: ExplainedExample, with_cue_ratio: bool) -> Iterator[dict[str, Any]]:
    """Yields a row for each method and metric. A map of ones is added as the method `uniform`, which gets no DDS."""
    position_count = len(example.rationale)
    is_cue = ~example.rationale
    tie_breaks = np.random.default_rng(example_id).random(position_count)
    maps = example.maps | {"uniform": np.ones(position_count)}
    for method, scores in maps.items():
        values = {"importance_mass": importance_mass(scores, example.rationale)}
        if with_cue_ratio:
            values["cue_ratio"] = importance_mass(scores, is_cue) / is_cue.mean()
        if method != "uniform":
            keep_masks = np.concatenate(dds_masks(ranks(scores, tie_breaks)))
            most_relevant_first, least_relevant_first = np.split(example.probabilities_keeping(keep_masks), 2)
            values["dds"] = dds(most_relevant_first, least_relevant_first)
        for metric, value in values.items():
            yield {"example_id": example_id, "method": method, "metric": metric, "value": value}
