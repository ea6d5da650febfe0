"""The tests' own fork server. If it declined every command, the other tests would only be slower."""

import os
import signal
import subprocess

import fork_server
import pytest
import torch._dynamo  # noqa: F401 (it changes this process's environment, as any test that trains does)
from experiments import PYTHON, call

IS_FORKED = "import sys; print('torch' in sys.modules)"


@pytest.fixture(autouse=True)
def only_with_a_server():
    if fork_server.ADDRESS not in os.environ:
        pytest.skip("commands start as real processes here")


def test_a_command_is_forked_unless_the_libraries_would_read_other_settings(tmp_path):
    assert call([*PYTHON, "-c", IS_FORKED], tmp_path) == "True\n"
    assert call([*PYTHON, "-c", IS_FORKED], tmp_path, env=os.environ | {"OMP_NUM_THREADS": "2"}) == "False\n"


def test_a_fork_has_its_callers_folder_environment_input_and_arguments(tmp_path):
    code = "import os, sys; print(os.getcwd(), os.environ['WORD'], input(), sys.argv[1])"
    output = call([*PYTHON, "-c", code, "three"], tmp_path, env=os.environ | {"WORD": "one"}, input="two\n")
    assert output == f"{tmp_path} one two three\n"


@pytest.mark.parametrize(
    ("code", "status"),
    [("raise SystemExit(3)", 3), ("1 / 0", 1), ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL)],
)
def test_the_caller_ends_as_its_fork_did(code, status):
    assert subprocess.run([*PYTHON, "-c", code], check=False).returncode == status
