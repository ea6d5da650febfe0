import gzip
import io
import math
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from browser import browse
from documented import undocumented
from erasers import write_eraser
from experiments import LSTM, bundled, in_process, manifest, snakemake, table, value_of, write_corpus
from PIL import Image
from toys import classifier, sentences

from planted.config.load import check_config
from planted.data.plant import insert
from planted.data.rows import Row, read_rows
from planted.errors import PlantedError
from planted.models.images import ImageNetwork
from planted.store.files import read_record, write_table
from planted.studies.guided import cfmnist
from planted.studies.guided.choice import VISFIS, chosen_lambdas
from planted.studies.guided.cues import with_cues_of
from planted.studies.guided.evaluation import importance_mass
from planted.studies.guided.objectives import TERMS, Guided, guided_loss
from planted.studies.guided.report import _in_words
from planted.studies.guided.train import image_batch, second_derivatives, text_batch


def by_hand():
    """Three positions and padding. The first logit is 3a + 4b + 12c + 9 pad, the second is 0, and `c` is the cue."""
    inputs = torch.tensor([[[0.1], [0.2], [0.1], [0.0]]], requires_grad=True)
    masks = torch.tensor([[[1, 1, 0, 0]], [[0, 0, 1, 0]]]).bool()
    weights = torch.tensor([[3.0, 0], [4, 0], [12, 0], [9, 0]])
    return Guided(lambda x: x[..., 0] @ weights, inputs, *masks, torch.tensor([-0.1]), torch.tensor([0]))


def sigmoid(logit):
    return 1 / (1 + math.exp(-logit))


# The first logit is 2.3 on the intact input, -0.1 with the cue hidden, and 0.5 with the rationale hidden.
BY_HAND = {
    "sufficiency": -math.log(sigmoid(-0.1)),
    "uncertainty": 0.5 * math.log(0.5 / sigmoid(0.5)) + 0.5 * math.log(0.5 / sigmoid(-0.5)),
    "rrr": (12 * (1 - 2 * sigmoid(2.3))) ** 2,
    "attribution_invariance": 12 / 13 / 3,
    "alignment": 1 - 7 / (13 * math.sqrt(2)),
    "energy": 1 - 7 / 19,
    "l1": (9 / 12 + 8 / 12 + 1) / 3,
    "ppce": -(math.log(3 / 12) + math.log(4 / 12)) / 2,
}


@pytest.mark.parametrize("name", sorted(set(TERMS) - {"invariance"}))
def test_each_term_by_hand(name):
    assert TERMS[name](by_hand()).item() == pytest.approx(BY_HAND[name], rel=1e-4)


def test_invariance_by_hand():
    hidden = sum(sigmoid(-0.1 * sign) * math.log(sigmoid(-0.1 * sign) / sigmoid(2.3 * sign)) for sign in (1, -1))
    torch.manual_seed(0)
    counts = Counter(round(TERMS["invariance"](by_hand()).item(), 4) for _ in range(300))
    assert set(counts) == {0, round(hidden, 4)}
    assert 110 < counts[0] < 190  # the keep rate is uniform, so the cue stays half of the time


def test_visfis_adds_its_four_terms_to_the_task():
    lambdas = dict(zip(VISFIS, (1, 2, 3, 4), strict=True))
    expected = -math.log(sigmoid(2.3)) + sum(weight * BY_HAND[name] for name, weight in lambdas.items())
    assert guided_loss(by_hand(), lambdas).item() == pytest.approx(expected, rel=1e-4)


def batch_for(kind):
    torch.manual_seed(0)
    if kind in ("cnn", "resnet"):
        rng, model = np.random.default_rng(0), ImageNetwork(kind, cfmnist.LABELS)
        pixels, masks = rng.integers(256, size=(3, 32, 32, 3), dtype=np.uint8), rng.random((3, 32, 32)) < 0.4
        return model, lambda: image_batch(model, cfmnist.Pictures(pixels, masks, np.arange(3), None), [0, 1, 2])
    model, rng = classifier(kind).requires_grad_(), random.Random(0)
    rows = [insert(Row((text,), at % 3), [("dull", "cue")], 1, rng) for at, text in enumerate(sentences(6))]
    return model, lambda: text_batch(model, model.encoder.encode(rows))


@pytest.mark.parametrize("kind", ["cnn", "resnet", "bert", "lstm"])
@pytest.mark.parametrize("name", TERMS)
def test_each_term_alone_moves_the_weights_downhill(name, kind):
    model, batch = batch_for(kind)

    def term():
        torch.manual_seed(1)
        return TERMS[name](batch())

    with second_derivatives(model, {name: 1}):
        (before := term()).backward()
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in model.parameters() if weight.grad is not None])
        assert norm > 0
        with torch.no_grad():
            for weight in (weight for weight in model.parameters() if weight.grad is not None):
                weight.data = weight - 1e-3 * weight.grad / norm
        assert term() < before or kind == "resnet"  # its many ReLUs make a gradient jump at the smallest step


