"""Runs one job of a plan. Progress and the cause of a failure go to the terminal, and everything to the log."""

import errno
import glob
import json
import logging
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from urllib.error import URLError

from planted.errors import PlantedError
from planted.pipeline.gpus import settle_device
from planted.pipeline.jobs import STATE, Job, versions
from planted.pipeline.locks import lock_any
from planted.pipeline.paths import any_changed
from planted.pipeline.undeclared import watch
from planted.progress import CLEAR, log
from planted.store.files import digest, read_record, remove, write_json, write_text
from planted.store.fingerprint import package_state, stage_fingerprint

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def run(job: Job, log_file: Path, cores: int) -> int:
    """Returns the exit status. It takes over the process's output and environment."""
    job.context["threads"] = threads_of(job, cores)
    set_environment(job.context["threads"], offline=job.rule != "fetch")
    _route_output(job, log_file)
    status, started = 1, time.monotonic()
    _note(job, started=time.time())
    try:
        execute(job)
        log.debug("finished in %.1f s", time.monotonic() - started)
        _note(job, seconds=time.monotonic() - started)
        status = 0
    except (Exception, SystemExit) as error:
        log.debug("traceback", exc_info=True)
        log.error("FAILED: %s", explain_failure(error, job, log_file))
        if is_final(error, job):
            _note(job, refused=str(error))
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):  # the log lies on the full disk
            stream.flush()
    return status


def threads_of(job: Job, cores: int) -> int:
    return min(job.context.get("threads", 1), cores)


def set_environment(threads: int, offline: bool) -> None:
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)) | ({"HF_HUB_OFFLINE": "1"} if offline else {}))
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for repeatable sums. CUDA reads it when it starts.


def _note(job: Job, **facts: Any) -> None:
    with suppress(OSError):
        write_json(job.outcome, facts)


def execute(job: Job) -> None:
    if job.package != package_state() and job.code != stage_fingerprint(job.stage, *job.modules):
        raise PlantedError("planted's own code has changed since this run began. Run again.")
    job.check_reads()
    lock_any([Path(job.results, STATE, "locks", digest(job.output))], "waiting for an earlier job that writes this")
    # Snakemake removed the output before this job, so if it is there, a job that outlived an earlier run has made it.
    if job.path.exists() and not job.is_stamp and read_record(job.path)["code"] == job.code:
        log.debug("an earlier job has finished this")
        return
    for leftover in job.path.parent.glob(f".{glob.escape(job.path.name)}.*.tmp"):
        remove(leftover)
    gpu_jobs = job.context.pop("gpu_jobs", 1)  # it has no bearing on whether unfinished work can be kept
    if job.context.get("device") in ("auto", "cuda"):
        settle_device(job, gpu_jobs)
    _prepare_scratch(job)
    stage = resolve_name(job.stage)
    watch(job)
    stage(job)
    remove(job.scratch)


def _prepare_scratch(job: Job) -> None:
    """Checks the inputs, and keeps unfinished work only if it came from the same inputs, code and set-up."""
    origin = digest([job.code, job.context, job.contents, versions()])
    marker, note = job.scratch / "origin", job.scratch / "seen"
    seen = json.loads(note.read_bytes()) if note.exists() else {}
    if marker.exists() and marker.read_bytes() == origin.encode() and not any_changed(seen):
        job.seen.update(seen)
    else:
        remove(job.scratch)
        write_text(marker, origin)


def is_final(error: BaseException, job: Job) -> bool:
    """Whether the input is at fault, so that more memory, more time or another try cannot help."""
    passing = any(
        isinstance(cause, MemoryError | ConnectionError | TimeoutError | URLError) for cause in _causes(error)
    )
    return isinstance(error, PlantedError) and not (passing or job.rule == "fetch" or "Out of memory" in str(error))


def _causes(error: BaseException) -> list[BaseException]:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes


def explain_failure(error: BaseException, job: Job, log_file: Path) -> str:
    causes = _causes(error)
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
    terminal.setFormatter(logging.Formatter(f"{CLEAR * os.isatty(2)}[{job.rule} {name}] %(message)s"))
    log_file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(log_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    everything = logging.StreamHandler(sys.stderr)
    everything.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.raiseExceptions = False
    log.handlers, log.propagate = [terminal, everything], False
    log.setLevel(logging.DEBUG)
