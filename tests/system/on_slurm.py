"""Run by `make test-slurm`, which provides the cluster."""

import os
import signal
import subprocess

import yaml
from experiments import ROOT, all_scores, command, snakemake, tiny, wait_for, write_corpus

QUICK = ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "1"]
QUICK += ["--seconds-between-status-checks", "1"]
METHOD = """
import os, pathlib, time

def waits(example):
    if pathlib.Path("hold").exists():
        pathlib.Path("held").touch()
        time.sleep(600)
    return example.rng.random(len(example.tokens))
"""


def cluster_jobs():
    fields = "JobID:|,State:|,Partition:|,tres-per-job:|,tres-per-node:|,MinMemory:|,Comment:|"
    listing = subprocess.check_output(["squeue", "--noheader", "--states=all", "--Format", fields], text=True)
    names = ["id", "state", "partition", "gpus", "gres", "memory", "comment"]
    return [dict(zip(names, line.split("|"), strict=False)) for line in listing.splitlines()]


def test_a_killed_and_restarted_cluster_run_gives_the_local_scores(tmp_path):
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    config = tiny(methods=["ig-zero-4-logit", "own:waits"], examples=50)
    for folder in local, cluster:
        folder.mkdir()
        write_corpus(folder / "toy.csv")
        (folder / "own.py").write_text(METHOD)
    snakemake(local, config)

    # The first run uses the profile as it is shipped, and is killed while one of its jobs runs.
    config["shard_examples"] = 25
    (cluster / "hold").touch()
    arguments = command(cluster, config, "--profile", ROOT / "profiles" / "slurm", *QUICK)
    first = subprocess.Popen(arguments, cwd=cluster, start_new_session=True)
    try:
        wait_for((cluster / "held").exists, first, seconds=600)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    (cluster / "hold").unlink()
    earlier = len(cluster_jobs())

    # The second asks for its GPUs in the other style.
    profile = (
        (ROOT / "profiles" / "slurm" / "config.yaml").read_text().replace("# gpu:", "gpu:").replace("# gres:", "gres:")
    )
    assert yaml.safe_load(profile)["set-resources"]["explain"]["gres"] == "gpu:1"
    (tmp_path / "config.yaml").write_text(profile)
    output = snakemake(cluster, config, "--profile", tmp_path, *QUICK)

    assert "Cancelling the SLURM jobs that an earlier run left behind" in output
    assert all_scores(cluster) == all_scores(local)
    jobs = sorted(cluster_jobs(), key=lambda job: int(job["id"]))
    assert {job["state"] for job in jobs} == {"COMPLETED", "CANCELLED"}
    rules = [job["comment"].split("_")[1] for job in jobs]
    assert {"corpus", "train", "explain"} < set(rules)
    assert not {"merge", "score", "report"} & set(rules)
    for number, (rule, job) in enumerate(zip(rules, jobs, strict=True)):
        on_gpu = rule in ("train", "verify", "explain")
        assert job["partition"] == ("gpu" if on_gpu else "cpu")
        assert ("gpu" in job["gpus"], "gpu" in job["gres"]) == (
            on_gpu and number < earlier,
            on_gpu and number >= earlier,
        )
