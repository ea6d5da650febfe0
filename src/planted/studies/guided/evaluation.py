"""What the evaluations of texts and images share: a row for each test example and metric, and the gallery's maps."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planted.data.rows import first_of_each
from planted.metrics.faithfulness import dds, dds_masks, ranks
from planted.models.network import Network

Rows = Iterator[dict[str, Any]]

SETS = {"accuracy": "test", "randomised_accuracy": "test_randomised"}
ALONE = {"foreground_accuracy": "test_foreground", "shortcut_accuracy": "test_shortcut"}
_GALLERY, _LEVELS = 20, 15
_SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "metric": pa.string(), "value": pa.float64()}
    | {"map": pa.list_(pa.int8())}
)


def importance_mass(scores: np.ndarray, rationale: np.ndarray) -> float:
    """The rationale's share of the absolute scores, and 0 for a map of zeros."""
    return float(np.abs(scores[rationale]).sum() / (np.abs(scores).sum() or 1))


def explanation_rows(
    number: int,
    maps: dict[str, np.ndarray],
    rationale: np.ndarray,
    curves: Callable[[np.ndarray], np.ndarray] | None,
    cue_ratio: bool,
) -> Rows:
    """One example's metrics or, without `curves` from keep-masks to probabilities, its maps for the gallery."""
    if curves is None:
        for name, scores in maps.items():
            scaled = np.rint(_LEVELS * scores / (np.abs(scores).max() or 1)).astype(np.int8)
            yield {"example_id": number, "method": name, "metric": "map", "map": scaled}
        return
    tie_breaks = np.random.default_rng(number).random(len(rationale))
    for name, scores in (maps | {"uniform": np.ones(len(rationale))}).items():
        values = {"importance_mass": importance_mass(scores, rationale)}
        if cue_ratio:
            values["cue_ratio"] = importance_mass(scores, ~rationale) / (~rationale).mean()
        if name != "uniform":
            values["dds"] = dds(*np.split(curves(np.concatenate(dds_masks(ranks(scores, tie_breaks)))), 2))
        yield from (
            {"example_id": number, "method": name, "metric": key, "value": value} for key, value in values.items()
        )


def gallery_examples(labels: np.ndarray, cues: list[Any], among: list[int]) -> list[int]:
    """The first examples of each class with a canonical cue and with another, in turn."""
    return [among[at] for at in first_of_each([(labels[at], cues[at] == labels[at]) for at in among], _GALLERY)]


class Evaluation(NamedTuple):
    model: Network
    predicted: dict[str, np.ndarray]  # for each accuracy
    labels: np.ndarray
    cues: list[Any]
    guided: list[int]  # the examples with something outside their rationale. Only they are explained.
    explained: Callable[[list[int], list[bool]], Rows]
    facts: dict[str, Any]

    def work(self, examples: int) -> list[tuple[int, bool]]:
        """Each example to explain, and whether that is for its metrics or for the gallery."""
        gallery = gallery_examples(self.labels, self.cues, self.guided)
        return [(number, True) for number in self.guided[:examples]] + [(number, False) for number in gallery]

    def explain(self, work: list[tuple[int, bool]], first: int) -> pa.Table:
        return pa.Table.from_pylist(
            list(self.explained([each[0] for each in work], [each[1] for each in work])), _SCHEMA
        )

    def accuracies(self) -> pa.Table:
        right = [
            {"example_id": number, "metric": metric, "value": float(hit)}
            for metric, classes in self.predicted.items()
            for number, hit in enumerate(classes == self.labels)
        ]
        return pa.Table.from_pylist(right, _SCHEMA)

    def summary(self) -> dict[str, Any]:
        labels, predicted = self.labels.tolist(), self.predicted["accuracy"].tolist()
        shown = [
            {"example_id": at, "label": labels[at], "cue": self.cues[at], "predicted": predicted[at]}
            for at, _ in self.work(0)
        ]
        return self.facts | {"gallery": shown, "truth": labels}
