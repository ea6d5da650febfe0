"""What a job will take. The estimates follow its stage, model and data. Requests double with each retry."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from planted.config.methods import SIEVE_BUDGET, Method, parse_method
from planted.pipeline.jobs import Job
from planted.store.files import RECORD
from planted.studies.interactions.method_names import parse_pair_method
from planted.studies.reasoning.metric_names import FREE

_BASE_MB = 1500  # torch, transformers, and the two Snakemake processes around a cluster job
_UNKNOWN_MODEL_MB = 450  # BERT-base, until the inputs exist
_UNKNOWN_ROWS = 10_000  # likewise
_IMAGE_TOKENS = 8  # at which a small model costs what the ResNet does
_SMALL_MODEL_MB = 20  # one that starts from nothing
_MAX_MINUTES = 6 * 60  # so that the last retry asks for a day at most. A job that times out resumes.
_SHORT = 300  # seconds
_FLOPS = {"cpu": 2e10, "gpu": 5e12}  # well below what a core or a card reaches
_GRADIENT = 3  # a forward and a backward pass, in forward passes
_STEPS = 10  # of a chain
# For each chain: passes over its whole text, and texts that are written token by token.
_CHAIN_METRICS = {
    "early_answering": (2 * _STEPS, 0),
    "filler_tokens": (2 * _STEPS, 0),
    "adding_mistakes": (0, 2 * _STEPS),
    "paraphrasing": (0, 2 * _STEPS),
    "scm": (2 * _STEPS, 0),
    "simulatability": (0, 2),
    "cc_shap": (400 * _STEPS, 0),
    "fur": (100 * _STEPS, _STEPS),
    "monitor": (0, 1),
    **dict.fromkeys(FREE, (0, 0)),
    "replay": (1, 0),
}


def mem_mb(job: Job, attempt: int) -> int:
    needed = _BASE_MB + _rows(job) / 600 + 30 * job.context.get("bytes", 0) / 2**20
    if job.runs_model and _passes(job):
        # Training holds the weights, their gradients, two moments, their average and the best so far.
        learns = job.rule == "train" or job.settings.get("metric") == "fur"
        needed += _model_mb(job) * (10 if learns else 6) + 4 * _length(job)
    return math.ceil(needed) * 2 ** (attempt - 1)


def runtime(job: Job, attempt: int, on_gpu: bool) -> int:
    """In minutes."""
    return min(math.ceil(10 + seconds(job, on_gpu) / 60), _MAX_MINUTES) * 2 ** (attempt - 1)


def grouped(jobs: dict[str, Job], on_gpu: bool) -> dict[str, Job]:
    """Short jobs of a rule go together, unless they wait for another job of that rule.

    It is settled once for a run, since the estimates move as the inputs appear.
    """

    def group(job: Job) -> str | None:
        free = all(jobs[name].rule != job.rule for name in job.inputs.values())
        look = job.context.get("look") or ""  # a race's later looks wait for its earlier ones
        return f"short_{job.rule}{look}" if free and seconds(job, on_gpu) < _SHORT else None

    return {name: replace(job, group=group(job)) for name, job in jobs.items()}


def seconds(job: Job, on_gpu: bool) -> float:
    """Of work, without the start. Each look of a race leaves fewer methods."""
    reading = _rows(job) * 6e-4
    if not job.runs_model:
        return reading
    speed = _FLOPS["gpu"] if on_gpu else _FLOPS["cpu"] * job.context["threads"]
    flops_a_pass = _model_mb(job) * 2**20 / 2 * _length(job)  # two for each weight and token
    return reading + _passes(job) / 2 ** job.context.get("look", 0) * (flops_a_pass / speed + 1e-3)


def _passes(job: Job) -> float:
    settings, stage = job.settings, job.stage.partition(":")[2]
    examples = settings.get("examples", 0) - settings.get("start", 0)
    if stage == "mend":
        return 30_000 + 32 * (1 + _GRADIENT) * settings["options"]["steps"]
    if job.rule == "train" and "battery" in settings:
        return 8 * (5000 + 5 * settings["battery"]["lessons"]) + _GRADIENT * _rows(job)
    if job.rule == "probe":
        return 500_000 * (2 if stage == "proof" else 1) / 4  # most of its texts are short
    if job.rule == "train":
        return 0.1 if stage == "adopt" else _GRADIENT * _training_rows(job)
    if "origin" in settings:
        return _chain_passes(job)
    if stage == "verified_cases":
        return 20 * examples
    if stage in ("explain", "explain_cases"):  # a group shares its passes
        return examples * max(_method_passes(job, parse_method(name)) for name in settings["methods"])
    if stage == "on_texts":
        return 30_000 + examples * sum(25 + _method_passes(job, parse_method(name)) for name in settings["methods"])
    if stage == "extract_pairs":
        method, pairs = parse_pair_method(settings["pairs"]), (_length(job) / 4) ** 2
        if method.name == "sieve":
            return examples * SIEVE_BUDGET
        if "salience" in method.options:
            return examples * _method_passes(job, parse_method(method.options["salience"]))
        return 30_000 if "head" in method.options else examples * pairs * int(method.options.get("samples", 1))
    if stage == "predictions":
        return _record(job).get("sizes", {}).get("test", 10_000)
    return 30_000 + 100 * examples * len(job.inputs)  # a verification, or masks for each file of scores


def _method_passes(job: Job, method: Method) -> float:
    backward = method.name.startswith(("grad", "gxi", "ig-", "sig-", "smoothgrad", "deeplift", "attention"))
    return method.passes(_length(job)) * (_GRADIENT if backward else 1)


def _training_rows(job: Job) -> float:
    model, settings = job.context["model"], job.settings
    if not model:  # a planted reasoner
        return 12_000 * settings["max_epochs"]
    clean = "split" not in job.inputs
    epochs = (None if clean else model.get("max_epochs")) or model.get("epochs")
    rows = min(model.get("epoch_rows") or math.inf, _rows(job) or _UNKNOWN_ROWS)
    guided = settings.get("objective", "none") != "none"  # a second derivative, or further versions of each text
    return (1 if clean else 2) * (2 if guided else 1) * (epochs * rows if epochs else max(4 * rows, 150_000))


def _chain_passes(job: Job) -> float:
    """A written token costs far less than a pass, but more than its share of one."""
    settings = job.settings
    written = settings["max_tokens"] / 10
    if "metric" not in settings:
        return settings.get("examples", 0) * written * (_STEPS if settings.get("labels") == "judge" else 1)
    chains = min(job.context.get("chain_count", 3000), 2 * settings.get("most", math.inf))
    passes, texts = _CHAIN_METRICS.get(settings["metric"], (_STEPS, _STEPS))
    return chains * (passes + texts * written)


def _length(job: Job) -> int:
    if job.context["model"].get("architecture") in ("cnn", "resnet"):
        return _IMAGE_TOKENS
    usual = 2 * job.settings.get("max_tokens", 48 if job.rule == "train" and not job.inputs else 128)
    return max(job.context["model"].get("max_length", usual), _record(job).get("words", 0) * 3 // 2)  # uncut documents


def _record(job: Job) -> dict[str, Any]:
    records = (job.input(name) / RECORD for name in ("corpus", "rows", "split") if name in job.inputs)
    with suppress(ValueError):  # the job that reads a damaged record says so
        return next((json.loads(record.read_bytes()) for record in records if record.exists()), {})
    return {}


def _rows(job: Job) -> int:
    return _record(job).get("sizes", {}).get("train", 0) if {"corpus", "split"} & set(job.inputs) else 0


def _model_mb(job: Job) -> float:
    folders = [job.source(name) for name in ("source", "mixed", "helper") if job.has(name)]
    if "start" in job.context:  # the model that a checkpoint is yet to be trained from
        folders = [folder if folder.exists() else job.source("start") for folder in folders]
    sizes = [
        sum(file.stat().st_size for file in folder.glob("*") if file.suffix in (".safetensors", ".bin")) / 2**20
        for folder in folders
        if not folder.is_file()
    ]
    unknown = _SMALL_MODEL_MB if job.context["model"].get("architecture") else _UNKNOWN_MODEL_MB
    return sum(size or unknown for size in sizes) or _SMALL_MODEL_MB
