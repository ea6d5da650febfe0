"""What to ask a cluster for. The estimates follow the model and the data, and double with each retry."""

import json
import math
from pathlib import Path

from planted.config.methods import parse_method
from planted.store.files import RECORD
from planted.store.jobs import Job

_BASE_MB = 1500  # torch, transformers, and the two Snakemake processes around a cluster job
_UNKNOWN_MODEL_MB = 450  # BERT-base, until the inputs exist
_FLOPS = {"cpu": 2e10, "gpu": 5e12}  # well below what a core or a card reaches


def mem_mb(job: Job, attempt: int) -> int:
    needed = _BASE_MB + _rows(job) / 600 + 30 * job.context.get("bytes", 0) / 2**20
    if "model" in job.context:
        # Training holds the weights, their gradients, two moments, their average and the best so far.
        needed += _model_mb(job) * (10 if job.rule == "train" else 6) + 4 * _length(job)
    return math.ceil(needed) * 2 ** (attempt - 1)


def runtime(job: Job, attempt: int, on_gpu: bool) -> int:
    """In minutes."""
    minutes = 10 + _rows(job) / 100_000
    if "model" in job.context:
        speed = _FLOPS["gpu"] if on_gpu else _FLOPS["cpu"] * job.context["threads"]
        flops_a_pass = _model_mb(job) * 2**20 / 2 * _length(job)  # two for each weight and token
        minutes += _passes(job) * (flops_a_pass / speed + 1e-3) / 60
    return math.ceil(minutes) * 2 ** (attempt - 1)


def _passes(job: Job) -> float:
    if job.rule == "train":
        epochs = job.context["model"].get("max_epochs") or job.context["model"].get("epochs") or 4
        return 3 * 2 * max(epochs * _rows(job), 150_000)
    if job.rule == "verify":
        return 30_000
    if job.rule == "measure":
        return 30_000 + 1000 * job.settings.get("examples", 0)
    options = [parse_method(name).options for name in job.settings["methods"]]
    most = max(int(option.get("steps") or option.get("samples") or 100) for option in options)
    return 3 * most * (job.settings["examples"] - job.settings.get("start", 0))


def _length(job: Job) -> int:
    return job.context["model"].get("max_length", 512)


def _rows(job: Job) -> int:
    record = job.input("corpus") / RECORD if "corpus" in job.inputs else None
    return json.loads(record.read_bytes())["sizes"].get("train", 0) if record and record.exists() else 0


def _model_mb(job: Job) -> float:
    name = next((name for name in ("source", "mixed") if name in job.inputs), None)
    source = job.input(name) if name else Path(job.context.get("source", ""))
    if not name and not (job.context.get("source") and source.is_dir()):
        return 100  # a BiLSTM with a vocabulary of its own
    sizes = [file.stat().st_size for file in source.glob("*") if file.suffix in (".safetensors", ".bin")]
    return sum(sizes) / 2**20 or _UNKNOWN_MODEL_MB
