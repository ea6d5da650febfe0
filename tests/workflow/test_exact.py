"""The cache is never stale and never wasteful, on the real workflow."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from experiments import (
    LSTM,
    all_scores,
    command,
    jobs,
    manifest,
    reinstall,
    report,
    snakemake,
    table,
    tiny,
    wait_for,
    with_first_on_path,
    write_corpus,
)
from toys import stock

END = {"score": 1, "report": 1}
METHOD = """
import functools, pathlib, time

PLANTED_FILES = ["words.txt"]

@functools.singledispatch
def weight(value):
    return 0

@weight.register
def _(value: str):
    return len(value) + 1

def listed(example):
    with open("calls", "a") as calls:
        calls.write(".")
    while pathlib.Path("hold").exists():
        time.sleep(0.02)
    words = pathlib.Path("words.txt").read_text().split()
    return [weight(token) * (token in words) for token in example.tokens]
"""
BASE = tiny(methods=["grad-l2-logit", "lime-unk-20", "mine:listed"])


def prepared(folder):
    write_corpus(folder / "toy.csv")
    (folder / "mine.py").write_text(METHOD)
    (folder / "words.txt").write_text("great")
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = prepared(tmp_path_factory.mktemp("exact"))
    output = snakemake(folder, BASE)
    assert "Warning" not in output
    assert "0 of 10 jobs done" in output
    assert "Summed over jobs: train" in output
    (folder / "calls").unlink()
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def edit(file, old, new):
    """Also keeps the date, as a quick edit or a checkout may."""
    before, text = file.stat(), file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def own_scores(folder):
    return {score for key, scores in all_scores(folder).items() if key[3] == "mine:listed" for score in scores}


def test_an_overload_and_a_declared_file_count(folder):
    assert own_scores(folder) == {0, 6}
    edit(folder / "mine.py", "+ 1", "+ 2")
    assert jobs(snakemake(folder, BASE)) == {"explain": 1, **END}
    assert own_scores(folder) == {0, 7}
    edit(folder / "words.txt", "great", "films")
    assert jobs(snakemake(folder, BASE, "--dry-run")) == {"explain": 1, **END}


def test_a_file_that_python_opens_counts_though_it_is_not_declared(folder):
    (folder / "lib").mkdir()
    (folder / "lib" / "far.py").write_text("MORE = 1")
    edit(folder / "mine.py", 'PLANTED_FILES = ["words.txt"]', "import sys; sys.path.append('lib'); import far")
    edit(folder / "mine.py", "+ 1", "+ far.MORE")
    snakemake(folder, BASE)
    assert jobs(snakemake(folder, BASE)) == {}
    (folder / "lib" / "far.py").write_text("MORE = 20")
    assert jobs(snakemake(folder, BASE, "--dry-run")) == {"explain": 1, **END}
    snakemake(folder, BASE | {"examples": 31})
    assert own_scores(folder) == {0, 25}


@pytest.mark.parametrize("changed", ["words.txt", "mine.py", "bert/config.json"])
def test_nothing_is_stored_from_an_input_that_changed_during_the_run(changed, folder):
    """The user's method holds the run up. The other model's jobs come after it."""
    for part in stock("bert"):
        part.save_pretrained(folder / "bert")
    config = BASE | {"examples": 31, "models": [LSTM, {"name": "bert", "pretrained": "bert", "max_epochs": 1}]}
    [own] = [name for name in manifest(folder)["artifacts"] if "own-" in name]
    plan = snakemake(folder, config, "--dry-run", "--quiet", "host")
    [first] = {word.strip(",") for word in plan.split() if word.startswith(f"results/{own[:-18]}")}
    (folder / "hold").touch()
    arguments = command(folder, config, "--cores", "1", "--retries", "2", "--prioritize", first)
    run = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    wait_for((folder / "calls").exists, run)
    with (folder / changed).open("a") as file:
        file.write("\nextra = 1" if changed != "bert/config.json" else " ")
    (folder / "hold").unlink()
    output = run.communicate()[0]
    assert run.returncode
    assert f"{'bert' if '/' in changed else 'mine:listed'} has changed since this run began" in output
    assert "Trying to restart" not in output
    assert (folder / first).exists() == ("/" in changed)
    assert not list(folder.glob("results/checkpoints/toy/*/bert/seed*"))


def test_results_that_are_older_than_the_code_are_named_until_they_are_rerun_or_accepted(folder):
    upgraded = reinstall(folder, ("methods/tokens/gradient.py", "EDITED = 1"))
    assert "outdated" not in snakemake(folder, BASE, "--dry-run", **upgraded)  # Snakemake's notes make it rerun
    shutil.rmtree(folder / ".snakemake")
    for options in ["--dry-run"], [], ["--forcerun", "report"]:
        output = snakemake(folder, BASE, *options, **upgraded)
        assert "Older than the code: 1 in attributions/" in output
        assert "--config rerun_outdated=true" in output
        assert "explain" not in jobs(output)
    assert "1 of the stored results behind this page" in (report(folder) / "index.html").read_text()

    other = shutil.copytree(folder, folder.with_name("other"))
    assert jobs(snakemake(other, BASE, "--config", "rerun_outdated=true", **upgraded)) == {"explain": 1, **END}
    assert "outdated" not in snakemake(other, BASE, **upgraded)
    assert "stored results behind" not in (report(other) / "index.html").read_text()

    snakemake(folder, BASE, "--touch", **upgraded)
    assert "outdated" not in snakemake(folder, BASE, **upgraded)
    edit(upgraded["root"] / "planted/methods/tokens/gradient.py", "EDITED = 1", "EDITED = 2")
    shutil.rmtree(folder / ".snakemake")
    assert "Older than the code" in snakemake(folder, BASE, **upgraded)


@pytest.mark.parametrize("library", ["torch", "transformers"])
def test_a_new_library_is_named(library, folder, tmp_path):
    (tmp_path / f"{library}-99.dist-info").mkdir()
    (tmp_path / f"{library}-99.dist-info" / "METADATA").write_text(f"Name: {library}\nVersion: 99\n")
    newer = with_first_on_path(tmp_path)
    output = snakemake(folder, BASE, env=newer)
    assert f"Older than {library} 99 (made with " in output
    assert "2 in checkpoints/, 1 in verification/, 3 in attributions/" in output
    again = jobs(snakemake(folder, BASE | {"rerun_outdated": True}, "--dry-run", env=newer))
    assert again == {"train": 2, "verify": 1, "explain": 3, **END}


def test_only_new_examples_and_methods_are_computed(folder, tmp_path):
    """A table's seconds are its own or, where rows were taken over, those of the earlier table."""

    def seconds():
        return {row["method"]: row["seconds"] for row in table(folder, "costs")}

    before, more = seconds(), BASE | {"methods": [*BASE["methods"], "gxi-prob", "lime-unk-10"]}
    assert jobs(snakemake(folder, more)) == {"explain": 2, **END}
    assert {name: seconds()[name] for name in before} == pytest.approx(before)
    more |= {"examples": 60, "shard_examples": 50}
    snakemake(folder, more)
    assert (folder / "calls").read_text() == "." * 30
    snakemake(prepared(tmp_path), more)
    assert_same(folder, tmp_path)
    snakemake(folder, more | {"examples": 61}, "--forcerun", "explain")
    assert (folder / "calls").read_text() == "." * (30 + 61)


