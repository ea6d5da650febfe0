"""Running the real workflow on toy data, as a user does."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

import pyarrow.parquet as pq
import pytest
import yaml
from toys import sentences

from planted.config.load import check_config, read_settings
from planted.pipeline.plan import make_plan

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
PYTHON = [sys.executable, "-X", "forked"]  # in a workflow test it starts from the fork server, as `planted` does
# Every text and label carries something that would be markup, LaTeX, a formula or a command if not kept as text.
HOSTILE = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    "=1+1 $(touch hacked) `x`",
]
LABELS = ["<b>bad</b> & 100%", "=good_{x}"]
LSTM = {
    "name": "lstm",
    "architecture": "lstm",
    "embeddings": "random",
    "hidden_size": 8,
    "learning_rate": 0.02,
    "epochs": 2,
    "batch_size": 16,
}


def write_corpus(path, rows=400, extras=HOSTILE):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for index, text in enumerate(sentences(rows, longest=6)):
            writer.writerow(
                [f"{extras[index % len(extras)]} {text} {('awful', 'great')[index % 2]}", LABELS[index % 2]]
            )


def tiny(**changes):
    return {
        "name": "tiny",
        "datasets": [{"name": "toy", "path": "toy.csv"}],
        "models": [LSTM],
        "shortcuts": [{"kind": "single_token", "plantings": 2}],
        "methods": ["grad-l2-logit", "gxi-logit", "random"],
        "examples": 30,
        **changes,
    }


def command(folder, config, *options, root=ROOT):
    """Writes the config into the folder, and returns the command that runs it there."""
    (folder / "my.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return [BIN / "snakemake", "-s", root / "Snakefile", "--cores", "2", *options, "--configfile", "my.yaml"]


def call(arguments, folder, ok=True, **options):
    """Runs a command, checks that it succeeds or, without `ok`, fails, and returns all that it printed."""
    done = subprocess.run(
        arguments, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **{"timeout": 900} | options
    )
    assert (done.returncode == 0) == ok, done.stdout
    return done.stdout


def snakemake(folder, config, *options, ok=True, root=ROOT, **process):
    return call(command(folder, config, *options, root=root), folder, ok, **process)


def planted(folder, *arguments, ok=True, **process):
    return call([BIN / "planted", *arguments], folder, ok, **process)


def jobs(output):
    """Returns how many jobs of each rule Snakemake's tables list."""
    assert "Job stats" in output or "Nothing to be done" in output, output
    counts = Counter()
    for run in output.split("Building DAG of jobs"):  # a dry run prints its table twice
        last_table = dict(re.findall(r"^(\w+) +(\d+)$", run, re.MULTILINE))
        counts.update({rule: int(count) for rule, count in last_table.items() if rule not in ("all", "total")})
    return dict(counts)


def report(folder, name="tiny"):
    return folder / "results" / "reports" / name


def table(folder, stem, name="tiny"):
    return pq.read_table(report(folder, name) / f"{stem}.parquet").to_pylist()


def manifest(folder, name="tiny"):
    return json.loads((report(folder, name) / "manifest.json").read_text())


def all_scores(folder, name="tiny"):
    """Returns an experiment's attributions, by shortcut, model, seed, method and example."""
    scores = {}
    for run in manifest(folder, name)["runs"]:
        for file in run["attributions"]:
            for row in pq.read_table(folder / "results" / file).to_pylist():
                scores[run["shortcut"], run["model"], run["seed"], row["method"], row["example_id"]] = row["scores"]
    return scores


def need(program):
    """Returns a program's path. If it is missing, the test is skipped, except in CI."""
    if not shutil.which(program) and not os.environ.get("CI"):
        pytest.skip(f"{program} is not installed")
    return shutil.which(program)


def wait_for(condition, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the run ended first"
        assert time.monotonic() < deadline
        time.sleep(0.01)


def shared(name):
    """Returns the path of a real corpus beside the repository, or skips the test."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def in_process(folder, config, monkeypatch):
    """Runs an experiment's jobs in this process, which saves the seconds that each would spend on imports."""
    monkeypatch.chdir(folder)
    for job in make_plan(check_config(config)).jobs.values():
        if ".stamp" in job.output or not job.path.exists():
            resolve_name(job.stage)(job)


def bundled(name, /, **changes):
    return read_settings(ROOT / "workflow" / "experiments" / f"{name}.yaml") | {"name": "tiny"} | changes


def value_of(rows, **keys):
    """Returns the value of the one row with these keys. Without a `seed`, that is the row for all seeds."""
    [row] = [row for row in rows if all(row[key] == value for key, value in ({"seed": None} | keys).items())]
    return row["value"]


def reinstall(folder, *edits):
    """Copies the package, adds lines to some of its files, and returns the options that run the copy."""
    copy = folder.parent / "installed"
    shutil.copytree(ROOT / "src", copy, copy_function=shutil.copy)
    for part in "rules", "profiles", "envs":
        shutil.copytree(ROOT / part, copy / part, copy_function=shutil.copy)
    shutil.copy(ROOT / "Snakefile", copy)
    for file, line in edits:
        with (copy / "planted" / file).open("a") as source:
            source.write(line)
    return {"root": copy, "env": with_first_on_path(copy)}


def with_first_on_path(folder):
    """Returns the environment, with this folder at the head of PYTHONPATH."""
    paths = [str(folder), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
