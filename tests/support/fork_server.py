"""Starts the workflow tests' commands from a process that has imported the libraries already.

A tiny run spends most of its time on importing Snakemake, torch and transformers. So each pytest worker keeps one
server that has done that. A test starts `planted` or `snakemake` as ever, and `forking/sitecustomize.py` sends the new
process's arguments, folder, environment and open files to the server. A fork of the server then runs the command, and
the process that the test started ends with the fork's exit status.

A command loads whichever copy of planted is on its path. But a fork still differs from a real process: it has the
server's hash seed and resource limits, it is outside the caller's process group, and the libraries are there before it
asks for them. A test that depends on any of that is marked `real_processes`.
"""

import atexit
import compileall
import fcntl
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import types
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from py_compile import PycInvalidationMode

ADDRESS = "PLANTED_TESTS_FORK_SERVER"
DECLINED = b"declined"
CLIENT_FOLDER = Path(__file__).with_name("forking")
SOURCE = Path(__file__).parents[2] / "src"
LIBRARIES = [
    "chardet",
    "faker",
    "jinja2",
    "matplotlib.backends.backend_svg",
    "matplotlib.figure",
    "pandas",
    "pyarrow.compute",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pydantic.main",
    "requests",
    "rich.console",
    "safetensors.torch",
    "scipy.stats",
    "sklearn.feature_extraction.text",
    "sklearn.linear_model",
    "sklearn.metrics",
    "snakemake.cli",
    "snakemake.executors.local",
    "snakemake.report.html_reporter",
    "snakemake_executor_plugin_slurm",
    "torch._dynamo",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
    "typer",
    "yte",
]
# Python or a library reads the variables that start like this only once, so a fork cannot take other values.
READ_AT_START = ("CUDA_", "HF_", "HOME", "LANG", "LC_", "MKL_", "OMP_", "OPENBLAS_", "PYTHON", "TMPDIR", "TORCH_")
SET_IN_THE_FORK = ("HF_HUB_OFFLINE", "PYTHONPATH")
MOST_DESCRIPTORS = 64
SPARE_DESCRIPTORS_FROM = 200


def can_fork():
    """Says whether forks are safe here. Elsewhere system libraries do not survive one, and neither does CUDA."""
    return sys.platform == "linux" and not Path("/dev/nvidiactl").exists()


@contextmanager
def running():
    """Starts a server, and yields its address. Commands wait in the socket's queue until it has done its imports."""
    with tempfile.TemporaryDirectory(prefix="forks-") as folder, socket.socket(socket.AF_UNIX) as listener:
        address = f"{folder}/socket"
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[listener.fileno()]):
            listener.close()  # if the server dies, a command must be refused, and not left waiting
            yield address


def serve(listener):
    """Forks for each connection, until pytest closes this process's input."""
    gc.set_threshold(200_000)  # the imports make a million lasting objects
    # Where PYTHONDONTWRITEBYTECODE is set, each job would compile planted anew. A hash stays valid in a copy too.
    compileall.compile_dir(SOURCE, quiet=2, invalidation_mode=PycInvalidationMode.CHECKED_HASH)
    settings = settings_in(os.environ)
    for library in LIBRARIES:
        importlib.import_module(library)
    fingerprint_all_modules()
    gc.freeze()
    while True:
        ready, _, _ = select.select([sys.stdin, listener], [], [])
        reap()
        if sys.stdin in ready:
            os._exit(0)
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            try:
                supervise(connection, settings)
            finally:
                os._exit(0)
        connection.close()


def fingerprint_all_modules():
    """Fills planted's cache of its modules' fingerprints. Parsing them is half of the time that a plan takes."""
    from planted.store.fingerprint import stage_fingerprint

    modules = []
    for file in SOURCE.rglob("*.py"):
        parts = file.relative_to(SOURCE).with_suffix("").parts
        modules.append(".".join(parts).removesuffix(".__init__"))
    stage_fingerprint("planted.cli.main:main", *modules)


def reap():
    """Collects the forks that have ended."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            continue


def settings_in(environment):
    """Returns the variables in which a command must agree with the server."""
    settings = {}
    for name, value in environment.items():
        if name.startswith(READ_AT_START) and name not in SET_IN_THE_FORK:
            settings[name] = value
    return settings


def supervise(connection, settings):
    """Runs a command in a second fork, and replies with its exit status. If the caller dies, so does the command."""
    _, descriptors, _, _ = socket.recv_fds(connection, 1, MOST_DESCRIPTORS)
    with connection.makefile("rb") as stream:
        request = json.loads(stream.readline())
    if request["prefix"] != sys.prefix or settings_in(request["environment"]) != settings:
        connection.sendall(DECLINED)
        return

    os.setsid()
    command = os.fork()
    if command == 0:
        connection.close()
        take_over(request, descriptors)
        os._exit(run_as_python_would(request))
    for descriptor in descriptors:
        os.close(descriptor)

    def follow_caller():
        with suppress(OSError):
            connection.recv(1)
        os.killpg(0, signal.SIGKILL)  # this process's own group, which `setsid` began

    threading.Thread(target=follow_caller, daemon=True).start()
    _, status = os.waitpid(command, 0)
    connection.sendall(str(os.waitstatus_to_exitcode(status)).encode())


def take_over(request, descriptors):
    """Gives this process the caller's open files, folder, environment and path, and random states of its own."""
    spares = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, SPARE_DESCRIPTORS_FROM) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for spare, number in zip(spares, request["descriptors"], strict=True):
        os.dup2(spare, number)
        os.close(spare)

    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv = request["argv"]
    sys.path[:] = request["path"]
    importlib.invalidate_caches()

    # A job server loads planted from beside its script, and goes offline before it imports the libraries.
    is_job_server = "--serve" in sys.argv
    if is_job_server or PathFinder.find_spec("planted").origin != sys.modules["planted"].__file__:
        forget_planted()
    sys.modules["huggingface_hub.constants"].HF_HUB_OFFLINE = is_job_server or os.environ.get("HF_HUB_OFFLINE") == "1"
    sys.modules["numpy"].random.seed()
    sys.modules["torch"].default_generator.seed()


def forget_planted():
    """Makes the next import of planted load it anew."""
    for name in list(sys.modules):
        if name.partition(".")[0] == "planted":
            del sys.modules[name]


def run_as_python_would(request):
    """Runs the command, waits for its threads, calls its exit handlers, and returns its exit status."""
    status = 0
    try:
        run_main(request)
    except SystemExit as ending:
        if isinstance(ending.code, int):
            status = ending.code
        elif ending.code is not None:
            print(ending.code, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return status


def run_main(request):
    """Runs the script, the module after `-m`, or the code after `-c`."""
    first = sys.argv[0]
    is_script = first not in ("-c", "-m")
    if not request["safe_path"]:
        sys.path.insert(0, os.path.dirname(os.path.realpath(first)) if is_script else "")
    if is_script:
        runpy.run_path(first, run_name="__main__")
        return
    module_or_code = request["orig_argv"][-len(sys.argv)]
    if first == "-m":
        runpy.run_module(module_or_code, run_name="__main__", alter_sys=True)
    else:
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        exec(compile(module_or_code, "<string>", "exec"), vars(main))


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
