import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from planted.metrics.auroc import clustered, cohen_kappa, delong


def test_auroc_matches_scikit_learn_and_its_intervals_cover():
    rng = np.random.default_rng(0)
    positive = np.arange(120) < 50
    scores = np.round(rng.normal(size=120) + positive)
    assert delong(scores, positive).value == pytest.approx(roc_auc_score(positive, scores))
    assert clustered(scores, positive, np.arange(120) // 3).value == pytest.approx(roc_auc_score(positive, scores))
    chance = [delong(rng.random(120), positive) for _ in range(400)]
    assert 0.92 < np.mean([estimate.low < 0.5 < estimate.high for estimate in chance]) < 0.98
    # Ten copies of estimate step are worth no more than one.
    copied, single = (
        clustered(np.repeat(scores, 10), np.repeat(positive, 10), np.repeat(np.arange(120), 10)),
        delong(scores, positive),
    )
    assert copied.high - copied.low == pytest.approx(single.high - single.low, rel=0.15)
    assert clustered(np.ones(120), positive, np.arange(120) % 7)[:3] == (0.5, 0.5, 0.5)
    assert delong(positive * 1.0, positive).low < 1
    assert delong(scores, np.arange(120) < 1) is None
    assert cohen_kappa(scores > 0, positive).value == pytest.approx(cohen_kappa_score(scores > 0, positive))


def test_delong_by_hand():
    # The positives beat 1/2, 1 and 1 of the negatives, and the negatives lose to 1 and 2/3 of the positives.
    estimate = delong(np.array([2.0, 4, 5, 1, 3]), np.array([1, 1, 1, 0, 0], dtype=bool))
    assert (estimate.value, estimate.low) == pytest.approx((5 / 6, 5 / 6 - 1.959964 * np.sqrt(1 / 12 / 3 + 1 / 18 / 2)))
