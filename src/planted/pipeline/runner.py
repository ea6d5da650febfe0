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
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from urllib.error import URLError

from planted.errors import PlantedError
from planted.pipeline.gpus import settle_device
from planted.pipeline.jobs import STATE, Job, Outcome, versions
from planted.pipeline.locks import lock_any
from planted.pipeline.paths import any_changed
from planted.pipeline.undeclared import watch
from planted.progress import CLEAR, log
from planted.store.files import digest, read_record, remove, write_json, write_text
from planted.store.fingerprint import package_state, stage_fingerprint

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
_TRANSIENT_ERRORS = (MemoryError, ConnectionError, TimeoutError, URLError)
_FULL_DISK_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_HASHES_AND_SUFFIXES = r"-[0-9a-f]{10}\b|\.parquet$|/\.stamp.*"
_STDOUT = 1
_STDERR = 2


def run(job: Job, log_file: Path, cores: int) -> int:
    """Runs a job, and returns its exit status. It takes over the process's output and environment."""
    job.context["threads"] = threads_of(job, cores)
    set_environment(job.context["threads"], offline=job.rule != "fetch")
    _route_output(job, log_file)
    started = time.monotonic()
    _tell_monitor(job, Outcome(started=time.time()))
    try:
        execute(job)
        seconds = time.monotonic() - started
        log.debug("finished in %.1f s", seconds)
        _tell_monitor(job, Outcome(seconds=seconds))
        status = 0
    except (Exception, SystemExit) as error:
        log.debug("traceback", exc_info=True)
        log.error("FAILED: %s", explain_failure(error, job, log_file))
        if is_final(error, job):
            _tell_monitor(job, Outcome(refused=str(error)))
        status = 1
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):  # the log may lie on a full disk
            stream.flush()
    return status


def threads_of(job: Job, cores: int) -> int:
    """Returns the threads that a job uses: as many as it asks for, up to the cores that Snakemake gave it."""
    return min(job.context.get("threads", 1), cores)


def set_environment(threads: int, offline: bool) -> None:
    """Sets the variables that the numerical libraries and the hub's client read when they are imported."""
    for variable in _THREAD_VARIABLES:
        os.environ[variable] = str(threads)
    if offline:
        os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for repeatable sums. CUDA reads it when it starts.


def _tell_monitor(job: Job, outcome: Outcome) -> None:
    with suppress(OSError):
        write_json(job.outcome, asdict(outcome))


def execute(job: Job) -> None:
    """Checks that the code and the user's files are still as planned, locks the output, and calls the job's stage."""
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
    origin = digest([job.code, job.context, job.input_checksums, versions()])
    origin_file = job.scratch / "origin"
    seen_file = job.scratch / "seen"
    seen = json.loads(seen_file.read_bytes()) if seen_file.exists() else {}
    same_origin = origin_file.exists() and origin_file.read_bytes() == origin.encode()
    if same_origin and not any_changed(seen):
        job.seen.update(seen)
    else:
        remove(job.scratch)
        write_text(origin_file, origin)


def is_final(error: BaseException, job: Job) -> bool:
    """Says whether the job's input is at fault, so that more memory, more time or another try cannot help."""
    if not isinstance(error, PlantedError) or job.rule == "fetch" or "Out of memory" in str(error):
        return False
    return not any(isinstance(cause, _TRANSIENT_ERRORS) for cause in _causes(error))


def _causes(error: BaseException) -> list[BaseException]:
    """Returns an error, followed by the chain of errors that led to it."""
    causes: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in causes:
        causes.append(cause)
        cause = cause.__cause__ or cause.__context__
    return causes


def explain_failure(error: BaseException, job: Job, log_file: Path) -> str:
    """Returns the line that tells the user why a job failed."""
    # Libraries written in C++ and Rust report a full disk in their own exceptions, so only the text tells.
    messages = "\n".join(str(cause) for cause in _causes(error))
    if any(os.strerror(code) in messages for code in _FULL_DISK_CODES):
        return f"The disk that holds {job.results} is full. Free some space (`planted clean` helps) and run again."
    if isinstance(error, PlantedError):
        return str(error)
    return f"{type(error).__name__}: {error} (the traceback is in {log_file})"


def _route_output(job: Job, log_file: Path) -> None:
    """Sends all of the process's output to the log file, and planted's own messages to the terminal as well."""
    short_name = re.sub(_HASHES_AND_SUFFIXES, "", job.output.partition("/")[2])
    clear_line = CLEAR if os.isatty(_STDERR) else ""
    to_terminal = logging.StreamHandler(os.fdopen(os.dup(_STDERR), "w"))
    to_terminal.setLevel(logging.INFO)
    to_terminal.setFormatter(logging.Formatter(f"{clear_line}[{job.rule} {short_name}] %(message)s"))

    log_file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(log_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(descriptor, _STDOUT)
    os.dup2(descriptor, _STDERR)
    to_file = logging.StreamHandler(sys.stderr)
    to_file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))

    logging.raiseExceptions = False
    log.handlers = [to_terminal, to_file]
    log.propagate = False
    log.setLevel(logging.DEBUG)
