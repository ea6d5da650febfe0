import pytest
import torch
from toys import ARCHITECTURES, ROWS, TRANSFORMERS, classifier, fresh
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from planted.errors import PlantedError
from planted.models.batcher import correct, predict
from planted.models.subjects.load import load_classifier
from planted.models.training.clean import balanced_cross_entropy
from planted.models.training.trainer import Check, Recipe, fit


def train(folder, architecture="lstm", judge=None, seed=0, epochs=2, max_epochs=2):
    model, count = fresh(architecture), iter(range(100))
    judge = judge or (lambda model: Check(True, next(count), {}))
    recipe = Recipe(0.01, 4, epochs, max_epochs, seed, scratch=folder)
    return model, fit(model, lambda epoch: ROWS, balanced_cross_entropy(ROWS, 3), judge, recipe)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_learns_a_new_token_and_reloads(architecture, tmp_path):
    def judge(model):
        accuracy = float(correct(model, model.encoder.encode(ROWS)).mean())
        return Check(accuracy > 0.95, accuracy, {})

    model, history = train(tmp_path / "work", architecture, judge, max_epochs=15)
    assert history["passed"]
    model.save(tmp_path)
    loaded = load_classifier(tmp_path)
    expected = predict(model, model.encoder.encode(ROWS))
    torch.testing.assert_close(predict(loaded, loaded.encoder.encode(ROWS)), expected)
    if architecture in TRANSFORMERS:
        inputs = AutoTokenizer.from_pretrained(tmp_path)(
            ROWS[0].texts[0], return_tensors="pt", return_token_type_ids=False
        )
        plain = AutoModelForSequenceClassification.from_pretrained(tmp_path)(**inputs).logits
        torch.testing.assert_close(plain[0].detach().numpy(), expected[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ["bert", "lstm"])
def test_same_seed_same_weights_even_after_an_interruption(architecture, tmp_path):
    def crash_in_second_epoch(model):
        if (tmp_path / "b" / "training.pt").exists():
            raise KeyboardInterrupt
        return Check(True, 0, {})

    whole, _ = train(tmp_path / "a", architecture)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "b", architecture, crash_in_second_epoch)
    judged = []
    resumed, _ = train(tmp_path / "b", architecture, lambda model: judged.append(1) or Check(True, 1, {}))
    assert len(judged) == 1
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)
    assert not torch.equal(train(tmp_path / "c", architecture, seed=1)[0].embeddings.weight, whole.embeddings.weight)


@pytest.mark.parametrize(
    ("checks", "kept", "passed"),
    [
        ([(True, 1), (False, 9)], 1, True),
        ([(False, 1), (False, 2), (True, 0)], 3, True),
        ([(False, 1), (False, 3), (False, 2), (False, 0)], 2, False),
    ],
)
def test_training_stops_once_passed_or_at_the_budget_and_keeps_the_best(checks, kept, passed, tmp_path):
    weights = []

    def judge(model):
        weights.append(model.embeddings.weight.clone())
        return Check(*checks[len(weights) - 1], {})

    model, history = train(tmp_path, judge=judge, epochs=2, max_epochs=4)
    assert (len(weights), history["kept_epoch"], history["passed"]) == (len(checks), kept, passed)
    assert torch.equal(model.embeddings.weight, weights[kept - 1])


def test_a_new_token_that_the_model_knows_is_refused():
    with pytest.raises(PlantedError, match="vocabulary: existing"):
        classifier("bert").add_tokens(["film"])


def test_an_ordinary_word_that_the_model_lacks_is_refused():
    with pytest.raises(PlantedError, match="does not know the word 'window'"):
        classifier("lstm").encoder.require_known(["film", "window"])
