"""Paying for imports once in a run: a local job is forked from a process that has done nothing but import.

The command that Snakemake starts stays in its place. It hands its terminal to the fork, and takes the fork with it if
it is killed. Whenever forking is not safe, that command runs the job itself.
"""

import atexit
import gc
import importlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from planted.pipeline.jobs import Job

BOOT = Path(__file__).with_name("boot.py")
_ADDRESS = "PLANTED_WARM"
_COLD = b"cold"


def start(plan: Path, threads: int) -> None:
    """The process lives as long as this one does. Its socket lies in a folder that only the user can enter."""
    if sys.platform != "linux":  # system libraries elsewhere do not survive a fork
        return
    folder = tempfile.mkdtemp(prefix="planted-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with socket.socket(socket.AF_UNIX) as listener, suppress(OSError):  # such as a path too long for a socket
        listener.bind(address := f"{folder}/jobs")
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", str(BOOT), "--serve", str(listener.fileno()), str(plan), str(threads)]
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=[listener.fileno()]
        )
        atexit.register(server.communicate)
        os.environ[_ADDRESS] = address


def hand_over(output: str, log: str, threads: int) -> int | None:
    """The job's exit status, or None if the caller must run it."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[_ADDRESS])
            socket.send_fds(connection, [b"."], [1, 2])
            connection.sendall(json.dumps([output, log, threads, dict(os.environ)]).encode() + b"\n")
            reply = connection.makefile("rb").read()
        except (KeyError, OSError):
            return None
    if reply == b"started":
        print(f"FAILED: the job for {output} was killed. If memory ran out, lower --cores.", file=sys.stderr)
    return int(reply != b"started, done") if reply.startswith(b"started") else None


def serve(descriptor: int, plan: Path, threads: int) -> NoReturn:
    from planted.pipeline import runner
    from planted.pipeline.jobs import read_plan

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    runner.set_environment(threads, offline=True)  # libraries read it when they are imported
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # so that an import which asks for CUDA does not start it
    listener, jobs, usable = socket.socket(fileno=descriptor), read_plan(plan), True
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:  # it closes when Snakemake ends
        _reap()
        with listener.accept()[0] as connection, suppress(OSError, ValueError):  # the caller may have been killed
            streams = socket.recv_fds(connection, 1, 2)[1]
            with connection.makefile("rb") as lines:
                output, log, cores, environment = json.loads(lines.readline())
            job = jobs[output]
            fits = job.rule != "fetch" and runner.threads_of(job, cores) == threads
            usable = usable and (not fits or _prepare(job))
            if not (fits and usable):
                connection.sendall(_COLD)
            elif os.fork() == 0:
                listener.close()
                _become_job(connection, streams, environment, job, Path(log), cores)
            for stream in streams:
                os.close(stream)
    _reap()
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    os._exit(0)


def _prepare(job: "Job") -> bool:
    """Imports what the job will, and says whether this process can still be forked."""
    modules = [job.stage.partition(":")[0], *job.modules, "pandas", "pyarrow.compute"]  # pyarrow asks for these later
    if job.rule == "train":
        modules.append("torch._dynamo")  # the first optimiser imports it
    try:
        for module in modules:
            importlib.import_module(module)
    except Exception:  # the job will meet it again, and report it
        return False
    for name in "source", "mixed":
        with suppress(Exception):  # it is no transformer, or the job will say what is wrong with it
            kind = json.loads((job.source(name) / "config.json").read_bytes())["model_type"].replace("-", "_")
            importlib.import_module("planted.models.subjects.pretrained")
            importlib.import_module(f"transformers.models.{kind}.modeling_{kind}")
    gc.freeze()
    return not cuda_started()


def cuda_started() -> bool:
    """torch knows of a context. That the driver alone has started shows in the files that it holds open."""
    torch: Any = sys.modules.get("torch")
    opened = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return bool(torch and torch.cuda.is_initialized()) or "/dev/nvidia-uvm" in opened


def _become_job(
    connection: socket.socket, streams: list[int], environment: dict[str, str], job: "Job", log: Path, cores: int
) -> NoReturn:
    from planted.pipeline import runner

    def follow_caller() -> None:
        with suppress(OSError):
            connection.recv(1)
        os._exit(1)

    try:
        connection.sendall(b"started")
        threading.Thread(target=follow_caller, daemon=True).start()
        for place, stream in enumerate([os.open(os.devnull, os.O_RDONLY), *streams]):
            os.dup2(stream, place)
            os.close(stream)
        os.environ.clear()
        os.environ.update(environment)
        importlib.invalidate_caches()
        connection.sendall(b", failed" if runner.run(job, log, cores) else b", done")
        connection.shutdown(socket.SHUT_WR)  # a process that the job has left behind would hold it open
    finally:
        os._exit(0)


def _reap() -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            continue
