"""Each verb gives the same result in the shell and in Python. An option that a test leaves out must default alike."""

import json
import os
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from experiments import planted as shell
from rare_words import write_rare_words_corpus, write_rare_words_lstm
from safetensors.torch import load_file
from toys import biased

import planted

TEXTS = ["a good film", "the story was good"]
MODEL_AND_DATA = ["--model", "model", "--data", "toy.csv"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds a model that calls any text with `story` bad, its corpus, and that word as a cue."""
    monkeypatch.chdir(tmp_path)
    parts, rows = biased()
    for part in parts:
        part.save_pretrained("model")
    pd.DataFrame(rows[:400]).to_csv("toy.csv", index=False)
    (tmp_path / "cues.txt").write_text("story")
    return tmp_path


def as_flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def in_both(folder, name):
    """Returns the content of a JSON or Parquet file, as the shell wrote it and as Python did."""
    files = [folder / "shell" / name, folder / "python" / name]
    if name.endswith(".json"):
        return [json.loads(file.read_text()) for file in files]
    return [pq.read_table(file).to_pylist() for file in files]


def test_explain_with_its_defaults(folder):
    shell(folder, "explain", "--model", "model", *TEXTS, "--out", "shell.parquet")
    from_python = planted.explain("model", TEXTS).to_pylist()
    assert len(from_python) == len(TEXTS)
    assert pq.read_table("shell.parquet").to_pylist() == from_python


def test_explain_with_options(folder):
    options = {"target": "bad", "level": "word", "seed": 3}
    methods = ["--method", "gxi-logit", "--method", "lime-unk-20"]
    shell(folder, "explain", "--model", "model", *TEXTS, *methods, *as_flags(options), "--out", "shell.parquet")
    from_python = planted.explain("model", TEXTS, ["gxi-logit", "lime-unk-20"], **options).to_pylist()
    assert len(from_python) == 2 * len(TEXTS)
    assert pq.read_table("shell.parquet").to_pylist() == from_python


def test_compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rare_words_corpus(tmp_path / "toy.csv")
    write_rare_words_lstm(tmp_path / "toy.csv", tmp_path / "model")
    options = {"seeds": 1, "examples": 20, "lessons": 3200, "epochs": 3, "trials": 20}
    before = set(tmp_path.iterdir())
    shell(tmp_path, "compare", *MODEL_AND_DATA, *as_flags(options), "--out", "shell")
    assert set(tmp_path.iterdir()) - before == {tmp_path / "shell"}
    shell(tmp_path, "clean", "--cache", "--yes")
    assert not list(Path(os.environ["PLANTED_CACHE"]).iterdir())
    planted.compare("model", "toy.csv", **options).save("python")
    for name in (
        "verification.parquet",
        "shortcuts.parquet",
        "ranking.parquet",
        "controls.parquet",
        "deletion.parquet",
        "verdict.json",
    ):
        from_shell, from_python = in_both(tmp_path, name)
        assert from_shell, name
        assert from_shell == from_python, name


def test_audit(folder):
    shell(folder, "audit", *MODEL_AND_DATA, "--budget", "100000", "--out", "shell", "--results", "shell-results")
    planted.audit("model", "toy.csv", budget=100_000).save("python")  # it finds none of the shell's stored answers
    from_shell, from_python = in_both(folder, "audit.json")
    assert from_shell["findings"]
    assert from_shell["findings"] == from_python["findings"]


@pytest.mark.parametrize("strategy", [None, "distillation"])
def test_repair(folder, strategy):
    options = ["--steps", "8", "--strategy", strategy] if strategy else ["--steps", "8"]
    shell(folder, "repair", *MODEL_AND_DATA, "--cues", "cues.txt", *options, "--out", "shell")
    planted.repair("model", "toy.csv", "cues.txt", steps=8, strategies=strategy).save("python")
    from_shell, from_python = in_both(folder, "repair.json")
    assert from_shell["reliance"]
    assert from_shell == from_python

    original = load_file("model/model.safetensors")
    shell_weights = load_file("shell/model/model.safetensors")
    python_weights = load_file("python/model/model.safetensors")
    changed = {name for name, weight in original.items() if not torch.equal(shell_weights[name], weight)}
    if strategy:
        assert not torch.allclose(shell_weights["classifier.weight"], original["classifier.weight"], rtol=0, atol=1e-5)
    else:
        assert [name.split(".")[-2] for name in changed] == ["word_embeddings"]
    torch.testing.assert_close(shell_weights, python_weights, rtol=0, atol=1e-7)  # a few differ in their last bit
