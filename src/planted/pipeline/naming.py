"""How a job's output gets its name, so that writing out a default, such as `hidden_size: 64`, trains nothing again.

A name holds a hash of the settings and the inputs. A default that is known in advance is left out of the hash. Others,
such as the number of epochs, follow from the corpus or a download, which a first run plans without. Those are hashed as
they were written, and a stored artifact whose settings come to the same values is used in place of a new one.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from planted.config.parts import Model
from planted.models.training.defaults import HIDDEN_SIZE, epochs_of, learning_rate, usual_plantings
from planted.pipeline.jobs import Job
from planted.store.files import DIGEST_LENGTH, RECORD, digest

Settings = dict[str, Any]

_ERASER_DEFAULTS = {"train_split": "train", "test_split": "test"}
_ANY_HASH = "[0-9a-f]" * DIGEST_LENGTH  # as a glob
_ANY_WIDTH = 128  # the learning rate of a model that is not pretrained does not depend on its width


def name_hash(settings: Settings, inputs: dict[str, str]) -> str:
    """Returns the hash that an artifact with these settings and inputs has in its name."""
    return digest([settings, inputs])


def named(job: Job, pattern: str) -> Job:
    """Returns the job with its output, which is `pattern` with a hash in place of `*`, and the settings behind it."""
    settings = _without_fixed_defaults(job)
    job = replace(job, settings=settings, output=pattern.replace("*", name_hash(settings, job.inputs)))
    if job.path.exists() or not (_trains_model(job) or _plants_shortcut(job) or _reads_eraser(job)):
        return job

    wanted = _with_defaults(job, settings)
    for folder in sorted(Path(job.results).glob(pattern.replace("*", _ANY_HASH))):
        record = _read_json(folder / RECORD)
        if record.get("inputs") != job.inputs:
            continue
        if _with_defaults(job, record["settings"]) == wanted:
            return replace(job, settings=record["settings"], output=folder.relative_to(job.results).as_posix())
    return job


def _trains_model(job: Job) -> bool:
    return job.rule == "train" and "model" in job.settings


def _plants_shortcut(job: Job) -> bool:
    return job.rule == "plant" and "shortcut" in job.settings


def _reads_eraser(job: Job) -> bool:
    return job.rule == "corpus" and "eraser" in job.context.get("dataset", ())


def _without_fixed_defaults(job: Job) -> Settings:
    """Returns the job's settings, less those at a default that is known before any job has run."""
    settings = job.settings
    if _trains_model(job):
        width = None if "source" in job.inputs else _pretrained_width(job)
        defaults = _model_defaults(settings["model"], width)
        return settings | {"model": _without(settings["model"], defaults)}
    if _plants_shortcut(job):
        defaults = _shortcut_defaults(settings["shortcut"])
        return settings | {"shortcut": _without(settings["shortcut"], defaults)}
    if _reads_eraser(job):
        return _without(settings, _ERASER_DEFAULTS)
    return settings


def _with_defaults(job: Job, settings: Settings) -> Settings:
    """Returns `settings` with every default filled in that can be told from the job's stored inputs."""
    rows = _training_rows(job)
    if _trains_model(job) and "model" in settings:
        model = _model_defaults(settings["model"], _pretrained_width(job)) | settings["model"]
        if rows:
            epochs, max_epochs = epochs_of(Model.model_construct(**settings["model"]), rows)
            model = {"epochs": epochs, "max_epochs": max_epochs} | model
        return settings | {"model": model}
    if _plants_shortcut(job) and "shortcut" in settings:
        shortcut = _shortcut_defaults(settings["shortcut"]) | settings["shortcut"]
        if rows:
            shortcut = {"plantings": usual_plantings(rows)} | shortcut
        return settings | {"shortcut": shortcut}
    if _reads_eraser(job):
        return _ERASER_DEFAULTS | settings
    return settings


def _model_defaults(settings: Settings, width: int | None) -> Settings:
    """Returns a model's default hidden size and learning rate. A transformer's rate needs its `width`."""
    without_rate: Settings = settings | {"learning_rate": None}
    model = Model.model_construct(**without_rate)
    defaults: Settings = {}
    if model.architecture == "lstm":
        defaults["hidden_size"] = HIDDEN_SIZE
    if model.architecture:
        width = _ANY_WIDTH
    if width:
        defaults["learning_rate"] = learning_rate(model, width)
    return defaults


def _shortcut_defaults(settings: Settings) -> Settings:
    """Returns a shortcut's default share. That of an ordered pair depends on the texts' lengths, so it has none."""
    return {} if settings["kind"] == "ordered_pair" else {"share": 1.0}


def _without(settings: Settings, defaults: Settings) -> Settings:
    """Returns the settings that differ from these defaults."""
    kept = dict(settings)
    for key, default in defaults.items():
        if kept.get(key) == default:
            del kept[key]
    return kept


def _pretrained_width(job: Job) -> int | None:
    """Returns the hidden size of the transformer that a job starts from, if that is on disk."""
    if not job.has("source"):
        return None
    return _read_json(job.source() / "config.json").get("hidden_size")


def _training_rows(job: Job) -> int:
    """Returns the number of training rows of a job's corpus, or else of its split. It is 0 until that is stored."""
    name = "corpus" if job.has("corpus") else "split"
    if not job.has(name):
        return 0
    record = _read_json(job.source(name) / RECORD)
    return record.get("sizes", {}).get("train", 0)


def _read_json(path: Path) -> Settings:
    """Returns a JSON file's content, or nothing if it is missing or damaged. The job that reads it reports damage."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
