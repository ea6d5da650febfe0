"""What every test runs under: one thread, a cache of its own and, in `workflow/`, commands that start quickly."""

import os
import uuid
from contextlib import ExitStack
from pathlib import Path

import fork_server
import pytest

WORKFLOW_TESTS = Path(__file__).with_name("workflow")
SERVER_ADDRESS = pytest.StashKey[str]()

os.environ["PLANTED_VERBOSE"] = "1"  # tests count the jobs in the workflow's log
os.environ["TOKENIZERS_PARALLELISM"] = "false"
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"


def pytest_addoption(parser):
    parser.addoption("--real-processes", action="store_true", help="Fork no command from the tests' fork server.")


def pytest_configure(config):
    config.addinivalue_line("markers", "real_processes: starts its commands as a user does, without the fork server")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Points a workflow test's commands to the fork server. A fixture would come after those of the test's module."""
    wants_real_processes = item.config.getoption("--real-processes") or item.get_closest_marker("real_processes")
    with pytest.MonkeyPatch.context() as patch:
        if item.path.is_relative_to(WORKFLOW_TESTS) and fork_server.can_fork() and not wants_real_processes:
            patch.setenv(fork_server.ADDRESS, server_address(item.config))
            patch.setenv("PYTHONPATH", str(fork_server.CLIENT_FOLDER), prepend=os.pathsep)
        return (yield)


def server_address(config):
    """Returns the address of this worker's fork server, which the first call starts."""
    if SERVER_ADDRESS not in config.stash:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        config.stash[SERVER_ADDRESS] = stack.enter_context(fork_server.running())
    return config.stash[SERVER_ADDRESS]


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Keeps the models' stored answers out of the user's cache, and apart for each test."""
    monkeypatch.setenv("PLANTED_CACHE", str(tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4().hex}"))


@pytest.fixture
def no_checks(monkeypatch):
    """For tests that watch the methods' passes: leaves out those that check the model."""
    monkeypatch.setattr("planted.models.subjects.transformer.Transformer.confirm", lambda model, examples: None)
    monkeypatch.setattr("planted.methods.vanishing.VanishingGradientCheck.of", lambda residue, method: None)
