"""A fork server, which pays for imports once in a run: local jobs are forked from a process that has only imported.

The command that Snakemake starts for a job is the server's client. It hands its terminal to the fork and waits, and if
it is killed, the fork ends too. Whenever forking is not safe, the client runs the job itself.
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
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

if TYPE_CHECKING:
    from planted.pipeline.jobs import Job

BOOT = Path(__file__).with_name("boot.py")
_ADDRESS_VARIABLE = "PLANTED_WARM"
_OUTPUT_DESCRIPTORS = [1, 2]  # stdout and stderr

# A client is told `_DECLINED`, or else `_STARTED` and, unless the fork is killed, one of the other two.
_DECLINED = b"cold"
_STARTED = b"started"
_DONE = b", done"
_FAILED = b", failed"


class _Request(NamedTuple):
    """What a client tells the server, as one line of JSON."""

    output: str
    log: str
    cores: int
    environment: dict[str, str]


def start(plan: Path, threads: int) -> None:
    """Starts the server, which lives as long as this process. Its socket lies in a folder that only the user enters."""
    if sys.platform != "linux":  # system libraries elsewhere do not survive a fork
        return
    folder = tempfile.mkdtemp(prefix="planted-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    address = f"{folder}/jobs"
    with socket.socket(socket.AF_UNIX) as listener, suppress(OSError):  # such as a path too long for a socket
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", str(BOOT), "--serve", str(listener.fileno()), str(plan), str(threads)]
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=[listener.fileno()]
        )
        atexit.register(server.communicate)
        os.environ[_ADDRESS_VARIABLE] = address


def hand_over(output: str, log: str, threads: int) -> int | None:
    """Asks the server to run the job for `output`. Returns its exit status, or None if the caller must run it."""
    request = _Request(output, log, threads, dict(os.environ))
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ[_ADDRESS_VARIABLE])
            socket.send_fds(connection, [b"."], _OUTPUT_DESCRIPTORS)
            connection.sendall(json.dumps(request).encode() + b"\n")
            reply = connection.makefile("rb").read()
        except (KeyError, OSError):
            return None
    if not reply.startswith(_STARTED):
        return None
    if reply == _STARTED:
        print(f"FAILED: the job for {output} was killed. If memory ran out, lower --cores.", file=sys.stderr)
    return 0 if reply == _STARTED + _DONE else 1


def serve(descriptor: int, plan: Path, threads: int) -> NoReturn:
    """Forks a job for each client of the listening socket `descriptor`, until Snakemake ends."""
    from planted.pipeline import runner
    from planted.pipeline.jobs import read_plan

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    runner.set_environment(threads, offline=True)  # libraries read it when they are imported
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # so that an import which asks for CUDA does not start it
    listener = socket.socket(fileno=descriptor)
    jobs = read_plan(plan)
    can_fork = True
    while _wait_for_client(listener):
        _reap_finished_forks()
        connection, _ = listener.accept()
        with connection, suppress(OSError, ValueError):  # the client may have been killed
            streams, request = _receive(connection)
            job = jobs[request.output]
            # The imported libraries are offline, and their number of threads is fixed.
            suits_server = job.rule != "fetch" and runner.threads_of(job, request.cores) == threads
            if suits_server and can_fork:
                can_fork = _import_modules_of(job)
            if not (suits_server and can_fork):
                connection.sendall(_DECLINED)
            elif os.fork() == 0:
                listener.close()
                _run_in_fork(connection, streams, request, job)
            for stream in streams:
                os.close(stream)
    _reap_finished_forks()
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    os._exit(0)


def _wait_for_client(listener: socket.socket) -> bool:
    """Waits until a client connects. Returns False once Snakemake has ended, which closes this process's stdin."""
    readable, _, _ = select.select([sys.stdin, listener], [], [])
    return sys.stdin not in readable


def _receive(connection: socket.socket) -> tuple[list[int], _Request]:
    """Returns the descriptors of a client's stdout and stderr, and its request."""
    _, streams, _, _ = socket.recv_fds(connection, 1, len(_OUTPUT_DESCRIPTORS))
    with connection.makefile("rb") as lines:
        return streams, _Request(*json.loads(lines.readline()))


def _import_modules_of(job: "Job") -> bool:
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
            config = json.loads((job.source(name) / "config.json").read_bytes())
            model_type = config["model_type"].replace("-", "_")
            importlib.import_module("planted.models.subjects.pretrained")
            importlib.import_module(f"transformers.models.{model_type}.modeling_{model_type}")
    gc.freeze()
    return not cuda_started()


def cuda_started() -> bool:
    """Says whether this process has started CUDA, which does not survive a fork."""
    torch: Any = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return True
    # torch knows only of a context. That the driver alone has started shows in the files that it holds open.
    return any(os.path.realpath(link) == "/dev/nvidia-uvm" for link in Path("/proc/self/fd").iterdir())


def _run_in_fork(connection: socket.socket, streams: list[int], request: _Request, job: "Job") -> NoReturn:
    """Runs the job with the client's terminal and environment, tells the client how it ended, and exits."""
    from planted.pipeline import runner

    def exit_with_client() -> None:
        with suppress(OSError):
            connection.recv(1)
        os._exit(1)

    try:
        connection.sendall(_STARTED)
        threading.Thread(target=exit_with_client, daemon=True).start()
        no_input = os.open(os.devnull, os.O_RDONLY)
        for standard_descriptor, stream in enumerate([no_input, *streams]):
            os.dup2(stream, standard_descriptor)
            os.close(stream)
        os.environ.clear()
        os.environ.update(request.environment)
        importlib.invalidate_caches()
        status = runner.run(job, Path(request.log), request.cores)
        connection.sendall(_DONE if status == 0 else _FAILED)
        connection.shutdown(socket.SHUT_WR)  # a process that the job has left behind would hold it open
    finally:
        os._exit(0)


def _reap_finished_forks() -> None:
    """Collects the forks that have ended, so that they leave no zombie processes."""
    with suppress(ChildProcessError):
        while True:
            pid, _ = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
