"""Kills, full disks, damaged files and second runs."""

import os
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from experiments import LSTM, all_scores, command, manifest, planted, snakemake, table, tiny, wait_for, write_corpus

CONFIG = tiny(models=[LSTM | {"epochs": 4}], methods=["gxi-logit", "own:waits"])
METHOD = """
import pathlib, time
calls = 0

def waits(example):
    global calls
    calls += 1
    while calls > 25 and open("hold", "a").tell():  # opened for writing, it is no input of the method's
        pathlib.Path("held").touch()
        time.sleep(0.05)
    return example.rng.random(len(example.tokens))
"""


def prepared(folder):
    write_corpus(folder / "toy.csv")
    (folder / "own.py").write_text(METHOD)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = prepared(tmp_path_factory.mktemp("faults"))
    snakemake(folder, CONFIG)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@contextmanager
def running(folder, config, until):
    """A run that has got as far as a file matching `until`. It is killed with all its jobs at the end."""
    process = subprocess.Popen(command(folder, config), cwd=folder, start_new_session=True)
    try:
        wait_for(lambda: any(folder.glob(until)), process)
        yield process
    finally:
        subprocess.run(["bash", "-c", f"kill -9 -- -{process.pid}"], check=False)
        process.wait()


def logs(folder):
    return "".join(log.read_text() for log in folder.glob("results/logs/**/*.log"))


@pytest.mark.real_processes
def test_a_kill_at_any_stage_changes_no_score(finished, tmp_path):
    folder = prepared(tmp_path)
    (folder / "hold").write_text("wait")
    for until in "logs/corpora/*", "splits/*/*/.*.tmp", ".state/work/*/training.pt", "logs/verification/*":
        with running(folder, CONFIG, f"results/{until}"):
            pass
    with running(folder, CONFIG, "held") as process:  # the other jobs must end, or the kill may leave half a file
        wait_for(lambda: any(folder.glob("results/verification/**/*.parquet")), process)
        wait_for(lambda: any(folder.glob("results/attributions/**/gradient-*.parquet")), process)
    assert "resuming after epoch" in logs(folder)
    assert planted(folder, "clean", "--dry-run").startswith("0 unused")
    (folder / "hold").write_text("")
    for until in "*.scores.log", "*.report.log":
        with running(folder, CONFIG, f"results/logs/reports/tiny/{until}"):
            pass
    snakemake(folder, CONFIG)
    assert "resumed the examples from 0" in logs(folder)
    assert all_scores(folder) == all_scores(finished)
    assert table(folder, "shortcuts") == table(finished, "shortcuts")
    assert not [*folder.glob("results/**/*.tmp"), *folder.glob("results/.state/work/*")]


@pytest.mark.real_processes
def test_a_second_run_is_refused_and_a_surviving_job_is_waited_for(folder):
    config = CONFIG | {"examples": 60}
    (folder / "hold").write_text("wait")
    with running(folder, config, "held") as first:
        assert "Another run is using results" in snakemake(folder, config, ok=False)
        assert "Another run is using results" in planted(folder, "clean", "--yes", ok=False)
        os.kill(first.pid, signal.SIGKILL)  # Snakemake alone: its job lives on
        with running(folder, config, "held") as second:
            wait_for(lambda: "waiting for an earlier job" in logs(folder), second)
            (folder / "hold").write_text("")
            assert second.wait(120) == 0
    assert len(all_scores(folder)) == 2 * 60


@pytest.mark.real_processes
def test_a_full_disk_is_named_and_leaves_nothing_behind(folder):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    before = set(folder.glob("results/checkpoints/**/*"))
    output = snakemake(folder, CONFIG | {"models": [LSTM]}, ok=False, preexec_fn=small_files_only)
    assert "The disk that holds results is full" in output
    assert set(folder.glob("results/checkpoints/**/*")) == before
    assert not list(folder.glob("results/**/*.tmp"))


def test_a_damaged_checkpoint_is_named_in_the_terminal(folder):
    checkpoint = manifest(folder)["runs"][0]["checkpoint"]
    with (folder / "results" / checkpoint / "model.safetensors").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"oops")
    output = snakemake(folder, CONFIG | {"methods": ["random"]}, ok=False)
    assert f"results/{checkpoint} is damaged (model.safetensors has changed" in output
    assert "Traceback" not in output