def test_rows_of_an_earlier_checkpoint_are_not_taken_over(folder):
    upgraded = reinstall(folder, ("models/training/trainer.py", "_UNAVERAGED = 0.7"))
    snakemake(folder, BASE | {"examples": 31}, **upgraded)
    assert (folder / "calls").read_text() == "." * 31


def test_a_default_that_is_written_out_changes_nothing(folder):
    written = {"models": [LSTM | {"max_epochs": 60}], "shortcuts": [BASE["shortcuts"][0] | {"share": 1}]}
    assert jobs(snakemake(folder, BASE | written, "--dry-run")) == END
    assert "train" in jobs(snakemake(folder, BASE | {"models": [LSTM | {"max_epochs": 59}]}, "--dry-run"))


def assert_same(cached, fresh):
    """LIME's passes of one setting can serve another, and then lie in other batches."""
    ours, theirs = all_scores(cached), all_scores(fresh)
    assert list(ours) == list(theirs)
    for key, scores in theirs.items():
        assert ours[key] == (pytest.approx(scores, abs=1e-6) if "lime" in key[3] else scores), key
    assert [row["value"] for row in table(cached, "shortcuts")] == [row["value"] for row in table(fresh, "shortcuts")]


@pytest.mark.parametrize("seed", [0, 1])
def test_after_any_edits_the_results_are_those_of_a_fresh_run(seed, folder, tmp_path):
    rng, config = random.Random(seed), json.loads(json.dumps(BASE))
    methods = ["gxi-prob", "grad-l2-logit", "lime-unk-20", "lime-unk-10", "random"]
    edits = [
        lambda: config.update(examples=rng.choice([20, 30, 55])),
        lambda: config.update(methods=[*rng.sample(methods, 3), "mine:listed"]),
        lambda: config.update(shard_examples=rng.choice([25, 500])),
        lambda: config.update(models=[LSTM | rng.choice([{}, {"max_epochs": 60}, {"hidden_size": 9}])]),
        lambda: (folder / "words.txt").write_text(rng.choice(["great", "awful", "film"])),
        lambda: (folder / "mine.py").write_text(METHOD.replace("+ 1", f"+ {rng.randrange(3)}")),
        lambda: write_corpus(folder / "toy.csv", rng.choice([400, 400, 402])),
        lambda: shutil.rmtree(folder / ".snakemake", ignore_errors=True),
    ]
    for step in range(3):
        for change in rng.sample(edits, 3):
            change()
        fresh = Path(tmp_path, str(step))
        shutil.copytree(folder, fresh, ignore=shutil.ignore_patterns("results", ".snakemake", "__pycache__"))
        snakemake(folder, config)
        snakemake(fresh, config)
        assert_same(folder, fresh)
