"""The memory and time that a job asks of a cluster. They follow its stage, model and data, and double with a retry."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

from planted.pipeline.jobs import Job
from planted.pipeline.workload import Workload, common_workload, training_rows

_MB = 2**20
_BASE_MB = 1500  # torch, transformers, and the two Snakemake processes around a cluster job
_ROWS_PER_MB = 600
_READING_COPIES = 30  # the memory that reading a data file takes, in sizes of that file
_TRAINING_COPIES = 10  # of the weights, for their gradients, two moments, their average and the best so far
_INFERENCE_COPIES = 6
_MB_PER_TOKEN = 4  # for a batch's activations
_UNKNOWN_MODEL_MB = 450  # BERT-base, until the inputs exist
_SMALL_MODEL_MB = 20  # one that is not pretrained

_START_MINUTES = 10
_MAX_MINUTES = 6 * 60  # so that the last retry asks for a day at most. A job that times out resumes.
_SHORT_JOB_SECONDS = 300
_SECONDS_PER_ROW = 6e-4  # to read it
_SECONDS_PER_PASS = 1e-3  # beside the arithmetic
_CORE_FLOPS = 2e10  # this and the next are well below what the hardware reaches
_GPU_FLOPS = 5e12
_BYTES_PER_WEIGHT = 4


def mem_mb(job: Job, attempt: int) -> int:
    """Returns the megabytes to ask for. The first `attempt` is 1."""
    needed = _BASE_MB + training_rows(job) / _ROWS_PER_MB + _READING_COPIES * job.context.get("bytes", 0) / _MB
    if job.runs_model:
        workload = _workload(job)
        if workload.passes:
            copies = _TRAINING_COPIES if workload.trains else _INFERENCE_COPIES
            needed += _model_mb(job) * copies + _MB_PER_TOKEN * workload.tokens
    return math.ceil(needed) * 2 ** (attempt - 1)


def runtime(job: Job, attempt: int, on_gpu: bool) -> int:
    """Returns the minutes to ask for. The first `attempt` is 1."""
    minutes = math.ceil(_START_MINUTES + seconds(job, on_gpu) / 60)
    return min(minutes, _MAX_MINUTES) * 2 ** (attempt - 1)


def seconds(job: Job, on_gpu: bool) -> float:
    """Estimates the seconds that a job works, without the time that it takes to start."""
    reading = training_rows(job) * _SECONDS_PER_ROW
    if not job.runs_model:
        return reading
    workload = _workload(job)
    passes = workload.passes / 2 ** _race_round(job)  # each round leaves fewer methods
    weights = _model_mb(job) * _MB / _BYTES_PER_WEIGHT
    operations_per_pass = 2 * weights * workload.tokens
    flops = _GPU_FLOPS if on_gpu else _CORE_FLOPS * job.context["threads"]
    return reading + passes * (operations_per_pass / flops + _SECONDS_PER_PASS)


def grouped(jobs: dict[str, Job], on_gpu: bool) -> dict[str, Job]:
    """Returns the jobs, with the short ones of each rule in a group that shares one cluster allocation.

    A job that waits for another of its rule joins no group. This is settled once for a run, since the estimates move as
    the inputs appear.
    """
    with_groups = {}
    for name, job in jobs.items():
        waits_for_own_rule = any(jobs[needed].rule == job.rule for needed in job.inputs.values())
        group = None
        if not waits_for_own_rule and seconds(job, on_gpu) < _SHORT_JOB_SECONDS:
            group = f"short_{job.rule}{_race_round(job) or ''}"  # later rounds wait for earlier ones
        with_groups[name] = replace(job, group=group)
    return with_groups


def _race_round(job: Job) -> int:
    """Returns how many interim analyses of a race of methods come before this job."""
    return job.context.get("look", 0)


def _workload(job: Job) -> Workload:
    stage_module = job.stage.partition(":")[0]
    estimate = _estimator(stage_module.rpartition(".")[0])
    return estimate(job)


@cache
def _estimator(package: str) -> Callable[[Job], Workload]:
    """Returns the function that estimates a package's stages: that of its module `costs`, or else the common one."""
    if find_spec(f"{package}.costs"):
        return resolve_name(f"{package}.costs:workload")
    return common_workload


def _model_mb(job: Job) -> float:
    """Estimates the megabytes of all the weights that a job loads."""
    unknown_mb = _SMALL_MODEL_MB if job.context["model"].get("architecture") else _UNKNOWN_MODEL_MB
    total = 0.0
    for name in "source", "mixed", "helper":
        if not job.has(name):
            continue
        folder = job.source(name)
        if not folder.exists() and "start" in job.context:  # the model that a checkpoint is yet to be trained from
            folder = job.source("start")
        if not folder.is_file():  # a file holds word vectors, of which a model takes few
            total += _weights_mb(folder) or unknown_mb
    return total or _SMALL_MODEL_MB


def _weights_mb(folder: Path) -> float:
    """Returns the megabytes of the weight files in a folder, or 0 if it does not exist."""
    files = [file for file in folder.glob("*") if file.suffix in (".safetensors", ".bin")]
    return sum(file.stat().st_size for file in files) / _MB
