import random

import pytest
import torch
import transformers
from toys import WORDS, classifier

from planted.comparing.short_texts import needs_short_texts, scattered_positions, train_on_short_texts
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
    assert {(len(example), example.truth.sum()) for example in read} == {(32, 2), (64, 2)}
    assert model.encoder.max_length == 256
    assert {path.name for path in tmp_path.iterdir()} == {"short-32", "short-64"}


@pytest.mark.parametrize(("architecture", "first"), [("bert", 0), ("distilbert", 0), ("roberta", 2), ("gpt2", 0)])
def test_short_texts_train_every_position_of_a_long_one_and_keep_their_order(architecture, first):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 10}
    config = transformers.AutoConfig.for_model(architecture, max_position_embeddings=64, **sizes)
    model = transformers.AutoModel.from_config(config)
    [table] = [each for each in model.modules() if getattr(each, "num_embeddings", 0) == 64]
    read = []
    table.register_forward_hook(lambda module, inputs, output: read.append(inputs[0].ravel().tolist()))
    ids = torch.full((1, 8), 5)
    torch.manual_seed(0)
    with scattered_positions(model, 40):
        for _ in range(200):
            model.train()(ids)
        model.eval()(ids)
    model.train()(ids)
    *scattered, in_validation, afterwards = read
    assert {position for positions in scattered for position in positions} == set(range(first, first + 40))
    assert all(positions == sorted(set(positions)) for positions in scattered)
    assert in_validation == afterwards == list(range(first, first + 8))
