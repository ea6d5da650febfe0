"""Runs one job of a plan. Progress and the cause of a failure go to the terminal, and everything to the log."""

import errno
import glob
import json
import logging
import os
import re
import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

from planted.errors import PlantedError
from planted.pipeline.gpus import claim_gpu
from planted.pipeline.jobs import STATE, Job, versions
from planted.pipeline.locks import lock_any
from planted.progress import log
from planted.store.files import check_folder, digest, file_digest, read_record, remove, write_text

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def main(plan: Path, output: Path, log_file: Path, threads: int) -> NoReturn:
    job = Job(**json.loads(plan.read_bytes())[output.as_posix()])
    job.context["threads"] = min(job.context.get("threads", 1), threads)
    _route_output(job, log_file)
    status = 1
    try:
        started = time.monotonic()
        execute(job)
        log.debug("finished in %.1f s", time.monotonic() - started)
        status = 0
    except Exception as error:
        log.debug("traceback", exc_info=True)
        log.error("FAILED: %s", explain_failure(error, job, log_file))
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:  # the log lies on the full disk
            continue
    os._exit(status)  # taking torch apart object by object would cost another second


def execute(job: Job) -> None:
    for variable in _THREAD_VARIABLES:
        os.environ[variable] = str(job.context["threads"])
    if job.rule != "fetch":
        os.environ["HF_HUB_OFFLINE"] = "1"
    lock_any([Path(job.results, STATE, "locks", digest(job.output))], "waiting for an earlier job that writes this")
    # Snakemake removed the output before this job, so if it is there, a job that outlived an earlier run has made it.
    if job.path.exists() and not job.path.name.startswith(".stamp") and read_record(job.path)["code"] == job.code:
        log.debug("an earlier job has finished this")
        return
    for leftover in job.path.parent.glob(f".{glob.escape(job.path.name)}.*.tmp"):
        remove(leftover)
    gpu_jobs = job.context.pop("gpu_jobs", 1)  # it has no bearing on whether unfinished work can be kept
    if job.context.get("device") in ("auto", "cuda"):
        claim_gpu(gpu_jobs)
    _prepare_scratch(job)
    resolve_name(job.stage)(job)
    remove(job.scratch)


def _prepare_scratch(job: Job) -> None:
    """Checks the inputs, and keeps unfinished work only if it came from the same inputs, code and set-up."""
    paths = [job.input(name) for name in sorted(job.inputs)]
    contents = [check_folder(path)["files"] if path.is_dir() else file_digest(path) for path in paths]
    origin = digest([job.code, job.context, contents, versions()])
    marker = job.scratch / "origin"
    if not (marker.exists() and marker.read_bytes() == origin.encode()):
        remove(job.scratch)
        write_text(marker, origin)


def explain_failure(error: Exception, job: Job, log_file: Path) -> str:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    # Libraries written in C++ and Rust report a full disk in their own exceptions.
    if any(os.strerror(code) in str(cause) for cause in causes for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        return f"The disk that holds {job.results} is full. Free some space (`planted clean` helps) and run again."
    if isinstance(error, PlantedError):
        return str(error)
    return f"{type(error).__name__}: {error} (the traceback is in {log_file})"


def _route_output(job: Job, log_file: Path) -> None:
    terminal = logging.StreamHandler(os.fdopen(os.dup(2), "w"))
    terminal.setLevel(logging.INFO)
    name = re.sub(r"-[0-9a-f]{10}\b|\.parquet$|/\.stamp.*", "", job.output.partition("/")[2])
    terminal.setFormatter(logging.Formatter(f"[{job.rule} {name}] %(message)s"))
    log_file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(log_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    everything = logging.StreamHandler(sys.stderr)
    everything.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.raiseExceptions = False
    log.handlers, log.propagate = [terminal, everything], False
    log.setLevel(logging.DEBUG)
