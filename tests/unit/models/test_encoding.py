import random

import numpy as np
import pytest
from toys import classifier

from planted.cues.insertion import insert
from planted.data.rows import Row


def test_cutting_a_long_text_puts_a_planted_pair_at_no_favoured_place():
    model, rng = classifier("bert"), random.Random(0)
    model.add_tokens(["[#0]", "[#1]"])
    model.encoder.max_length = 34
    hosts = [Row((" ".join(rng.choices(["film", "plot", "fine", "the"], k=300)),), 0) for _ in range(1000)]
    rows = [insert(row, [("[#0]", "first"), ("[#1]", "second")], 16, rng) for row in hosts]
    places = np.array([np.flatnonzero(example.planted >= 0) for example in model.encoder.encode(rows)])
    # A pair d apart fits 32 - d places, and one of them is at the edge.
    expected = np.mean(1 / (32 - np.diff(places)))
    assert np.mean(places[:, 0] == 1) == pytest.approx(expected, abs=0.02)
    assert np.mean(places[:, 1] == 32) == pytest.approx(expected, abs=0.02)
