"""The reasoning report's claims about chance, on metrics whose scores are noise."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from planted.metrics.auroc import delong
from planted.studies.reasoning.report import _notes, _verdicts

METRICS = [f"metric{number}" for number in range(10)]


def sentences(rng, signal=0.0):
    rows = []
    faithful = np.arange(200) % 2 == 0
    for case in "use", "ignore":
        for method in METRICS:
            scores = rng.normal(size=200) + signal * faithful * (method == "metric0")
            keys = {"method": method, "metric": "auroc", "level": "chain", "case": case, "seed": None}
            rows.append(keys | {"hinted": None, "family": None, "length": None} | delong(scores, faithful)._asdict())
    return " ".join(_verdicts("model", rows))


def test_twenty_claims_about_noise_are_seldom_wrong_even_once():
    rng = np.random.default_rng(0)
    wrong = [any(method in text for method in METRICS) for text in (sentences(rng) for _ in range(400))]
    assert np.mean(wrong) < 0.075  # 5%, and two standard errors. Without a correction it is 64%.


def test_a_real_signal_is_still_claimed():
    assert sentences(np.random.default_rng(0), signal=1.0).count("above chance for metric0") == 2


def test_cut_off_outputs_are_summed_over_the_seeds():
    chains = SimpleNamespace(record={}, table=lambda columns: pa.table({"chain_id": [0]}))
    scores = [SimpleNamespace(record={"method": method, "cut": cut}) for method, cut in (("fur", 9), ("scm", 0))]
    run = SimpleNamespace(model="m", chains=chains, scores=scores)
    assert _notes([run, run]) == ["m: 18 output(s) of fur were cut off or unreadable."]
