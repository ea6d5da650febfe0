import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from browser import browse
from documented import undocumented
from erasers import write_eraser
from experiments import LSTM, bundled, in_process, manifest, snakemake, table, value_of, write_corpus
from PIL import Image
from toys import stock

from planted.data.rows import read_rows
from planted.errors import PlantedError
from planted.models.subjects.load import load_classifier
from planted.store.files import read_record, write_table
from planted.studies.guided import cfmnist
from planted.studies.guided.choice import VISFIS


def write_images(folder):
    """A class's object is a bar at a height of its own. A background's red tells its class, and its blue its number."""
    labels = np.arange(300, dtype=np.uint8) % 10
    objects = np.zeros((300, 28, 28), dtype=np.uint8)
    objects[np.arange(300), 2 * labels + 4, 4:24] = 200
    for part in "train", "t10k":
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(bytes([0, 0, 8, 3] + [0] * 12) + objects.tobytes())
        )
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(bytes(8) + labels.tobytes())
    cells = []
    for number in range(100):
        Image.new("RGB", (32, 32), (number % 10 * 25, 0, number)).save(file := io.BytesIO(), "png")
        cells.append({"img": {"bytes": file.getvalue(), "path": None}, "label": number % 10})
    pq.write_table(pa.Table.from_pylist(cells), folder / "backgrounds.parquet")
    return [{"name": "toy", "objects": ".", "backgrounds": "backgrounds.parquet"}]


