"""What both evaluation stages write: a row for each test example and metric, and the gallery's maps."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.data.rows import first_of_each
from planted.metrics.faithfulness import dds, dds_masks, ranks
from planted.models.network import Network
from planted.store.files import read_record, read_table, record_of, write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.placing import model_record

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


def finish(
    job: Job,
    model: Network,
    predicted: dict[str, np.ndarray],
    labels: np.ndarray,
    cues: list[Any],
    guided: list[int],
    explained: Callable[[list[int], list[bool]], Rows],
    **facts: Any,
) -> None:
    """Only the `guided` examples, which have something outside their rationale, are explained."""
    gallery = gallery_examples(labels, cues, guided)
    work = [(number, True) for number in guided[: job.settings["examples"]]]
    work += [(number, False) for number in gallery]

    def chunk(own: list[tuple[int, bool]], first: int) -> pa.Table:
        return pa.Table.from_pylist(list(explained([each[0] for each in own], [each[1] for each in own])), _SCHEMA)

    right = [
        {"example_id": number, "metric": metric, "value": float(hit)}
        for metric, own in predicted.items()
        for number, hit in enumerate(own == labels)
    ]
    table = pa.concat_tables([pa.Table.from_pylist(right, _SCHEMA), *in_chunks(job, work, len(work), chunk)])
    shown = [
        {"example_id": at, "label": int(labels[at]), "cue": cues[at], "predicted": int(predicted["accuracy"][at])}
        for at in gallery
    ]
    checkpoint = read_record(job.input("source"))
    facts |= {key: checkpoint[key] for key in ("labels", "lambdas", "validation")}
    facts |= {"gallery": shown, "truth": labels.tolist()}
    write_table(job.path, table, model_record(job, model, **facts))


def copied(job: Job) -> bool:
    """Where both rules chose the same lambda, the two checkpoints are the same."""
    other = read_table(job.input("other_rule")) if "other_rule" in job.inputs else None
    if other is None or record_of(other)["lambdas"] != read_record(job.input("source"))["lambdas"]:
        return False
    write_table(job.path, other, record_of(other) | {"settings": job.settings, "inputs": job.inputs})
    return True
