"""How jobs start: from one warm process, which changes nothing about them."""

import json
import os
import pty
import shutil
import signal
import stat
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from experiments import all_scores, command, in_process, snakemake, tiny, wait_for, with_first_on_path, write_corpus

pytestmark = pytest.mark.real_processes

METHODS = """
import os, torch

def first(example):
    torch.left_behind = True
    print("said by the first")
    return example.input_ids

def second(example):
    assert not hasattr(torch, "left_behind")
    torch.left_too = True
    return example.input_ids

def dies(example):
    os.kill(os.getpid(), 9)
"""
WAITING = """
import os, pathlib, time

def waits(example):
    pathlib.Path("address").write_text(os.environ.get("PLANTED_WARM", ""))
    while pathlib.Path("hold").exists():
        time.sleep(0.02)
    return example.input_ids
"""
CONFIG = tiny(methods=["gxi-logit", "mine:first", "mine:second"])
COUNT = """
import os, sys
def count(event, arguments):
    if event == "import" and arguments[0] == "torch":
        with open(os.environ["COUNTS"], "a") as file:
            file.write(".")
sys.addaudithook(count)
"""


def prepared(folder):
    write_corpus(folder / "toy.csv")
    (folder / "mine.py").write_text(METHODS)
    return folder


@pytest.fixture
def folder(tmp_path):
    return prepared(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = prepared(tmp_path_factory.mktemp("start"))
    with pytest.MonkeyPatch.context() as patch:
        in_process(folder, CONFIG | {"methods": ["gxi-logit"]}, patch)
    return folder


@pytest.fixture
def trained(finished, tmp_path):
    """A folder in which the models are trained, and the user's methods have yet to run."""
    return shutil.copytree(finished, tmp_path / "copy")


def with_site(folder, code, **variables):
    """Returns an environment in which each Python process starts by running this code."""
    (folder / "site").mkdir()
    (folder / "site" / "sitecustomize.py").write_text(code)
    return with_first_on_path(folder / "site") | {"TMPDIR": str(folder / "site"), **variables}


def living_in(folder):
    """Returns the ids of the processes that work in this folder."""
    processes = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.resolve(strict=True) == folder:
                processes.append(link.parent.name)
    return processes


def test_torch_is_imported_once_and_gives_the_scores_of_separate_processes(folder, tmp_path_factory):
    counts = folder / "counts"
    environment = with_site(folder, COUNT, COUNTS=str(counts))
    snakemake(folder, CONFIG, "--dry-run", env=environment)
    assert not counts.exists()
    for options in [], [], ["--forcerun", "score"]:
        snakemake(folder, CONFIG, *options, env=environment)
        assert counts.read_text() == "."
    assert [log.name[:14] for log in folder.glob("results/logs/**/*.log") if "said by" in log.read_text()] == [
        "own-mine-first"
    ]
    assert not living_in(folder)
    assert not list(folder.glob("site/planted-*/jobs"))

    # Here importing torch starts a pretend CUDA, so nothing may be forked from then on.
    cold = prepared(tmp_path_factory.mktemp("cold"))
    pretend = "import os; real = os.path.realpath\nos.path.realpath = lambda path, **more: '/dev/nvidia-uvm' "
    pretend += "if str(path) == '/proc/self/fd/0' and 'torch' in sys.modules else real(path, **more)"
    snakemake(cold, CONFIG, env=with_site(cold, COUNT + pretend, COUNTS=str(cold / "counts")))
    assert (cold / "counts").read_text() == "." * (1 + 6)
    assert all_scores(cold) == all_scores(folder)


@pytest.mark.parametrize("whom", ["all", "snakemake"])
def test_the_socket_is_private_and_a_kill_leaves_no_process(whom, trained):
    folder = trained
    (folder / "hold").touch()
    (folder / "waiting.py").write_text(WAITING)
    config = CONFIG | {"methods": [*CONFIG["methods"], "waiting:waits"]}
    run = subprocess.Popen(command(folder, config), cwd=folder, start_new_session=True, env=with_site(folder, ""))
    wait_for(lambda: (folder / "address").exists() and (folder / "address").read_text(), run)
    assert stat.S_IMODE(Path((folder / "address").read_text()).parent.stat().st_mode) == 0o700
    os.kill(run.pid if whom == "snakemake" else -run.pid, signal.SIGKILL)
    run.wait()
    if whom == "snakemake":  # its running jobs finish, so that their work is kept
        (folder / "hold").unlink()
    deadline = time.monotonic() + 60
    while living_in(folder):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_job_that_is_killed_fails_and_is_tried_again(trained):
    output = snakemake(trained, CONFIG | {"methods": ["mine:dies"]}, "--retries", "1", ok=False)
    assert output.count("was killed. If memory ran out") == 2


def test_an_unusable_gpu_is_named_once_and_fails_a_job_that_slurm_gave_it_to(folder):
    import torch

    if torch.cuda.is_available():
        pytest.skip("the GPU works")
    environment = with_site(folder, "", CUDA_VISIBLE_DEVICES="GPU-8a6f")
    output = snakemake(folder, CONFIG, "--retries", "2", env=environment | {"SLURM_STEP_GPUS": "0"}, ok=False)
    assert "Error: SLURM gave this job a GPU, but " in output
    assert "Trying to restart" not in output
    output = snakemake(folder, CONFIG, env=environment)
    assert output.count("there is a GPU, but ") == 1
    assert output.index("there is a GPU") < output.index("epoch 1")
    assert {json.loads(file.read_text())["device"] for file in folder.glob("results/check*/**/artifact.json")} == {
        "cpu"
    }


def test_a_terminal_gets_one_line_of_progress(folder):
    ours, theirs = pty.openpty()
    (folder / "waiting.py").write_text(WAITING)
    config = CONFIG | {"methods": [*CONFIG["methods"], "waiting:waits"]}
    run = subprocess.Popen(command(folder, config), cwd=folder, stdout=theirs, stderr=theirs)
    os.close(theirs)
    said = b""
    with suppress(OSError):
        while more := os.read(ours, 9999):
            said += more
    assert run.wait() == 0
    assert b" left\r" in said
    screen = [line.rpartition("\x1b[K")[2] for line in said.decode().splitlines(keepends=True) if line.endswith("\n")]
    assert not [line for line in screen if "jobs done" in line or "steps (" in line]
