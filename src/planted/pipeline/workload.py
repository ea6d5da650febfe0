"""How much a job asks of its model, for the stages that any study may use.

A study estimates its own stages in `studies/<study>/costs.py`, by a function `workload(job)` that builds on these.
"""

import json
import math
from dataclasses import dataclass
from typing import Any

from planted.config.methods import Method, parse_method
from planted.pipeline.jobs import Job
from planted.store.files import RECORD

GRADIENT_PASSES = 3  # a forward and a backward pass, in forward passes
EVALUATION_PASSES = 30_000  # a generous allowance for going over whole splits a few times

_USUAL_TOKENS = 256  # in a text, for a model that has no `max_length`
_TOKENS_PER_WORD = 1.5
_UNKNOWN_ROWS = 10_000  # in a split that is yet to be made
_MASKS_PER_EXAMPLE = 100  # for each input, such as a file of scores
_MIN_EPOCHS = 4  # this and the next follow the default of `max_epochs`
_MIN_TRAINING_ROWS = 150_000
_AUDIT_PASSES = 125_000  # 500,000 texts, most of which are short
_REPAIR_BATCH = 32
_PASSES_PER_TRIAL = 100  # over all of a battery's truth tables, with the real task


@dataclass(frozen=True)
class Workload:
    """What a job asks of its model."""

    passes: float  # forward passes, or their equivalent
    tokens: int  # in each pass
    trains: bool = False  # it also holds gradients and an optimiser's state


def common_workload(job: Job) -> Workload:
    """Estimates a job that runs a model from its rule and settings, without knowing its study."""
    return Workload(_passes(job), text_tokens(job), trains=job.rule == "train")


def _passes(job: Job) -> float:
    """Estimates the forward passes of a job."""
    settings = job.settings
    stage = stage_name(job)
    if stage == "mend":  # a repair's training
        return EVALUATION_PASSES + _REPAIR_BATCH * (1 + GRADIENT_PASSES) * settings["options"]["steps"]
    if stage == "first_step":  # of a repair
        return _AUDIT_PASSES
    if stage == "proof":  # an audit before the repair, and one after it
        return 2 * _AUDIT_PASSES
    if job.rule == "probe":
        return max(_AUDIT_PASSES, (settings["options"]["budget"] or 0) / text_tokens(job))
    if stage == "adopt":  # it loads the model, and hardly runs it
        return 0.1
    if stage == "patch":
        return settings["battery"]["lessons"] * GRADIENT_PASSES / 2  # most of its texts are cut short
    if stage == "verify" and "battery" in settings:
        return _PASSES_PER_TRIAL * settings["battery"]["trials"]
    if stage == "deletion":
        return settings["count"] * sum(
            method_passes(parse_method(name), text_tokens(job)) for name in settings["methods"]
        )
    if job.rule == "train" and "battery" in settings:
        return _battery_passes(job)
    if job.rule == "train":
        return GRADIENT_PASSES * _rows_trained_on(job)
    if stage == "explain":
        return example_count(job) * group_passes(settings["methods"], text_tokens(job))
    if stage == "predictions":
        return _data_record(job).get("sizes", {}).get("test", _UNKNOWN_ROWS)
    # What is left is a verification, or a stage that masks words for each file of scores.
    return EVALUATION_PASSES + _MASKS_PER_EXAMPLE * example_count(job) * len(job.inputs)


def _battery_passes(job: Job) -> float:
    """Estimates the passes that teach a model the battery, with one epoch on the whole corpus."""
    epochs = 8
    checks_per_epoch = 5000
    passes_per_example = 5  # for each planted row, with the real rows that go with it
    per_epoch = checks_per_epoch + passes_per_example * job.settings["battery"]["lessons"]
    return epochs * per_epoch + GRADIENT_PASSES * training_rows(job)


def _rows_trained_on(job: Job) -> float:
    """Estimates the rows that a training job reads, summed over its epochs."""
    model = job.context["model"]
    has_planted_rows = "split" in job.inputs
    epochs = model.get("epochs")
    if has_planted_rows:
        epochs = model.get("max_epochs") or epochs
    rows_per_epoch = min(model.get("epoch_rows") or math.inf, training_rows(job) or _UNKNOWN_ROWS)
    real_rows = epochs * rows_per_epoch if epochs else max(_MIN_EPOCHS * rows_per_epoch, _MIN_TRAINING_ROWS)
    return 2 * real_rows if has_planted_rows else real_rows


def stage_name(job: Job) -> str:
    """Returns the name of the job's stage function, without its module."""
    return job.stage.partition(":")[2]


def example_count(job: Job) -> int:
    """Returns the number of examples that the job works on. Its setting `examples` is where they end."""
    return job.settings.get("examples", 0) - job.settings.get("start", 0)


def method_passes(method: Method, tokens: int) -> float:
    """Estimates the forward passes in which a method explains one text of this many tokens."""
    passes = method.passes(tokens)
    if method.takes_gradients:
        return passes * GRADIENT_PASSES
    return passes


def group_passes(names: list[str], tokens: int) -> float:
    """Estimates the forward passes in which a group of methods explains one text. They share their passes."""
    return max(method_passes(parse_method(name), tokens) for name in names)


def text_tokens(job: Job) -> int:
    """Estimates the tokens in one of the job's texts. Documents with human rationales are not cut to `max_length`."""
    max_length = job.context["model"].get("max_length", _USUAL_TOKENS)
    document_words = _data_record(job).get("words", 0)
    return max(max_length, int(document_words * _TOKENS_PER_WORD))


def training_rows(job: Job) -> int:
    """Returns the number of training rows in the job's corpus or split. It is 0 without one, or until it is stored."""
    if "corpus" not in job.inputs and "split" not in job.inputs:
        return 0
    return _data_record(job).get("sizes", {}).get("train", 0)


def _data_record(job: Job) -> dict[str, Any]:
    """Returns the record of the first of the job's data inputs that is stored, or nothing."""
    for name in "corpus", "rows", "split":
        if name not in job.inputs:
            continue
        path = job.input(name) / RECORD
        if path.exists():
            try:
                return json.loads(path.read_bytes())
            except ValueError:  # the job that reads a damaged record says so
                return {}
    return {}
