"""What to ask a cluster for. The estimates follow the model and the data, and double with each retry."""

import json
import math
import re
from typing import Any

from planted.config.methods import parse_method
from planted.pipeline.jobs import Job
from planted.store.files import RECORD

_BASE_MB = 1500  # torch, transformers, and the two Snakemake processes around a cluster job
_UNKNOWN_MODEL_MB = 450  # BERT-base, until the inputs exist
_MAX_MINUTES = 6 * 60  # so that the last retry asks for a day at most. A job that times out resumes.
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
    return min(math.ceil(minutes), _MAX_MINUTES) * 2 ** (attempt - 1)


def _passes(job: Job) -> float:
    if job.rule == "train":
        model, clean = job.context["model"], "split" not in job.inputs and "corpus" in job.inputs
        epochs = (None if clean else model.get("max_epochs")) or model.get("epochs")
        rows = min(model.get("epoch_rows") or _rows(job), _rows(job))
        return 3 * (1 if clean else 2) * (epochs * rows if epochs else max(4 * rows, 150_000))
    if job.rule == "verify":
        return 30_000
    if job.rule == "measure":
        samples = re.fullmatch(r"shapley-\w+-(\d+)", job.settings.get("pairs", ""))
        return 30_000 + 1000 * int(samples[1] if samples else 1) * job.settings.get("examples", 200)
    options = [parse_method(name).options for name in job.settings["methods"]]
    most = max(int(option.get("steps") or option.get("samples") or 100) for option in options)
    return 3 * most * (job.settings["examples"] - job.settings.get("start", 0))


def _length(job: Job) -> int:
    record = _corpus(job)
    return max(job.context["model"].get("max_length", 512), record.get("words", 0) * 3 // 2)  # documents are not cut


def _corpus(job: Job) -> dict[str, Any]:
    records = (job.input(name) / RECORD for name in ("corpus", "rows") if name in job.inputs)
    return next((json.loads(record.read_bytes()) for record in records if record.exists()), {})


def _rows(job: Job) -> int:
    return _corpus(job).get("sizes", {}).get("train", 0) if "corpus" in job.inputs else 0


def _model_mb(job: Job) -> float:
    folders = [job.source(name) for name in ("source", "mixed", "helper") if job.has(name)]
    sizes = [
        sum(file.stat().st_size for file in folder.glob("*") if file.suffix in (".safetensors", ".bin")) / 2**20
        for folder in folders
        if not folder.is_file()
    ]
    return sum(size or _UNKNOWN_MODEL_MB for size in sizes) or 100  # a small model that starts from nothing
