import numpy as np
import pytest
from experiments import ROOT, bundled
from sklearn.metrics import roc_auc_score

from planted.config.load import check_config, read_settings
from planted.pipeline.plan import make_plan
from planted.studies.rationales.validity import Explanations, uses_filler, validity_rows, within_example_auroc


def test_auroc_compares_within_an_example():
    rng = np.random.default_rng(0)
    is_right, merit = rng.random((40, 6)) < 0.5, rng.integers(5, size=(40, 6)).astype(float)
    by_example = [roc_auc_score(*pair) for pair in zip(is_right, merit, strict=True) if 0 < pair[0].sum() < 6]
    assert within_example_auroc(merit, is_right).value == pytest.approx(np.mean(by_example))
    # Easy texts, where more methods succeed and every score is high, must not flatter the metric.
    assert within_example_auroc(merit + 100 * is_right.sum(axis=1, keepdims=True), is_right) == within_example_auroc(
        merit, is_right
    )


def test_validity_knows_each_metrics_direction_and_its_subsets():
    methods = ["gxi-logit", "grad-l2-logit", "occlusion-erase-prob", "random"]
    is_right = np.tile([True, True, False, False], (10, 1))
    values = is_right[..., None] * np.array([1.0, 1, -1, -1, 1])
    values[:, 2] = 5 * values[:, 0]  # occlusion misses, and yet every metric likes it best
    values[6:] *= -1
    rows = list(validity_rows([Explanations(methods, values, is_right, is_right * 1.0, np.arange(10) < 6)], "erase"))

    def values_of(**keys):
        return {round(row["value"], 6) for row in rows if keys.items() <= row.items()}

    assert values_of(metric="auroc", examples="telling", methods="independent") == {1}
    assert values_of(metric="kendall_tau", examples="telling", methods="independent") == {1}
    assert values_of(metric="auroc", examples="telling", methods="all") == {0.5}
    assert values_of(metric="auroc", examples="all", methods="independent") == {0.6}
    assert [uses_filler(name, "mask") for name in ("ig-mask-9-logit", "lime-mask-9", "lime-unk-9")] == [
        True,
        True,
        False,
    ]


def test_the_bundled_experiment_shares_the_defaults_checkpoints():
    default, validity = (
        set(make_plan(check_config(settings)).jobs)
        for settings in (read_settings(ROOT / "config.yaml"), bundled("metric-validity"))
    )
    assert sum(name.startswith("checkpoints") for name in default & validity) == 5
