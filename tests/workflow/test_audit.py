"""`planted audit` and `planted repair`, as a user runs them."""

import json
import os
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from browser import browse
from documented import undocumented
from experiments import BIN, HOSTILE, jobs, planted
from safetensors.torch import load_file, save_file
from toys import biased

from planted import api

FUNCTION = """
def predict(texts):
    return [[0.2, 0.8] if "good" in text or "Paris" in text else [0.8, 0.2] for text in texts]
"""
OUT = "results/reports/tiny"
SMALL = ["--budget", "100000"]


@pytest.fixture
def folder(tmp_path):
    parts, rows = biased()
    for part in parts:
        part.save_pretrained(tmp_path / "model")
    pd.DataFrame(rows).to_csv(tmp_path / "toy.csv", index=False)
    (tmp_path / "fine.txt").write_text("# these are legitimate\nfamily:identity\nfamily:names\nfamily:places")
    (tmp_path / "cities.txt").write_text("Paris\nBerlin\nLima")
    (tmp_path / "mine.txt").write_text(f"story\n{HOSTILE[1]}")
    return tmp_path


def status(folder, *arguments):
    done = subprocess.run([BIN / "planted", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_an_audit_writes_its_files_and_is_cached(folder):
    texts = [f"{row['text']} {HOSTILE[0] * (at % 9 == 0)}" for at, row in enumerate(biased()[1][:400])]
    pd.DataFrame({"text": texts}).to_csv(folder / "toy.csv", index=False)
    arguments = ["audit", "--model", "model", "--data", "toy.csv", "--out", OUT, "--accept", "fine.txt", *SMALL]
    said = planted(folder, *arguments)
    assert "Next: " in said
    assert "rule " not in said
    rows = pq.read_table(folder / OUT / "findings.parquet").to_pylist()
    assert any("story" in row["members"] for row in rows if row["status"] == "relies")
    first = (folder / OUT / "audit.json").read_text()
    assert "stored answers" in planted(folder, *arguments)
    assert (folder / OUT / "audit.json").read_text() == first
    assert not undocumented(folder / "results")
    shown = browse(folder)
    for part in "The judgement is yours", "What was not tested", "model-labelled":
        assert part in shown
    assert "&lt;/" in (folder / OUT / "index.html").read_text()

    with (folder / "fine.txt").open("a") as file:
        file.write("\nSTORY")
    planted(folder, *arguments)
    assert not any("story" in words for words in pq.read_table(folder / OUT / "audit.parquet")["words"].to_pylist())


def test_a_function_is_audited_and_gated(folder):
    (folder / "mine.py").write_text(FUNCTION)
    audit = ["audit", "--model", "mine:predict", "--data", "toy.csv", "--only", "--cues", "cities.txt", "case"]
    code, said = status(folder, *audit, "--out", "a", "--fail-above", "0.1")
    assert (code, "“Paris”: 100%" in said) == (3, True)
    assert (folder / "a" / "summary.md").read_text().startswith("### The gate did not pass\n\n```text\nGate failed")
    assert status(folder, *audit, "--out", "b", "--baseline", "a")[0] == 0
    (folder / "mine.py").write_text(FUNCTION.replace("Paris", "Berlin"))
    code, said = status(folder, *audit, "--out", "b", "--baseline", "a")
    assert (code, "“Berlin”: 100%" in said) == (3, True)
    code, said = status(folder, *audit[:-2], "mine.txt", "--out", "c", "--fail-above", "0.1", "--examples", "20")
    assert (code, "rows would decide" in said) == (3, True)
    assert status(folder, *audit, "--out", "a", "--baseline", "a")[0] == 2


def test_a_repair_is_cached_and_turns_the_gate(folder):
    original = {file: file.read_bytes() for file in (folder / "model").iterdir()}
    common = ["--data", "toy.csv", "--cues", "mine.txt"]
    gate = ["audit", *common, "--only", "--fail-above", "0.2", "--model"]
    assert status(folder, *gate, "model", "--out", "before")[0] == 3
    for out in ".", "model":
        said = planted(folder, "repair", "--model", "model", *common, "--out", out, ok=False)
        assert ("which this work reads" if out == "." else "written into the original") in said
    repair = ["repair", "--model", "model", *common, "before", "--out", OUT, "--steps", "600"]
    assert jobs(said := planted(folder, *repair)) == {"corpus": 1, "train": 1, "probe": 1, "score": 1, "report": 1}
    assert said.index("The repaired model is in") < said.index("probe")
    assert "The repair helped" in said
    assert json.loads((folder / OUT / "repair.json").read_text())["reliance"][0]["after_status"] == "clear"
    assert HOSTILE[1] in browse(folder)
    again = planted(folder, *repair, env=os.environ | {"PLANTED_VERBOSE": ""})
    assert "The repair helped" in again
    assert not any(word in again for word in ("DAG", "snakemake", "[train", "[probe", "jobs done"))
    (folder / "mine.txt").write_text("story")
    assert status(folder, *gate, f"{OUT}/model", "--out", "after")[0] == 0
    assert original == {file: file.read_bytes() for file in (folder / "model").iterdir()}


BUILDER = """
import safetensors.torch, transformers

def build():
    model = transformers.AutoModelForSequenceClassification.from_pretrained("model")
    model.load_state_dict(safetensors.torch.load_file("results/latest"))
    return model, transformers.AutoTokenizer.from_pretrained("model")
"""


def test_new_weights_behind_a_builder_are_noticed_wherever_they_lie(folder):
    """Compiled code reads them, through a link in results/."""
    (folder / "mine.py").write_text(BUILDER)
    (folder / "results").mkdir()
    link, weights = folder / "results" / "latest", load_file(folder / "model" / "model.safetensors")
    link.symlink_to(folder / "model" / "model.safetensors")
    common = ["--model", "mine:build", "--data", "toy.csv", "--cues", "mine.txt"]
    audit = ["audit", *common, "--only", "--out", "a", "--fail-above", "0.2"]
    repair = ["repair", *common, "--out", "b", "--steps", "4", "--strategy", "distillation"]
    assert status(folder, *audit)[0] == 3
    assert jobs(planted(folder, *repair))["train"] == 5
    save_file(weights | {"classifier.bias": weights["classifier.bias"] + torch.tensor([99, 0])}, folder / "new")
    link.unlink()
    link.symlink_to(folder / "new")
    assert "“story”: 0%" in status(folder, *audit)[1]
    assert jobs(planted(folder, *repair))["train"] == 5


def test_the_gate_judges_this_run_and_not_a_file_in_its_folder(folder):
    (folder / "mine.py").write_text(f"{FUNCTION}\n{FUNCTION.replace('predict', 'fair').replace('Paris', 'good')}")
    gate = [
        "audit",
        "--data",
        "toy.csv",
        "--only",
        "--cues",
        "cities.txt",
        "--out",
        "a",
        "--fail-above",
        "0.2",
        "--model",
    ]
    assert status(folder, *gate, "mine:fair")[0] == 0
    passed = (folder / "a" / "audit.json").read_bytes()
    assert status(folder, *gate, "mine:predict")[0] == 3
    (folder / "a" / "audit.json").write_bytes(passed)
    assert status(folder, *gate, "mine:predict")[0] == 3


def test_the_shell_python_and_a_profile_give_the_same_audit(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "local").mkdir()
    (folder / "local" / "config.yaml").write_text("cores: 2")
    audit = ["audit", "--model", "model", "--data", "toy.csv", "--accept", "fine.txt", "--threshold", "good=0.4"]
    audit += ["--threads", "1", *SMALL]
    planted(folder, *audit, "--out", "shell")
    assert jobs(planted(folder, *audit, "--out", "profile", "--profile", "local"))["probe"] == 1
    api.audit("model", "toy.csv", accept="fine.txt", threshold={"good": 0.4}, budget=100_000).save("python")
    shell, profile, python = ((folder / out / "audit.json").read_text() for out in ("shell", "profile", "python"))
    assert shell == profile == python
    assert not undocumented(folder / "results")
    assert planted(folder, "clean", "--dry-run").splitlines()[-1].startswith("1 unused")  # the stored answers
