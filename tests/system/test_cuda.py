import numpy as np
import pytest
import torch
from toys import ARCHITECTURES, LABELS, METHODS, ROWS, TEXTS, TRANSFORMERS, classifier, fresh, scores_of, sentences

from planted.models.devices import pick_device
from planted.models.subjects.load import load_classifier
from planted.models.subjects.views import Views
from planted.models.training.clean import balanced_cross_entropy
from planted.models.training.trainer import Check, Recipe, fit
from planted.studies.reasoning.reasoner import load_reasoner
from planted.studies.reasoning.train import new_reasoner

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_auto_picks_cuda():
    assert pick_device("auto").type == "cuda"


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_scores_equal_the_cpus(architecture):
    expected = scores_of(classifier(architecture), TEXTS, METHODS)
    for key, scores in scores_of(classifier(architecture).cuda(), TEXTS, METHODS).items():
        np.testing.assert_allclose(scores, expected[key], atol=1e-4, err_msg=str(key))


@pytest.mark.parametrize("architecture", TRANSFORMERS)
def test_bf16_stays_near_fp32(architecture):
    exact, lowered = (
        np.concatenate(
            list(scores_of(classifier(architecture).cuda(), TEXTS, ["ig-unk-20-logit"], precision=each).values())
        )
        for each in ("fp32", "bf16")
    )
    assert np.corrcoef(exact, lowered)[0, 1] > 0.98


@pytest.mark.parametrize("architecture", ["bert", "lstm"])
def test_training_moves_the_weights_the_same_way_twice(architecture):
    models = [fresh(architecture).cuda() for _ in range(3)]
    for model in models[:2]:
        loss, recipe = balanced_cross_entropy(ROWS, 3), Recipe(0.01, 4, 1, 1, 0)
        fit(model, lambda epoch: ROWS, loss, lambda model: Check(True, 0, {}), recipe)
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict())
    assert not torch.equal(models[0].embeddings.weight, models[2].embeddings.weight)


@pytest.mark.parametrize("kind", ["transformer", "reasoner"])
def test_a_stored_model_trains_without_fetching_kernels(kind, tmp_path):
    (classifier("bert") if kind == "transformer" else new_reasoner()).save(tmp_path)
    model = load_classifier(tmp_path) if kind == "transformer" else load_reasoner(tmp_path, pick_device("cuda"), "fp32")
    assert not model.cuda().train().model.use_kernels


@pytest.mark.parametrize("layout", ["query", "choices"])
def test_views_equal_the_cpus(layout):
    texts = [(" ".join(sentences(20 if layout == "query" else 2)), "good [sep] bad [sep] a")]
    methods = ["gxi-logit", "attention-gradient", "lime-erase-20"]
    expected = scores_of(Views(classifier("bert"), LABELS, layout), texts, methods)
    for key, scores in scores_of(Views(classifier("bert"), LABELS, layout).cuda(), texts, methods).items():
        np.testing.assert_allclose(scores, expected[key], atol=1e-4, err_msg=str(key))
