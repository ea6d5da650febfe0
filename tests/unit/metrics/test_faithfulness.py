import numpy as np
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import f1_score

from planted.metrics.faithfulness import count_of, dds, kendall_tau, ranks
from planted.metrics.tables import classification_scores


def test_faithfulness_arithmetic():
    assert dds(np.array([1, 0.3, 0.2]), np.array([1, 0.9, 0.5])) == pytest.approx((8 * 0.6 + 0.3) / 9)
    assert [count_of(0.1, 30), count_of(0.01, 7), count_of(0.5, 7)] == [3, 1, 4]
    assert ranks(np.array([1.0, 5, 1, -2]), np.array([0.9, 0.5, 0.1, 0])).tolist() == [2, 0, 1, 3]
    rng = np.random.default_rng(0)
    first, second = rng.integers(4, size=(2, 20, 8))
    np.testing.assert_allclose(
        kendall_tau(first, second), [kendalltau(*pair)[0] for pair in zip(first, second, strict=True)]
    )
    labels, predicted = rng.integers(3, size=(2, 50))
    assert classification_scores([(labels, predicted)], 4)["macro_f1"].value == pytest.approx(
        f1_score(labels, predicted, average="macro")
    )
