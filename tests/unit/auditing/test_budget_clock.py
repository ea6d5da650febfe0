import logging
from types import SimpleNamespace

from planted.auditing.budget import Clock
from planted.models.predictor import Predictor
from planted.models.subjects.load import load_subject


def test_the_time_left_counts_the_unanswered_part_of_one_long_call(monkeypatch, caplog):
    clock = SimpleNamespace(now=0.0)

    def one_second_a_text(texts):
        clock.now += len(texts)
        return [[0.4, 0.6]] * len(texts)

    predictor = Predictor(load_subject(one_second_a_text))
    for module in "planted.models.predictor", "planted.auditing.budget":
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("planted.models.predictor._BLOCK", 20)
    monkeypatch.setattr(logging.getLogger("planted"), "propagate", True)
    texts = [(f"a {number}",) for number in range(70)]
    Clock(predictor, sum(predictor.count_tokens(texts)))
    predictor(texts)
    assert caplog.messages[0].startswith("About 69 s left")  # 60 texts, and 15% for other work
