"""Ways to write the same settings: a key may be left out, or hold the value that it would have got."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

from planted.config.parts import Model
from planted.models.training.defaults import HIDDEN_SIZE, epochs_of, learning_rate, usual_plantings
from planted.pipeline.jobs import Job
from planted.store.files import RECORD

Settings = dict[str, Any]


def spellings(job: Job) -> Iterator[Settings]:
    """The job's settings in each spelling that is known to mean the same, the shortest first.

    Some defaults follow from the corpus or the pretrained model. Until those are stored they are unknown, but then
    nothing has been made from them either.
    """
    if job.rule == "train" and "model" in job.settings:
        yield from (job.settings | {"model": each} for each in _alike(job.settings["model"], partial(_model, job)))
    elif job.rule == "plant" and "shortcut" in job.settings:
        alike = _alike(job.settings["shortcut"], partial(_shortcut, job))
        yield from (job.settings | {"shortcut": each} for each in alike)
    elif job.rule == "corpus" and "eraser" in job.context.get("dataset", ()):
        yield from _alike(job.settings, lambda given: {"train_split": "train", "test_split": "test"} | given)
    else:
        yield job.settings


def _alike(given: Settings, filled: Callable[[Settings], Settings]) -> list[Settings]:
    full = filled(given)
    optional = [key for key in _OPTIONAL if key in full]
    left_out = ({key for key, out in zip(optional, outs, strict=True) if out} for outs in _choices(len(optional)))
    written = [{key: value for key, value in full.items() if key not in keys} for keys in left_out]
    return sorted([each for each in written if filled(each) == full], key=len)


_OPTIONAL = ("learning_rate", "hidden_size", "epochs", "max_epochs", "share", "plantings", "train_split", "test_split")


def _choices(count: int) -> Iterator[tuple[bool, ...]]:
    return product((True, False), repeat=count)


def _model(job: Job, given: Settings) -> Settings:
    settings = Model.model_construct(**given)
    found: Settings = {"hidden_size": HIDDEN_SIZE} if settings.architecture == "lstm" else {}
    width = 128 if settings.architecture else _stored(job, "source", "config.json").get("hidden_size")
    if width:
        found["learning_rate"] = learning_rate(settings, width)
    if rows := _rows(job, "corpus" if job.has("corpus") else "split"):
        found["epochs"], found["max_epochs"] = epochs_of(settings, rows)
    return found | given


def _shortcut(job: Job, given: Settings) -> Settings:
    found: Settings = {} if given["kind"] == "ordered_pair" else {"share": 1.0}
    if rows := _rows(job, "corpus"):
        found["plantings"] = usual_plantings(rows)
    return found | given


def _rows(job: Job, name: str) -> int:
    return _stored(job, name, RECORD).get("sizes", {}).get("train", 0)


def _stored(job: Job, name: str, file: str) -> Settings:
    with suppress(KeyError, OSError, ValueError):
        return json.loads((job.source(name) / file).read_bytes())
    return {}
