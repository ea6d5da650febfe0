import random

import numpy as np
import pyarrow as pa
import pytest
from experiments import LSTM, ROOT, bundled, write_corpus

from planted.config.load import check_config
from planted.cues.insertion import insert
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.pipeline.plan import make_plan
from planted.store.files import write_table
from planted.studies.guided import cfmnist
from planted.studies.guided.choice import chosen_lambdas
from planted.studies.guided.cues import with_cues_of
from planted.studies.guided.evaluation import importance_mass
from planted.studies.guided.findings import behaviour_sentence, chosen_estimates, cosmetic_gains


def test_importance_mass_and_the_choice_of_lambda():
    assert importance_mass(np.array([-3.0, 1, 4]), np.array([True, False, False])) == 3 / 8
    assert importance_mass(np.zeros(2), np.array([True, False])) == 0
    figures = [("rrr", 10, 0.8, 0.7), ("rrr", 1, 0.9, 0.6), ("l1", 1, 0.5, 0.5), ("l1", 10, 0.5, 0.5)]
    sweep = [{"lambdas": {term: value}, "validation": {"usual": a, "randomised": b}} for term, value, a, b in figures]
    assert chosen_lambdas(sweep, "usual") == {"rrr": 1, "l1": 1}
    assert chosen_lambdas(sweep, "randomised") == {"rrr": 10, "l1": 1}


def one_seed(rows):
    return chosen_estimates([row | {"seed": seed, "rule": "r"} for row in rows for seed in (None, 0)], "r")


def test_the_report_names_what_changed_the_behaviour():
    def rows(objective, mass, robust):
        keys = {"objective": objective, "seed": None, "high": 1}
        yield keys | {"method": "mean", "metric": "importance_mass_change", "value": mass, "low": mass - 0.05}
        yield keys | {"method": None, "metric": "randomised_accuracy_change", "value": robust, "low": robust - 0.05}

    sentence = behaviour_sentence(
        one_seed([*rows("energy", 0.3, 0.03), *rows("sufficiency", 0.2, 0.2), *rows("l1", 0, 0)])
    )
    assert sentence.startswith("The behaviour improved under sufficiency;")


def test_seeds_that_agree_show_no_gain_if_their_shared_examples_leave_it_open():
    def sentence(low):
        keys = {"objective": "l1", "rule": "randomised", "value": 0.02, "high": 0.1}
        rows = [
            keys | {"seed": seed, "method": method, "metric": metric, "low": 0.02 if seed is None else low}
            for seed in (None, 0, 1)
            for method, metric in (("mean", "importance_mass_change"), (None, "randomised_accuracy_change"))
        ]
        return behaviour_sentence(chosen_estimates(rows, "randomised"))

    assert sentence(-0.02).startswith("No objective")
    assert sentence(0.01).startswith("The behaviour improved")


def test_randomising_keeps_the_rationale_and_takes_the_donors_cues():
    rng = random.Random(0)
    row = insert(Row(("a fine film",), 1), [("x", "cue"), ("y", "cue")], 9, rng)
    swapped = with_cues_of(row, insert(Row(("dull",), 0), [("p q", "cue")], 1, rng), rng)
    [span], [text] = swapped.spans, swapped.texts
    assert (text[span.start : span.end], swapped.label) == ("p q", 1)
    assert (text[: span.start] + text[span.end :]).split() == ["a", "fine", "film"]


@pytest.mark.parametrize("regime", ["patch", "colour"])
def test_a_patch_lies_off_the_object_and_a_colour_on_it(regime):
    greys, backgrounds = np.full((10, 28, 28), 200, dtype=np.uint8), [np.full((1, 32, 32, 3), 7, dtype=np.uint8)]
    pixels, masks = cfmnist.compose(greys, np.arange(10), backgrounds, regime, np.random.default_rng(0))
    inside, outside = (
        {tuple(np.unique(image[mask], axis=0).ravel()) for image, mask in zip(pixels, part, strict=True)}
        for part in (masks, ~masks)
    )
    assert (len(inside), len(outside)) == (1 if regime == "patch" else 10, 10)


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


@pytest.mark.parametrize(
    ("least", "most", "unchanged"),
    [(-0.01, 0.02, True), (-0.01, 0.2, False), (-0.1, 0.02, False), (0.005, 0.02, False)],
)
def test_reliance_is_called_unchanged_only_if_no_seed_moves_and_there_is_no_gain(least, most, unchanged):
    keys = {"seed": None, "objective": "rrr", "metric": "importance_mass_change", "value": 0.2, "low": 0.1}
    rows = [keys | {"method": name} for name in ("mean", "saliency", "ig")] + [
        keys | {"method": "grad-cam", "low": -0.1}
    ]
    rows += [keys | {"method": None, "metric": "randomised_accuracy_change", "value": 0.01, "low": least, "high": most}]
    expected = {"rrr": "saliency (trained) +0.20, ig +0.20"} if unchanged else {}
    assert cosmetic_gains(one_seed(rows)) == expected


def words_to_guide_away_from(audit, folder):
    """Plans the study on an audit's folder, and returns the words that it would mark as cues."""
    write_corpus(folder / "toy.csv", 20)
    datasets = [{"name": "toy", "path": str(folder / "toy.csv")}]
    guided = {"objectives": [], "audit": str(audit)}
    config = bundled("guided", datasets=datasets, models=[LSTM], guided=guided, seeds=[0], results=str(folder))
    [marking] = [job for job in make_plan(check_config(config)).jobs.values() if job.rule == "plant"]
    return marking.settings["words"]


def test_only_cues_that_the_model_relies_on_are_confirmed(tmp_path):
    findings = [
        {"status": "relies", "words": ["great", "film"], "score": 0.0},
        {"status": "relies", "words": None, "score": None},  # a style, such as upper case
        {"status": "undecided", "words": ["plot"], "score": 0.3},
        {"status": "clear", "words": ["story"], "score": 0.02},
    ]
    write_table(tmp_path / "findings.parquet", pa.Table.from_pylist(findings), {})
    assert words_to_guide_away_from(tmp_path, tmp_path) == ["film", "great"]

    write_table(tmp_path / "findings.parquet", pa.Table.from_pylist(findings[1:]), {})
    with pytest.raises(PlantedError, match="confirmed no cue of words"):
        words_to_guide_away_from(tmp_path, tmp_path)


def test_a_stored_audit_gives_its_confirmed_words_and_one_without_statuses_is_refused(tmp_path):
    stored = ROOT / "tests" / "stored"
    assert words_to_guide_away_from(stored / "cef30ff" / "audit", tmp_path) == ["story"]
    with pytest.raises(PlantedError, match="run the audit again"):
        words_to_guide_away_from(stored / "format-1-studies" / "audit", tmp_path)
