import json

import numpy as np
import pytest
from erasers import annotation, evidence
from experiments import planted, shared, write_jsonl

from planted.errors import PlantedError
from planted.metrics.faithfulness import AOPC_SHARES
from planted.studies.rationales import agreement
from planted.studies.rationales.eraser_results import read_scored
from planted.studies.rationales.scorer import score


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, part in items for key, leaf in flat(part, f"{path}/{name}").items()}


def test_it_gives_the_official_scorers_numbers(tmp_path):
    case = shared("eraser/scorer-case")
    options = ["--data_dir", case.parent / "movies.tar.gz", "--split", "val", "--results", case / "results.jsonl.gz"]
    planted(tmp_path, "score-eraser", *options, "--score_file", "out.json", "--strict")
    ours, expected = (flat(json.loads(file.read_text())) for file in (tmp_path / "out.json", case / "expected.json"))
    assert ours == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("truth", "scores", "auprc", "precision"),
    [
        ([0, 1, 0, 0], [1, 1, 1, 1], 0.625, 0.25),
        ([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1], 19 / 24, 5 / 6),
        ([0, 0, 0], [3, 2, 1], 0.5, np.nan),
        ([1, 1, 1], [3, 2, 1], 1.0, np.nan),
    ],
)
def test_soft_metrics_by_hand(truth, scores, auprc, precision):
    pair = np.array(scores, dtype=float), np.array(truth, dtype=bool)
    assert agreement.auprc(*pair) == pytest.approx(auprc)
    assert agreement.average_precision(*pair) == pytest.approx(precision, nan_ok=True)


def spans(*ranges):
    return [{"start_token": start, "end_token": end} for start, end in ranges]


def probs(yes):
    return {"yes": yes, "no": 1 - yes}


@pytest.fixture
def case(tmp_path):
    """Three annotations on one document of two sentences and eight tokens. The third has no evidence."""
    write_jsonl(tmp_path / "docs.jsonl", [{"docid": "d", "document": "a b c d\ne f g h"}])
    gold = {"one": [evidence("d", 0, 4, 0)], "two": [evidence("d", 4, 6, 1), evidence("d", 5, 8, 1)], "three": []}
    write_jsonl(tmp_path / "val.jsonl", [annotation(name, "yes", own, docids=["d"]) for name, own in gold.items()])
    hard = {"one": spans((0, 2), (2, 4)), "two": [], "three": spans((0, 1))}
    soft = {"soft_rationale_predictions": [8, 7, 6, 5, 4, 3, 2, 1], "soft_sentence_predictions": [2, 1]}
    lines = [
        {"annotation_id": name, "rationales": [{"docid": "d", "hard_rationale_predictions": hard[name], **soft}]}
        for name in gold
    ]

    def run(lines, thresholds=AOPC_SHARES, **options):
        write_jsonl(tmp_path / "results.jsonl", lines)
        return score(*read_scored(tmp_path, "val", tmp_path / "results.jsonl", **options), [0.5, 0.51], thresholds)

    return lines, run


def test_hard_and_soft_averages_by_hand(case):
    lines, run = case
    scores = run(lines)
    # Both halves of "one" reach an IOU of exactly 0.5 with the same span, so its recall is 2.
    half, stricter = scores["iou_scores"]
    assert half["micro"] == pytest.approx({"p": 2 / 3, "r": 2 / 3, "f1": 2 / 3})
    assert half["macro"] == pytest.approx({"p": 1 / 2, "r": 1, "f1": 2 / 3})
    assert stricter["macro"] == {"p": 0, "r": 0, "f1": 0}
    assert scores["token_prf"]["instance_micro"] == pytest.approx({"p": 4 / 5, "r": 4 / 8, "f1": 8 / 13})
    assert scores["token_prf"]["instance_macro"] == pytest.approx({"p": 1 / 3, "r": 1 / 3, "f1": 1 / 3})
    assert scores["rationale_prf"]["instance_micro"]["f1"] == 0
    assert scores["token_soft_metrics"]["roc_auc_score"] == 0.5
    assert scores["sentence_soft_metrics"] == pytest.approx(
        {"auprc": (1 + 0.25 + 0.5) / 3, "average_precision": 0.75, "roc_auc_score": 0.5}
    )
    assert "classification_scores" not in scores
    assert run([lines[1], lines[0], lines[2]]) == scores  # the official scorer would now skip the hard metrics


def test_faithfulness_by_hand(case):
    lines, run = case

    def perturbed(without, alone):
        return {
            "comprehensiveness_classification_scores": probs(without),
            "sufficiency_classification_scores": probs(alone),
        }

    steps = [{"threshold": share, **perturbed(0.8 - share, 0.9)} for share in (0.7, *AOPC_SHARES)]
    more = {
        "classification": "yes",
        "classification_scores": probs(0.8),
        **perturbed(0.5, 0.9),
        "thresholded_scores": steps,
    }
    lines = [line | more for line in lines]
    lines[2] |= {"classification": "no"}  # no gold label is `no`, which crashes the official scorer
    scores = run(lines)["classification_scores"]
    assert scores["accuracy"] == pytest.approx(2 / 3)
    assert (scores["comprehensiveness"], scores["sufficiency"]) == pytest.approx((0.3 / 3, -0.1 / 3))
    assert scores["comprehensiveness_aopc"] == pytest.approx(0.86 / 5 / 3)
    assert scores["comprehensiveness_kl"] == pytest.approx(0.5 * np.log(0.5 / 0.8) + 0.5 * np.log(0.5 / 0.2))
    assert scores["comprehensiveness_entropy"] == pytest.approx(-0.8 * np.log(0.8) - 0.2 * np.log(0.2) - np.log(2))
    assert run(lines, [0.7])["classification_scores"]["comprehensiveness_aopc_points"] == pytest.approx([0.7 / 3])
    with pytest.raises(PlantedError, match=r"no threshold 0\.3"):
        run(lines, [0.3])


@pytest.mark.parametrize(
    ("line", "rationale", "message"),
    [
        ({"annotation_id": "one"}, {}, "twice"),
        ({"annotation_id": "four"}, {}, "no annotation 'four'"),
        ({"classification": "yes"}, {}, "no classification_scores"),
        ({"classification": "yes", "classification_scores": probs(1)}, {}, "on all or on none"),
        ({"classification": "yes", "classification_scores": probs(3)}, {}, "no probabilities"),
        ({}, {"docid": "e"}, "no document 'e'"),
        ({}, {"hard_rationale_predictions": spans((0, 3), (2, 4))}, "overlap"),
        ({}, {"hard_rationale_predictions": spans((6, 9))}, "outside"),
        ({}, {"soft_rationale_predictions": [1, 2]}, "8 finite numbers"),
        ({}, {"soft_sentence_predictions": [1, float("nan")]}, "2 finite numbers"),
    ],
)
def test_faulty_results_are_refused(case, line, rationale, message):
    lines, run = case
    lines[2] |= line
    lines[2]["rationales"][0] |= rationale
    with pytest.raises(PlantedError, match=message):
        run(lines)


def test_missing_annotations_need_the_flag_and_thresholds_come_as_a_list(case, tmp_path):
    lines, run = case
    with pytest.raises(PlantedError, match="1 of the split's 3"):
        run(lines[:1])
    options = ["--data_dir", ".", "--split", "val", "--iou_thresholds", "0.3", "0.6", "--results", "results.jsonl"]
    scores = json.loads(planted(tmp_path, "score-eraser", *options, "--partial"))
    assert [(each["threshold"], each["micro"]["p"]) for each in scores["iou_scores"]] == [(0.3, 1), (0.6, 0)]
