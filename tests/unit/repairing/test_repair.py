"""Repairs of a model that is known to rely on `story`."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.metrics import roc_auc_score
from toys import biased

import planted
from planted.auditing.diff.reference import Reference
from planted.auditing.evaluation import EvaluationSet
from planted.config.auditing import Repairing
from planted.cues.families import cues_of
from planted.cues.lexicon import Lexicon
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.models.predictor import Predictor
from planted.models.subjects.load import load_subject
from planted.models.subjects.pretrained import borrow
from planted.repairing.cues import held_out
from planted.repairing.proof import prove
from planted.repairing.result import RepairResult
from planted.repairing.strategies import TrainingData, augmentation, reweighting
from planted.repairing.trials import Trial, choose

FINE_TUNING = ["distillation", "augmentation", "reweighting", "guided"]


@pytest.fixture(autouse=True)
def short_fresh_audit(monkeypatch):
    monkeypatch.setattr("planted.auditing.run.FAMILIES", ("punctuation",))
    monkeypatch.setattr("planted.repairing.proof._FRESH_BUDGET", 200_000)


def test_the_cue_goes_the_task_stays_and_the_original_is_untouched(tmp_path):
    (model, tokenizer), rows = biased()
    weights = {name: weight.clone() for name, weight in model.state_dict().items()}
    data = pd.DataFrame(rows)
    result = planted.repair((model, tokenizer), data, {"mine": ["story"]}, strategies=FINE_TUNING, steps=200)
    assert all(torch.equal(weight, weights[name]) for name, weight in model.state_dict().items())
    [row] = result.reliance.to_pylist()
    assert (row["before_status"], row["after_status"], row["control_status"]) == ("relies", "clear", "relies")
    assert result.helped
    assert result.proof["task"]["after"] > 0.99
    assert [trial["skipped"] for trial in result.proof["trials"]] == [None] * 4
    still_relied_on = {word for row in result.proof["fresh_audit"] for word in row["cue"].split(", ")}  # sets too
    assert still_relied_on & {"good", "bad"}
    result.save(tmp_path)
    plain = transformers.pipeline("text-classification", str(tmp_path / "model"), device="cpu")
    assert [each["label"] for each in plain(["a good story film", "a bad story film"])] == ["good", "bad"]
    assert json.loads((tmp_path / "repair.json").read_text())["summary"][0].startswith("The repair helped")
    (tmp_path / ".planted.json").unlink()
    with pytest.raises(PlantedError, match="did not write it"):
        result.save(tmp_path)


def test_a_repair_that_does_nothing_says_so_and_needs_no_labels():
    model, rows = biased()
    cues = {"mine": ["story", "a", "the", "it", "is"]}
    result = planted.repair(model, [row["text"] for row in rows], cues, strategies=FINE_TUNING, steps=4)
    assert not result.helped
    assert result.summary[0].startswith("Nothing is shown to have helped")
    assert [bool(trial["skipped"]) for trial in result.proof["trials"]] == [False, True, True, True]
    assert result.reliance["held_out"].null_count == 4


def test_removing_a_legitimate_cue_shows_its_cost():
    model, rows = biased()
    result = planted.repair(model, pd.DataFrame(rows), {"mine": ["good", "bad"]}, strategies="distillation", steps=600)
    assert "damaged the model: errors on the" in result.summary[0]
    assert result.proof["newly_wrong"]
    assert not result.helped
    assert max(result.groups["low"].to_pylist()) > 0
    assert any(line.startswith("Errors rose most") for line in result.summary)


def test_reweighting_parts_cue_and_label_and_the_auc_is_scikit_learns():
    rng = random.Random(0)
    rows = [
        Row(
            (f"{row['text']} {'fine' * (rng.random() < 0.3)}",), int(rng.random() < 0.2 + 0.6 * ("good" in row["text"]))
        )
        for row in biased()[1]
    ]
    setting = EvaluationSet(
        Predictor(borrow(*biased()[0])), rows, {"labels": ["bad", "good"], "problem": "classes"}, {}
    )
    material = TrainingData(setting, rows, cues_of([], {"mine": ["good"]}, False), Lexicon(setting.texts))
    counts = Counter(("good" in row.texts[0], row.label) for row in reweighting(material, None, 20_000, rng))
    assert [count / 20_000 for count in counts.values()] == pytest.approx([0.25] * 4, abs=0.03)
    expected = roc_auc_score([row.label for row in rows], np.diff(setting.predictions.logits)[:, 0])
    reference = Reference(setting)
    assert reference.metric(reference.old, np.arange(len(rows))) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("strategy", [augmentation, reweighting])
def test_opposite_cues_that_fill_all_rows_are_parted_from_the_label(strategy):
    rng = random.Random(0)
    rows = [Row((f"it is a {('bad', 'good')[(at + (rng.random() < 0.1)) % 2]} film",), at % 2) for at in range(400)]
    setting = EvaluationSet(
        Predictor(borrow(*biased()[0])), rows, {"labels": ["bad", "good"], "problem": "classes"}, {}
    )
    material = TrainingData(setting, rows, cues_of([], {"mine": ["good", "bad"]}, False), Lexicon(setting.texts))
    taught = strategy(material, None, 4000, rng)
    for cue in "good", "bad":
        assert np.mean([row.label for row in taught if cue in row.texts[0].lower()]) == pytest.approx(0.5, abs=0.06)


def test_the_choice_weighs_the_task_and_each_group_and_a_fifth_of_the_words_is_held_out():
    trials = [("ruin", 0.0, 0.1), ("mild", 0.2, 0.004), ("idle", 0.9, -0.1)]
    ran = [Trial(strategy=name, reliance=reliance, loss=loss) for name, reliance, loss in trials]
    assert choose(ran) == "mild"
    assert choose([*ran, Trial(strategy="unfair", reliance=0.1, group_loss=0.2)]) == "mild"
    options = Repairing(families=["typos"], own={"mine": [f"brand{number}" for number in range(20)]})
    assert len(held_out(options, is_paired=True)) == 4


def test_one_class_gives_no_auc_and_unlabelled_rows_still_teach():
    model, rows = biased()
    data = pd.DataFrame(rows).assign(label=["good"] * 9 + [None] * (len(rows) - 9))
    result = planted.repair(model, data, {"mine": "story"}, strategies="distillation", steps=200)
    assert (result.proof["task"]["metric"], result.proof["task"]["before"]) == ("agreement with the original", 1)
    assert result.reliance["after_status"].to_pylist() == ["clear"]


def test_a_class_with_too_few_texts_to_prove_its_loss_still_keeps_a_repair_from_helping():
    def model(ignored):
        def predict(texts):
            words = [set(text.lower().split()) - ignored for text in texts]
            return [np.eye(3)[2 if "fraud" in each else int("acme" in each or "good" in each)] for each in words]

        return Predictor(load_subject(predict))

    texts = [f"{row['text']} {'fraud' * (at % 100 == 0)}".strip() for at, row in enumerate(biased()[1][:300])]
    splits = {name: [Row((text,)) for text in texts] for name in ("train", "validation", "test")}
    corpus = {"labels": {}, "problem": "classes"}
    trials = [Trial(strategy="by hand")]
    for ignored, helped in ({"acme"}, True), ({"acme", "fraud"}, False):
        models = {"before": model(set()), "after": model(ignored), "control": model(set())}
        result = RepairResult(prove(models, splits, corpus, Repairing(own={"mine": ["acme"]}), trials))
        assert result.helped == helped
    assert "may have lost a class" in result.summary[0]
    assert "of the 3 texts that were predicted “2”, 100% get another answer" in result.summary[0]
