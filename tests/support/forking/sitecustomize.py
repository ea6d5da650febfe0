"""Hands a slow command to the tests' fork server, which `tests/support/fork_server.py` describes.

Python imports this file when it starts, if the folder is on PYTHONPATH. Each job of a run does too, so it imports
little until it knows that the command is a slow one.
"""

import os
import sys

ADDRESS = "PLANTED_TESTS_FORK_SERVER"
DECLINED = b"declined"


def is_slow_to_start():
    """Says whether this process is `planted`, Snakemake, a run's job server, or was given `-X forked`."""
    if "--threads" in sys.argv:  # the libraries read the number when they are imported
        return sys.argv[sys.argv.index("--threads") + 1 :][:1] == ["1"]
    if sys.argv[1:2] == ["--serve"]:
        threads = sys.argv[-1]
        return threads == "1"
    is_command = os.path.basename(sys.argv[0]) in ("planted", "snakemake")
    return is_command or sys.orig_argv[1:4] == ["-P", "-m", "snakemake"] or "forked" in sys._xoptions


def open_descriptors():
    """Returns the file descriptors that this process was started with."""
    names = os.listdir("/proc/self/fd")
    return [int(name) for name in names if os.path.lexists(f"/proc/self/fd/{name}")]  # less that of the listing


def hand_over():
    """Waits while a fork runs this process's command, and ends as the fork did. Returns if the server declines."""
    import json
    import socket

    descriptors = open_descriptors()
    request = {
        "prefix": sys.prefix,
        "argv": sys.argv,
        "orig_argv": sys.orig_argv,
        "path": sys.path,
        "safe_path": sys.flags.safe_path,
        "folder": os.getcwd(),
        "environment": dict(os.environ),
        "descriptors": descriptors,
    }
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ[ADDRESS])
        socket.send_fds(connection, [b"."], descriptors)
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile("rb") as stream:
            reply = stream.read()
    if reply == DECLINED:
        return
    status = int(reply)
    if status < 0:  # a signal ended the fork
        os.kill(os.getpid(), -status)
    os._exit(status)


if ADDRESS in os.environ and is_slow_to_start():
    hand_over()
