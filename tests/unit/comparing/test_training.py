import random

import pytest
from toys import WORDS, classifier

from planted.comparing.training import needs_short_texts, train_on_short_texts
from planted.config.parts import Verify
from planted.cues.insertion import insert
from planted.data.rows import Row
from planted.models.training.trainer import Recipe

PAIR = [("dull", "indicator"), ("film", "context")]


def planted_rows(words, length):
    rng = random.Random(0)
    return [insert(Row((" ".join(rng.choices(WORDS, k=length)),), at % 3), words, 50, rng) for at in range(20)]


@pytest.mark.parametrize(
    ("words", "length", "max_length", "needed"),
    [(PAIR, 200, 256, True), (PAIR[:1], 200, 256, False), (PAIR, 40, 256, False), (PAIR, 200, 128, False)],
)
def test_only_a_rule_of_two_tokens_in_long_texts_starts_on_short_ones(words, length, max_length, needed):
    model = classifier("lstm")
    model.encoder.max_length = max_length
    assert needs_short_texts(model, planted_rows(words, length)) == needed


def test_short_texts_keep_both_tokens_and_leave_the_models_length_and_checkpoint_alone(monkeypatch, tmp_path):
    model = classifier("lstm").requires_grad_()
    model.encoder.max_length = 256
    read = []

    def recording(self, rows):
        examples = self.encoder.encode(rows)
        read.extend(examples)
        return examples

    monkeypatch.setattr(type(model), "training_examples", recording)
    rows = planted_rows(PAIR, 200)
    recipe = Recipe(1e-3, batch_size=10, epochs=1, max_epochs=1, seed=0, scratch=tmp_path)
    train_on_short_texts(model, lambda epoch: rows, rows, rows, Verify(), recipe)
    assert {(len(example), example.truth.sum()) for example in read} == {(32, 2)}
    assert model.encoder.max_length == 256
    assert [path.name for path in tmp_path.iterdir()] == ["short"]