def test_the_image_experiment_runs_and_its_sets_are_what_they_say(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    [dataset] = write_images(tmp_path / "in")
    dataset |= {"objects": "in", "backgrounds": "in/backgrounds.parquet"}
    guided = {"objectives": ["sufficiency"], "lambdas": [1], "regimes": ["background"], "correlation": 0.8}
    models = [{"name": kind, "architecture": kind, "epochs": 1} for kind in ("cnn", "resnet")]
    config = bundled("guided-images", datasets=[dataset], guided=guided, seeds=[0], examples=2, models=models[:1])
    in_process(tmp_path, config, monkeypatch)
    split = tmp_path / "results" / manifest(tmp_path)["runs"][0]["split"]
    sets = {file.stem: cfmnist.from_table(pq.read_table(file)) for file in split.glob("*.parquet")}
    used = [set(sets[name].pixels[:, 0, 0, 2].tolist()) for name in ("train", "validation", "test")]
    assert sum(map(len, used)) == len(set.union(*used))
    for name, rate in ("test", 0.8), ("test_randomised", 0.1):
        assert (sets[name].pixels[:, 0, 0, 0] == 25 * sets[name].cues).all()
        assert np.mean(sets[name].cues == sets[name].labels) == pytest.approx(rate, abs=0.07)
    assert set(np.unique(sets["test_foreground"].pixels)) == {cfmnist.GREY, 200}
    assert not sets["test_shortcut"].pixels[..., 1].any()
    rows = table(tmp_path, "guided")
    keys = {"objective": "none", "rule": "randomised", "metric": "importance_mass"}
    assert value_of(rows, method="uniform", **keys) == pytest.approx(20 / 1024)
    assert {row["method"] for row in rows if row["metric"] == "dds"} == {*config["methods"], "mean"}
    assert "non-canonical cue" in browse(tmp_path)
    assert not undocumented(tmp_path / "results")

    in_process(
        tmp_path,
        config | {"models": models[1:], "guided": guided | {"objectives": []}, "methods": ["grad-cam"]},
        monkeypatch,
    )
    assert 0 <= value_of(table(tmp_path, "guided"), method="grad-cam", **keys) <= 1


def test_the_text_experiment_sweeps_chooses_and_takes_medians(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 300)
    guided = {"objectives": ["sufficiency"], "lambdas": [1e-6, 10], "correlation": 1}
    config = bundled("guided", datasets=[{"name": "toy", "path": "toy.csv"}], models=[LSTM], guided=guided, examples=5)
    in_process(tmp_path, config | {"seeds": [0, 1, 2], "methods": ["gxi-logit", "ig-mask-2-logit"]}, monkeypatch)
    rows, runs = table(tmp_path, "guided"), manifest(tmp_path)["runs"]
    swept = {run["seed"] for run in runs if run["objective"] == "sufficiency" and not run["rule"]}
    assert swept == {0}
    sweep = [read_record(tmp_path / "results" / run["checkpoint"]) for run in runs[3:5]]
    best = max(sweep, key=lambda record: record["validation"]["randomised"])["lambdas"]["sufficiency"]
    keys = {"objective": "sufficiency", "rule": "randomised", "metric": "randomised_accuracy"}
    assert {row["lambda"] for row in rows if keys.items() <= row.items()} == {best}
    by_seed = [value_of(rows, seed=seed, **keys) for seed in range(3)]
    assert value_of(rows, **keys) == np.median(by_seed)
    assert min(by_seed) < max(by_seed)
    unguided = value_of(rows, seed=1, **keys | {"objective": "none"})
    assert value_of(rows, seed=1, **keys | {"metric": "randomised_accuracy_change"}) == pytest.approx(
        by_seed[1] - unguided
    )
    assert value_of(rows, **keys | {"metric": "cue_ratio", "method": "uniform"}) == pytest.approx(1)
    shown = browse(tmp_path)
    assert not undocumented(tmp_path / "results")
    assert "skipped ig-mask-2-logit" in shown
    assert "3 seed(s) agree" in shown
    assert "Lambda is at the edge of its grid for sufficiency" in shown


def test_visfis_takes_each_parts_lambda_on_flagged_words(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 100, ["it"])
    cues = [{"words": ["great"], "status": "relies"}, {"words": ["film"], "status": "clear"}]
    write_table(tmp_path / "audit" / "findings.parquet", pa.Table.from_pylist(cues), {})
    guided = {"objectives": ["visfis"], "lambdas": [1], "own_lambdas": {"alignment": [3]}, "audit": "audit"}
    datasets, models = [{"name": "toy", "path": "toy.csv"}], [LSTM | {"epochs": 1}]
    in_process(
        tmp_path,
        bundled("guided", datasets=datasets, models=models, guided=guided, methods=["random"], seeds=[0]),
        monkeypatch,
    )
    run = manifest(tmp_path)["runs"][-1]
    assert read_record(tmp_path / "results" / run["checkpoint"])["lambdas"] == dict.fromkeys(VISFIS, 1) | {
        "alignment": 3
    }
    rows = read_rows(tmp_path / "results" / run["split"] / "train.parquet")
    assert {row.texts[0][span.start : span.end] for row in rows for span in row.spans} == {"great"}


@pytest.mark.parametrize("kind", ["fever", "cose"])
def test_human_rationales_guide_too(kind, tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", kind, size=30)
    config = bundled("guided", datasets=[{"name": "toy", "eraser": "data"}], models=[LSTM], methods=["gxi-logit"])
    config |= {"guided": {"objectives": ["energy"], "lambdas": [1]}, "seeds": [0]}
    if kind == "cose":
        snakemake(tmp_path, config)
    else:
        in_process(tmp_path, config, monkeypatch)
    for row in read_rows(tmp_path / "results" / manifest(tmp_path)["runs"][0]["split"] / "test.parquet"):
        left = [
            letter
            for at, letter in enumerate(row.texts[0])
            if not any(span.start <= at < span.end for span in row.spans)
        ]
        assert "".join(left).strip() in ("good", "bad")
    assert {row["shortcut"] for row in table(tmp_path, "guided")} == {"rationale"}


def test_a_remedy_repairs_each_seeds_unguided_model(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 200, ["it"])
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "model")
    guided = {"objectives": [], "remedies": ["distillation", "reweighting"]}
    config = bundled("guided", datasets=[{"name": "toy", "path": "toy.csv"}], guided=guided, seeds=[0, 1], examples=2)
    config |= {"models": [{"name": "m", "pretrained": "model", "epochs": 1}], "methods": ["gxi-logit"]}
    in_process(tmp_path, config, monkeypatch)
    runs = {
        (run["objective"], run["seed"]): tmp_path / "results" / run["checkpoint"] for run in manifest(tmp_path)["runs"]
    }
    before, after = (load_classifier(runs[objective, 1]) for objective in ("none", "distillation"))
    moved = (before.embeddings.weight != after.embeddings.weight).any(dim=1).nonzero().ravel().tolist()
    assert before.tokenizer.convert_ids_to_tokens(moved) == ["[#0]", "[#1]"]
    rows = [row for row in table(tmp_path, "guided") if row["metric"] == "randomised_accuracy_change"]
    assert {(row["objective"], row["n"]) for row in rows if row["seed"] is None} == {(name, 2) for name, _ in runs}
    with pytest.raises(PlantedError, match="for a transformer"):
        in_process(tmp_path, config | {"models": [LSTM]}, monkeypatch)
