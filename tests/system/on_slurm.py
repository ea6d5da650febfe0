"""Run by `make test-slurm`, which provides the cluster."""

import os
import re
import signal
import subprocess
from collections import Counter

import pandas as pd
from experiments import LSTM, ROOT, all_scores, command, planted, snakemake, table, tiny, wait_for, write_corpus
from rare_words import write_rare_words_corpus
from toys import biased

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
    config = tiny(methods=["ig-zero-4-logit", "own:waits"], examples=50, device="cpu")
    for folder in local, cluster:
        folder.mkdir()
        write_corpus(folder / "toy.csv")
        (folder / "own.py").write_text(METHOD)
    snakemake(local, config)

    # The first run is killed while one of its jobs runs.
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
    output = snakemake(cluster, config, "--profile", ROOT / "profiles" / "slurm", *QUICK)
    assert "Cancelling the SLURM jobs that an earlier run left behind" in output
    assert all_scores(cluster) == all_scores(local)
    jobs = cluster_jobs()
    assert {job["state"] for job in jobs} == {"COMPLETED", "CANCELLED"}
    assert not any("gpu" in job["gpus"] + job["gres"] for job in jobs)
    rules = Counter(rule_of(job) for job in jobs if job["state"] == "COMPLETED")
    assert rules == {"corpus": 1, "plant": 1, "train": rules["train"], "verify": 1, "explain": 1}  # of four shards
    assert {job["partition"] for job in jobs} == {"cpu"}

    # The cluster's GPUs are pretend ones, so a job that is given one must fail, and must not be tried again.
    shipped = (ROOT / "profiles" / "slurm" / "config.yaml").read_text()
    config |= {"device": "auto", "methods": ["random", "gxi-logit"]}
    for style, profile in ("gpus", shipped), ("gres", shipped.replace("# gpu:", "gpu:").replace("# gres:", "gres:")):
        (tmp_path / "config.yaml").write_text(profile)
        earlier = {job["id"] for job in cluster_jobs()}
        output = snakemake(cluster, config, "--profile", tmp_path, *QUICK, ok=False)
        assert "Error: SLURM gave this job a GPU, but " in output
        [job] = [job for job in cluster_jobs() if job["id"] not in earlier]
        assert [name for name in ("gpus", "gres") if job[name].endswith("gpu:1")] == [style]
        assert job["partition"] == "gpu"


def rule_of(job):
    return re.search("corpus|plant|train|verify|explain|measure|race|merge|score|report", job["comment"])[0]


def write_quick_profile(folder):
    quick = "".join(f"{flag[2:]}: {value}\n" for flag, value in zip(QUICK[::2], QUICK[1::2], strict=True))
    folder.mkdir()
    (folder / "config.yaml").write_text((ROOT / "profiles" / "slurm" / "config.yaml").read_text() + quick)


def test_a_race_on_the_cluster_drops_a_method_and_gives_the_local_verdict(tmp_path):
    config = {
        "name": "tiny",
        "datasets": [{"name": "toy", "path": "../toy.csv"}],
        "models": [LSTM | {"hidden_size": 24, "learning_rate": 0.01, "max_epochs": 6}],
        "battery": {"kinds": ["token_in_context", "ordered_pair", "any_of"], "lessons": 1920, "trials": 60},
        "methods": ["lime-erase-200", "random"],
        "examples": 64,
        "seeds": [0, 1, 2, 3, 4],
        "device": "cpu",
    }
    write_rare_words_corpus(tmp_path / "toy.csv")
    earlier = {job["id"] for job in cluster_jobs()}
    rankings = []
    for name, options in ("local", []), ("cluster", ["--profile", ROOT / "profiles" / "slurm", *QUICK]):
        (tmp_path / name).mkdir()
        snakemake(tmp_path / name, config, *options)
        rankings.append(table(tmp_path / name, "ranking"))
    assert rankings[0] == rankings[1]
    assert {row["method"]: row["examples"] for row in rankings[1]} == {"lime-erase-200": 64, "random": 32}
    jobs = [job for job in cluster_jobs() if job["id"] not in earlier]
    assert {job["state"] for job in jobs} == {"COMPLETED"}
    assert any("explain1" in job["comment"] for job in jobs)  # the second round


def test_a_repair_runs_on_the_cluster(tmp_path):
    parts, rows = biased()
    for part in parts:
        part.save_pretrained(tmp_path / "model")
    pd.DataFrame(rows[:200]).to_csv(tmp_path / "toy.csv", index=False)
    write_quick_profile(tmp_path / "site")
    options = "--model model --data toy.csv --cues typos --out out --steps 8 --strategy distillation --device cpu"
    planted(tmp_path, "repair", *options.split(), "--profile", "site")
    assert (tmp_path / "out" / "model" / "model.safetensors").exists()
    assert [job["state"] for job in cluster_jobs() if "probe" in job["comment"]] == ["COMPLETED"]
