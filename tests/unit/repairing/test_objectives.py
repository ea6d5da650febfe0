import math
import random
from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from toys import classifier, sentences

from planted.cues.insertion import insert
from planted.data.rows import Row
from planted.repairing.objectives import TERMS, GuidedBatch, guided_loss, text_batch
from planted.studies.guided import cfmnist
from planted.studies.guided.choice import VISFIS
from planted.studies.guided.image_network import ImageNetwork
from planted.studies.guided.training import image_batch, second_derivatives, with_other_pixels, with_other_tokens


def by_hand():
    """Three positions and padding. The first logit is 3a + 4b + 12c + 9 pad, the second is 0, and `c` is the cue."""
    inputs = torch.tensor([[[0.1], [0.2], [0.1], [0.0]]], requires_grad=True)
    masks = torch.tensor([[[1, 1, 0, 0]], [[0, 0, 1, 0]]]).bool()
    weights = torch.tensor([[3.0, 0], [4, 0], [12, 0], [9, 0]])
    return GuidedBatch(lambda x: x[..., 0] @ weights, inputs, *masks, torch.tensor([-0.1]), torch.tensor([0]))


def sigmoid(logit):
    return 1 / (1 + math.exp(-logit))


# The first logit is 2.3 on the intact input, -0.1 with the cue hidden, and 0.5 with the rationale hidden.
BY_HAND = {
    "sufficiency": -math.log(sigmoid(-0.1)),
    "uncertainty": 0.5 * math.log(0.5 / sigmoid(0.5)) + 0.5 * math.log(0.5 / sigmoid(-0.5)),
    "rrr": (12 * (1 - 2 * sigmoid(2.3))) ** 2,
    "attribution_invariance": 12 / 13 / 3,
    "alignment": 1 - 7 / (13 * math.sqrt(2)),
    "energy": 1 - 7 / 19,
    "l1": (9 / 12 + 8 / 12 + 1) / 3,
    "ppce": -(math.log(3 / 12) + math.log(4 / 12)) / 2,
}


@pytest.mark.parametrize("name", sorted(set(TERMS) - {"invariance"}))
def test_each_term_by_hand(name):
    assert TERMS[name](by_hand()).item() == pytest.approx(BY_HAND[name], rel=1e-4)


def test_invariance_by_hand():
    hidden = sum(sigmoid(-0.1 * sign) * math.log(sigmoid(-0.1 * sign) / sigmoid(2.3 * sign)) for sign in (1, -1))
    torch.manual_seed(0)
    counts = Counter(round(TERMS["invariance"](by_hand()).item(), 4) for _ in range(300))
    assert set(counts) == {0, round(hidden, 4)}
    assert 110 < counts[0] < 190  # the keep rate is uniform, so the cue stays half of the time


def test_visfis_adds_its_four_terms_to_the_task():
    lambdas = dict(zip(VISFIS, (1, 2, 3, 4), strict=True))
    expected = -math.log(sigmoid(2.3)) + sum(weight * BY_HAND[name] for name, weight in lambdas.items())
    assert guided_loss(by_hand(), lambdas).item() == pytest.approx(expected, rel=1e-4)


def image_model(architecture):
    """Returns an untrained network, and a function that makes the same batch of three random images for it."""
    torch.manual_seed(0)
    model = ImageNetwork(architecture, cfmnist.LABELS)
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    masks = rng.random((3, 32, 32)) < 0.4
    images = cfmnist.ImageSet(pixels, masks, labels=np.arange(3), cues=None)
    return model, lambda: image_batch(model, images, [0, 1, 2])


def text_model(architecture):
    """Returns an untrained classifier, and a function that makes the same batch of six texts with a cue for it."""
    torch.manual_seed(0)
    model = classifier(architecture).requires_grad_()
    rng = random.Random(0)
    rows = [insert(Row((text,), number % 3), [("dull", "cue")], 1, rng) for number, text in enumerate(sentences(6))]
    return model, lambda: text_batch(model, model.encoder.encode(rows))


def test_a_swapped_cue_comes_from_another_example_and_the_rationale_stays():
    inputs = torch.tensor([[[1.0], [10.0], [2.0]], [[20.0], [3.0], [4.0]], [[5.0], [30.0], [6.0]]])
    rest = inputs[..., 0] >= 10
    batch = GuidedBatch(lambda x: x[..., 0], inputs, ~rest, rest, torch.tensor([-1.0]), torch.zeros(3).long())
    assert with_other_pixels(batch).logits_without_rest(rest).tolist() == [[1, 30, 2], [-1, 3, 4], [5, -1, 6]]
    torch.manual_seed(0)
    read = [with_other_tokens(batch).logits_without_rest(rest) for _ in range(60)]
    assert all(torch.equal(each[~rest], inputs[~rest][:, 0]) for each in read)
    assert {tuple(each[rest].tolist()) for each in read} == set(permutations([10, 20, 30]))


def step_downhill(name, model, make_batch, step):
    """Moves the weights by `step` against a term's gradient. Returns the term's fall and the gradient's norm."""

    def term():
        torch.manual_seed(1)
        return TERMS[name](make_batch())

    with second_derivatives(model, {name: 1}):
        before = term()
        before.backward()
        weights = [weight for weight in model.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in weights])
        assert norm > 0
        with torch.no_grad():
            for weight in weights:
                weight.data = weight - step * weight.grad / norm
        return (before - term()).item(), norm.item()


@pytest.mark.parametrize("architecture", ["cnn", "bert", "lstm"])
@pytest.mark.parametrize("name", TERMS)
def test_each_term_alone_moves_the_weights_downhill(name, architecture):
    model, make_batch = image_model(architecture) if architecture == "cnn" else text_model(architecture)
    fall, _ = step_downhill(name, model, make_batch, step=1e-3)
    assert fall > 0


@pytest.mark.parametrize("name", TERMS)
def test_each_term_falls_on_the_resnet_as_fast_as_its_gradient_says(name):
    """An attribution jumps whenever one of the ResNet's many ReLUs switches.

    The step must be so small that none does, and only double precision can resolve such a step.
    """
    model, make_batch = image_model("resnet")

    def in_double_precision():
        batch = make_batch()
        return replace(batch, inputs=batch.inputs.double(), fill=batch.fill.double())

    step = 1e-10
    fall, gradient_norm = step_downhill(name, model.double(), in_double_precision, step)
    assert fall / step == pytest.approx(gradient_norm, rel=1e-2)