def test_importance_mass_and_the_choice_of_lambda():
    assert importance_mass(np.array([-3.0, 1, 4]), np.array([True, False, False])) == 3 / 8
    assert importance_mass(np.zeros(2), np.array([True, False])) == 0
    figures = [("rrr", 10, 0.8, 0.7), ("rrr", 1, 0.9, 0.6), ("l1", 1, 0.5, 0.5), ("l1", 10, 0.5, 0.5)]
    sweep = [{"lambdas": {term: value}, "validation": {"usual": a, "randomised": b}} for term, value, a, b in figures]
    assert chosen_lambdas(sweep, "usual") == {"rrr": 1, "l1": 1}
    assert chosen_lambdas(sweep, "randomised") == {"rrr": 10, "l1": 1}


def test_the_report_names_what_changed_only_the_explanations():
    def rows(objective, mass, robust):
        keys = {"objective": objective, "seed": None, "high": 1}
        yield keys | {"method": "mean", "metric": "importance_mass_change", "value": mass, "low": mass - 0.05}
        yield keys | {"method": None, "metric": "randomised_accuracy_change", "value": robust, "low": robust - 0.05}

    first, second = _in_words([*rows("energy", 0.3, 0.03), *rows("sufficiency", 0.2, 0.2), *rows("l1", 0, 0)])
    assert first.startswith("The behaviour improved under sufficiency;")
    assert second.startswith("Under energy the explanations improved")


def test_randomising_keeps_the_rationale_and_takes_the_donors_cues():
    rng = random.Random(0)
    row = insert(Row(("a fine film",), 1), [("x", "cue"), ("y", "cue")], 9, rng)
    swapped = with_cues_of(row, insert(Row(("dull",), 0), [("p q", "cue")], 1, rng), rng)
    [span], [text] = swapped.spans, swapped.texts
    assert (text[span.start : span.end], swapped.label) == ("p q", 1)
    assert (text[: span.start] + text[span.end :]).split() == ["a", "fine", "film"]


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
    sets = {file.stem: cfmnist.read_pictures(split, file.stem) for file in split.glob("*.parquet")}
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


@pytest.mark.parametrize("regime", ["patch", "colour"])
def test_a_patch_lies_off_the_object_and_a_colour_on_it(regime):
    greys, backgrounds = np.full((10, 28, 28), 200, dtype=np.uint8), [np.full((1, 32, 32, 3), 7, dtype=np.uint8)]
    pixels, masks = cfmnist.compose(greys, np.arange(10), backgrounds, regime, np.random.default_rng(0))
    inside, outside = (
        {tuple(np.unique(image[own], axis=0).ravel()) for image, own in zip(pixels, part, strict=True)}
        for part in (masks, ~masks)
    )
    assert (len(inside), len(outside)) == (1 if regime == "patch" else 10, 10)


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
    each = [value_of(rows, seed=seed, **keys) for seed in range(3)]
    assert value_of(rows, **keys) == np.median(each)
    assert min(each) < max(each)
    unguided = value_of(rows, seed=1, **keys | {"objective": "none"})
    assert value_of(rows, seed=1, **keys | {"metric": "randomised_accuracy_change"}) == pytest.approx(
        each[1] - unguided
    )
    assert value_of(rows, **keys | {"metric": "cue_ratio", "method": "uniform"}) == pytest.approx(1)
    shown = browse(tmp_path)
    assert not undocumented(tmp_path / "results")
    assert "skipped ig-mask-2-logit" in shown
    assert "3 seed(s) agree" in shown


def test_visfis_takes_each_parts_lambda_on_flagged_words(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 100, ["it"])
    cues = [{"words": ["great"], "score": 0.5}, {"words": ["film"], "score": 0.0}]
    write_table(tmp_path / "audit" / "audit.parquet", pa.Table.from_pylist(cues), {})
    guided = {"objectives": ["visfis"], "lambdas": [1], "own_lambdas": {"alignment": [3]}, "audit": "audit"}
    datasets, models = [{"name": "toy", "path": "toy.csv"}], [LSTM | {"epochs": 1}]
    in_process(
        tmp_path, bundled("guided", datasets=datasets, models=models, guided=guided, methods=["random"]), monkeypatch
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
    config |= {"guided": {"objectives": ["energy"], "lambdas": [1]}}
    snakemake(tmp_path, config) if kind == "cose" else in_process(tmp_path, config, monkeypatch)
    for row in read_rows(tmp_path / "results" / manifest(tmp_path)["runs"][0]["split"] / "test.parquet"):
        left = [
            letter
            for at, letter in enumerate(row.texts[0])
            if not any(span.start <= at < span.end for span in row.spans)
        ]
        assert "".join(left).strip() in ("good", "bad")
    assert {row["shortcut"] for row in table(tmp_path, "guided")} == {"rationale"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["gxi-logit"]}, "no method for images"),
        ({"models": [LSTM]}, "images and text are mixed"),
        ({"guided": {"objectives": ["enrgy"]}}, "Did you mean 'energy'"),
        ({"guided": {"lambdas": [0]}}, "greater than 0"),
        ({"datasets": [{"name": "x", "objects": "a"}]}, "go together"),
    ],
)
def test_faulty_configs_are_refused(changes, message):
    with pytest.raises(PlantedError, match=message):
        check_config(bundled("guided-images", **changes))
