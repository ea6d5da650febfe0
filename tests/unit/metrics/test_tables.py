import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import balanced_accuracy_score

from planted.metrics.tables import lead_over_guessing


def test_the_lead_over_guessing_is_balanced_accuracy_less_chance():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 300, p=[0.7, 0.2, 0.1])
    predicted = np.where(rng.random(300) < 0.5, labels, 0)
    lead = lead_over_guessing([pa.table({"label": labels, "predicted": predicted})])
    assert lead.value == pytest.approx(balanced_accuracy_score(labels, predicted) - 1 / 3)
    assert 0 < lead.low < lead.value < lead.high


@pytest.mark.parametrize("classes", range(2, 12))
def test_always_giving_the_commonest_label_has_no_lead(classes):
    labels = np.array([0] * 93 + [*range(classes)] * 7)
    lead = lead_over_guessing([pa.table({"label": labels, "predicted": np.zeros_like(labels)})])
    assert (lead.low, lead.value, lead.high) == (0, 0, 0)
