"""`planted audit` and `planted repair`, as a user runs them."""

import json
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest
from browser import browse
from documented import undocumented
from experiments import BIN, HOSTILE, jobs, planted
from toys import biased

FUNCTION = """
import pathlib

def predict(texts):
    with open("asked", "a") as file:
        file.write("." * len(texts))
    if pathlib.Path("asked").stat().st_size > 3000 and pathlib.Path("crash").exists():
        raise OSError("gone")
    return [[0.2, 0.8] if "good" in text or "Paris" in text else [0.8, 0.2] for text in texts]

import planted.stages.audit
planted.stages.audit._EVERY = 0
"""
OUT = "results/reports/tiny"


@pytest.fixture
def folder(tmp_path):
    parts, rows = biased()
    for part in parts:
        part.save_pretrained(tmp_path / "model")
    pd.DataFrame(rows).to_csv(tmp_path / "toy.csv", index=False)
    (tmp_path / "fine.txt").write_text("# these are legitimate\nfamily:identity\nfamily:names\nfamily:places")
    (tmp_path / "mine.txt").write_text(f"story\n{HOSTILE[1]}")
    return tmp_path


def status(folder, *arguments):
    done = subprocess.run([BIN / "planted", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_an_audit_writes_its_files_and_is_cached(folder):
    texts = [f"{row['text']} {HOSTILE[0] * (at % 9 == 0)}" for at, row in enumerate(biased()[1][:400])]
    pd.DataFrame({"text": texts}).to_csv(folder / "toy.csv", index=False)
    arguments = [
        "audit",
        "--model",
        "model",
        "--data",
        "toy.csv",
        "--out",
        OUT,
        "--trials",
        "80",
        "--accept",
        "fine.txt",
    ]
    assert "unvalidated" in planted(folder, *arguments)
    rows = pq.read_table(folder / OUT / "audit.parquet").to_pylist()
    assert ["story"] in [row["words"] for row in rows if row["score"] > 0]
    assert jobs(planted(folder, *arguments)) == {}
    assert not undocumented(folder / "results")
    assert planted(folder, "clean", "--dry-run").startswith("0 unused")
    shown = browse(folder)
    for part in "That judgement is yours", "What was not tested", "model-labelled":
        assert part in shown
    assert "&lt;/" in (folder / OUT / "index.html").read_text()

    with (folder / "fine.txt").open("a") as file:
        file.write("\nSTORY")
    assert jobs(planted(folder, *arguments)) == {"probe": 1, "score": 1, "report": 1}
    assert not any("story" in words for words in pq.read_table(folder / OUT / "audit.parquet")["words"].to_pylist())


def test_a_function_is_audited_resumed_and_gated(folder):
    (folder / "mine.py").write_text(FUNCTION)
    (folder / "crash").touch()
    audit = ["audit", "--model", "mine:predict", "--data", "toy.csv", "--only", "--cues", "places", "case"]
    assert status(folder, *audit, "--out", "a", "--fail-above", "0.1")[0] == 1
    (folder / "crash").unlink()
    code, said = status(folder, *audit, "--out", "a", "--fail-above", "0.1")
    assert (code, "resuming with" in said, "“Paris”: 100%" in said) == (3, True, True)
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
        assert "written into the original" in planted(
            folder, "repair", "--model", "model", *common, "--out", out, ok=False
        )
    repair = ["repair", "--model", "model", *common, "before", "--out", OUT, "--steps", "600"]
    repair += ["--strategy", "distillation"]
    assert jobs(said := planted(folder, *repair)) == {"corpus": 1, "train": 4, "probe": 1, "score": 1, "report": 1}
    assert "The repair helped" in said
    assert json.loads((folder / OUT / "repair.json").read_text())["reliance"][0]["after_status"] == "clear"
    assert HOSTILE[1] in browse(folder)
    assert jobs(planted(folder, *repair)) == {}
    (folder / "mine.txt").write_text("story")
    assert status(folder, *gate, f"{OUT}/model", "--out", "after")[0] == 0
    assert original == {file: file.read_bytes() for file in (folder / "model").iterdir()}


def test_new_weights_behind_a_builder_rerun_its_audit(folder):
    (folder / "mine.py").write_text(
        "import transformers\ndef build(): return transformers.pipeline('text-classification', 'model')"
    )
    audit = ["audit", "--model", "mine:build", "--data", "toy.csv", "--only", "--cues", "mine.txt", "--out", "a"]
    assert "“story”" in planted(folder, *audit)
    assert jobs(planted(folder, *audit)) == {}
    with (folder / "model" / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(bytes(4))
    assert jobs(planted(folder, *audit)) == {"probe": 1, "score": 1, "report": 1}
