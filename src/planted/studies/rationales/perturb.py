"""The stages that run a model on examples whose top-ranked words are removed, or are all that is kept."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.data.rationales import read_instances
from planted.methods.passes import Task, masked_passes
from planted.metrics.faithfulness import AOPC_SHARES, count_of, dds, dds_masks, ranks
from planted.metrics.ranking import by_word, word_scores
from planted.models.batcher import predict, probabilities
from planted.models.encoding import Example
from planted.store.files import read_record, read_table
from planted.store.jobs import Job
from planted.studies.measuring import Measurement

_PROBS = pa.list_(pa.float64())
_SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "perturbation": pa.string(), "target": pa.int32()}
    | {"scores": pa.list_(pa.float64()), "top": pa.list_(pa.bool_()), "precision": pa.float64(), "telling": pa.bool_()}
    | {"intact": _PROBS, "without": pa.list_(_PROBS), "alone": pa.list_(_PROBS), "dds": pa.float64()}
)


class Units(NamedTuple):
    """What is ranked in an example: its words, or its tokens."""

    of_token: np.ndarray  # for each ordinary token
    size: int  # a word that the tokenizer drops counts too, and scores 0
    k: int  # the size of a hard rationale
    truth: np.ndarray | None = None


def human(job: Job) -> None:
    instances = read_instances(job.input("rows"), "test", job.settings["examples"])
    share = job.settings.get("share") or read_record(job.input("rows"))["share"]

    def units(number: int, example: Example) -> Units:
        instance, free = instances[number], ~example.special
        count = len(instance.marked())
        return Units(instance.words_of(example.segments[free], example.offsets[free]), count, count_of(share, count))

    _run(job, units, [job.settings["perturbation"]], share=share)


def planted(job: Job) -> None:
    def units(number: int, example: Example) -> Units:
        free = ~example.special
        of_token = example.words[free] if job.settings["level"] == "word" else np.arange(free.sum())
        truth = by_word(example.planted[free] >= 0, of_token) > 0
        return Units(of_token, len(truth), int(truth.sum()), truth)

    _run(job, units, ["delete", "mask"])


def _run(job: Job, units_of: Callable[[int, Example], Units], perturbations: list[str], **facts: Any) -> None:
    measurement = Measurement(job)
    fillers = {name: "erase" if name == "delete" else measurement.model.blank for name in perturbations}
    files = [job.input(name) for name in job.inputs if name.startswith("attributions")]
    explained = pa.concat_tables([read_table(file, ["example_id", "method", "scores"]) for file in files])

    def measure(task: Task) -> Iterator[dict[str, Any]]:
        own = explained.filter(pc.field("example_id") == task.ids[0]).to_pylist()
        if scores := {row["method"]: np.array(row["scores"]) for row in own}:
            yield from _rows(task, units_of(task.ids[0], task.examples[0]), scores, fillers)

    measurement.write(measurement.table(_SCHEMA, measure), fillers=fillers, **facts)


def _rows(task: Task, units: Units, scores: dict[str, np.ndarray], fillers: dict[str, str]) -> Iterator[dict[str, Any]]:
    """One example's rows. `without` and `alone` have an entry for the hard rationale, then one for each AOPC share."""
    [example], target = task.examples, int(task.targets[0])
    shared = {"example_id": task.ids[0], "target": target, "intact": probabilities(task.logits[0]).tolist()}
    if units.truth is not None:
        shared["telling"] = bool(
            predict(task.model, [example.select(example.planted < 0)]).argmax() != example.row.label
        )
    counts = np.array([units.k, *(count_of(share, units.size) for share in AOPC_SHARES)])
    tie_breaks = task.rng(0, "ties").random(units.size)
    rows, masks = [], []
    for method, token_scores in scores.items():
        summed = np.zeros(units.size)
        summed[np.unique(units.of_token)] = word_scores(method, token_scores[~example.special], units.of_token)
        places = ranks(summed, tie_breaks)
        top = places < counts[:, None]
        precision = None if units.truth is None else float(top[0][units.truth].mean())
        ranked = {"scores": summed.tolist(), "top": top[0].tolist(), "precision": precision}
        rows.append(shared | ranked | {"method": method})
        masks.append(np.concatenate([~top, top, *dds_masks(places)])[:, units.of_token])
    for perturbation, filler in fillers.items():
        [logits] = masked_passes(task, [np.concatenate(masks)], filler)
        for row, probs in zip(rows, np.split(probabilities(logits), len(rows)), strict=True):
            without, alone, curves = np.split(probs, [len(counts), 2 * len(counts)])
            measured = {"without": without.tolist(), "alone": alone.tolist()}
            yield row | measured | {"perturbation": perturbation, "dds": dds(*np.split(curves[:, target], 2))}
