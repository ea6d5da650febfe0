"""The evaluation stage: a row for each test example and metric, and the gallery's maps."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.data.plant import indicator_of
from planted.data.rows import Row, first_of_each, read_rows
from planted.methods.passes import Task, masked_passes, target_output
from planted.methods.run import Explainer
from planted.metrics.faithfulness import dds, dds_masks, ranks
from planted.models.batcher import labels_of, predict
from planted.models.classifier import Classifier
from planted.models.images import load_image_network
from planted.models.network import Network
from planted.store.files import read_record, read_table, record_of, write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.guided.cfmnist import GREY, read_pictures
from planted.studies.loading import load_planned
from planted.studies.placing import claim_device, model_record, placed

Rows = Iterator[dict[str, Any]]

_SETS = {"accuracy": "test", "randomised_accuracy": "test_randomised"}
_ALONE = {"foreground_accuracy": "test_foreground", "shortcut_accuracy": "test_shortcut"}
_GALLERY, _LEVELS = 20, 15
_SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "metric": pa.string(), "value": pa.float64()}
    | {"map": pa.list_(pa.int8())}
)


def importance_mass(scores: np.ndarray, rationale: np.ndarray) -> float:
    """The rationale's share of the absolute scores, and 0 for a map of zeros."""
    return float(np.abs(scores[rationale]).sum() / (np.abs(scores).sum() or 1))


def images(job: Job) -> None:
    if _copied(job):
        return
    from planted.methods.images import image_maps

    model = placed(job, claim_device(job), load_image_network(job.input("source")))
    model.requires_grad_(False)
    sets = {metric: read_pictures(job.input("rows"), name) for metric, name in (_SETS | _ALONE).items()}
    predicted = {metric: model.predict(own.pixels).argmax(axis=1) for metric, own in sets.items()}
    test = sets["accuracy"]

    def explained(numbers: list[int], scored: list[bool]) -> Rows:
        targets = predicted["accuracy"][numbers]
        maps = {name: image_maps(model, name, test.pixels[numbers], targets) for name in job.settings["methods"]}
        for at, number in enumerate(numbers):

            def curves(keep: np.ndarray, number: int = number, target: int = targets[at]) -> np.ndarray:
                hidden = np.where(keep.reshape(-1, *test.masks.shape[1:], 1), test.pixels[number], GREY)
                return target_output(model.predict(hidden), target, "prob")

            own = {name: each[at].ravel() for name, each in maps.items()}
            yield from _explanation_rows(number, own, test.masks[number].ravel(), curves if scored[at] else None, False)

    _finish(job, model, predicted, test.labels, test.cues.tolist(), list(range(len(test.labels))), explained)


def texts(job: Job) -> None:
    if _copied(job):
        return
    model, split = load_planned(job), job.input("rows")
    explainer = Explainer(model, job.settings["methods"], job.settings["seed"], "fp32")
    sets = {metric: model.encoder.encode(read_rows(split / f"{name}.parquet")) for metric, name in _SETS.items()}
    test, logits = sets["accuracy"], {metric: predict(model, own) for metric, own in sets.items()}
    cues = [example.planted[~example.special] >= 0 for example in test]
    targets = logits["accuracy"].argmax(axis=1)
    everyone = Task(model, test, logits["accuracy"], targets, job.settings["seed"], range(len(test)))
    for metric, keep_cues in zip(_ALONE, (False, True), strict=True):  # by deletion, which no objective trains on
        logits[metric] = np.concatenate(masked_passes(everyone, [(own == keep_cues)[None] for own in cues], "erase"))
    facts: dict[str, Any] = {"skipped": explainer.saliences(everyone.among([0]))[1]["skipped"], "tokens": {}}

    def explained(numbers: list[int], scored: list[bool]) -> Rows:
        task = everyone.among(numbers)
        found, _ = explainer.saliences(task)
        for at, (number, part) in enumerate(zip(numbers, task.runs(1), strict=True)):

            def curves(keep: np.ndarray, part: Task = part) -> np.ndarray:
                return target_output(masked_passes(part, [keep], "erase")[0], part.targets[0], "prob")

            own = {name: each[at].scores[~test[number].special] for name, each in found.items()}
            yield from _explanation_rows(number, own, ~cues[number], curves if scored[at] else None, True)

    guided = [number for number, own in enumerate(cues) if own.any()]
    planted = [_planted_class(example.row, model) for example in test]
    predicted = {metric: own.argmax(axis=1) for metric, own in logits.items()}
    for number in _gallery(labels_of(test), planted, guided):
        tokens = np.array(model.encoder.tokens(test[number]))[~test[number].special]
        facts["tokens"][number] = list(zip(tokens.tolist(), cues[number].tolist(), strict=True))
    _finish(job, model, predicted, labels_of(test), planted, guided, explained, **facts)


def _planted_class(row: Row, model: Classifier) -> int | None:
    words = [row.texts[span.segment][span.start : span.end] for span in row.spans]
    return next((label for label in range(len(model.labels)) if words == [indicator_of(label)]), None)


def _explanation_rows(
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


def _gallery(labels: np.ndarray, cues: list[Any], among: list[int]) -> list[int]:
    """The first examples of each class with a canonical cue and with another, in turn."""
    return [among[at] for at in first_of_each([(labels[at], cues[at] == labels[at]) for at in among], _GALLERY)]


def _finish(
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
    gallery = _gallery(labels, cues, guided)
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


def _copied(job: Job) -> bool:
    """Where both rules chose the same lambda, the two checkpoints are the same."""
    other = read_table(job.input("other_rule")) if "other_rule" in job.inputs else None
    if other is None or record_of(other)["lambdas"] != read_record(job.input("source"))["lambdas"]:
        return False
    write_table(job.path, other, record_of(other) | {"settings": job.settings, "inputs": job.inputs})
    return True
