"""A stored answer is reused only for the very same network."""

import copy

import numpy as np
import pytest
import torch
from toys import classifier, sentences, stock

from planted.config.subjects import ModelOptions
from planted.models.predictor import Predictor
from planted.models.subjects.load import load_subject

TEXTS = [(text,) for text in sentences(20)]


def asked(model, cache, **options):
    """Returns how many texts reached the model, and the predictions."""
    subject, seen = load_subject(model, ModelOptions(**options)), []
    predictor, predict = Predictor(subject, cache), subject.predict
    subject.predict = lambda texts: seen.extend(texts) or predict(texts)
    with predictor:
        predictions = predictor(TEXTS + TEXTS)
    return len(seen), predictions


def test_a_network_is_asked_once_wherever_it_lies(tmp_path):
    for place in "here", "there":
        for part in stock("bert"):
            part.save_pretrained(tmp_path / place)
    count, first = asked(tmp_path / "here", tmp_path / "cache")
    again, second = asked(tmp_path / "there", tmp_path / "cache", threshold={"good": 1e-9})
    assert (count, again) == (20, 0)
    np.testing.assert_array_equal(first.logits, second.logits)
    assert second.decisions[:, 2].all()
    assert not first.decisions[:, 2].all()
    assert [asked(classifier("lstm"), tmp_path / "cache")[0] for _ in range(2)] == [20, 0]


@pytest.mark.parametrize(
    "change",
    [
        lambda model, tokenizer: model.classifier.bias.data.add_(1e-3),
        lambda model, tokenizer: setattr(model.bert.embeddings.LayerNorm, "eps", 0.1),
        lambda model, tokenizer: setattr(model.bert.pooler, "activation", torch.nn.ReLU()),
        lambda model, tokenizer: model.classifier.register_forward_hook(lambda module, inputs, output: -output),
        lambda model, tokenizer: setattr(tokenizer, "model_max_length", 5),
        lambda model, tokenizer: setattr(tokenizer.backend_tokenizer, "normalizer", None),
    ],
)
def test_any_change_to_the_network_asks_again(change, tmp_path):
    model = copy.deepcopy(stock("bert"))
    assert [asked(model, tmp_path)[0] for _ in range(2)] == [20, 0]
    change(*model)
    assert asked(model, tmp_path)[0] == 20


def test_a_function_is_asked_in_every_run(tmp_path):
    assert [asked(lambda texts: [0.5] * len(texts), tmp_path)[0] for _ in range(2)] == [20, 20]
    assert not list(tmp_path.iterdir())
