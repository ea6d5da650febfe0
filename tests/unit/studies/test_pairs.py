from contextlib import suppress
from itertools import combinations, product
from math import factorial

import numpy as np
import pytest
import torch
from toys import ARCHITECTURES, TRANSFORMERS, classifier, rows_of

from planted.methods.passes import Task
from planted.methods.tokens.sieve import Search
from planted.models.batcher import margins, predict
from planted.models.subjects.subject import Unsupported
from planted.studies.interactions.method_names import parse_pair_method
from planted.studies.interactions.methods import communities
from planted.studies.interactions.methods import words as pairs
from planted.studies.interactions.methods.sieve import exact_interaction_index

PAIR = ("the plots were dull", "it was bad")


def task_of(architecture, texts=PAIR):
    return Task.of(classifier(architecture).requires_grad_(False), rows_of([texts]), 0)


def exact_index(payoff, size, first, second):
    others, total = [at for at in range(size) if at not in (first, second)], 0
    for count in range(size - 1):
        for kept in combinations(others, count):
            masks = np.array([np.isin(range(size), kept + own) for own in [(first, second), (first,), (second,), ()]])
            total += (
                factorial(count) * factorial(size - count - 2) / factorial(size - 1) * (payoff(masks) @ [1, -1, -1, 1])
            )
    return total


def test_the_shapley_estimate_converges_to_enumeration():
    values = np.random.default_rng(0).normal(size=64)

    def payoff(keep):
        return values[keep @ 2 ** np.arange(6)]

    exact = np.array([[exact_index(payoff, 6, first, second) for second in (3, 4, 5)] for first in range(3)])
    errors = [
        np.abs(pairs.interaction_index(payoff, 3, 3, n, np.random.default_rng(n)) - exact).mean() for n in (20, 8000)
    ]
    assert errors[1] < min(0.04, errors[0] / 5, np.abs(exact).mean() / 10)


def test_the_shapley_estimate_is_zero_for_an_additive_model_and_finds_a_product():
    weights, rng = np.random.default_rng(0).normal(size=7), np.random.default_rng(1)
    assert np.abs(pairs.interaction_index(lambda keep: keep @ weights, 3, 4, 2, rng)).max() < 1e-12
    result = pairs.interaction_index(lambda keep: keep @ weights - 2 * keep[:, 1] * keep[:, 5], 3, 4, 1, rng)
    np.testing.assert_allclose(result, -2 * np.outer([0, 1, 0], [0, 0, 1, 0]), atol=1e-12)


def test_pairwise_occlusion_equals_editing_the_text():
    task = task_of("bert")
    result = pairs.occlusion(task, parse_pair_method("occlusion-erase"))
    edits = [PAIR, ("the were dull", PAIR[1]), (PAIR[0], "it was"), ("the were dull", "it was")]
    values = margins(predict(task.model, task.model.encoder.encode(rows_of(edits))), task.targets[0])
    assert result.scores[result.spans.tolist().index([1, 2, 6, 7])] == pytest.approx(
        abs(values @ [1, -1, -1, 1]), abs=1e-4
    )


def test_communities_become_whole_word_span_pairs():
    [example] = task_of("bert").examples  # [CLS] the plot ##s were dull [SEP] it was bad [SEP]
    attention = np.full((11, 11), 1e-4)
    attention[:, [0, 6, 10]] = 5  # special tokens play no part
    for first, second, weight in ([1, 2, 5], [7, 8], 0.2), ([3, 4], [9], 0.6):
        attention[np.ix_(first, second)], attention[np.ix_(second, first)] = weight, weight / 2
    result = communities.span_pairs(attention, example, 0)
    # `plots` is torn between the communities, and so is in neither. The last piece of each side takes part.
    scored = dict(zip(map(tuple, result.spans.tolist()), result.scores, strict=True))
    assert scored == pytest.approx({(0, 1, 4, 6): 0.15, (3, 4, 4, 6): 0.15, (2, 3, 6, 7): 0.45})


@pytest.mark.parametrize("architecture", TRANSFORMERS)
def test_the_head_matrix_is_the_linearised_classifier(architecture):
    task = task_of(architecture)
    state = torch.randn(16)
    expected, bias = state, torch.zeros(16)
    for linear in communities._classifier_layers(task.model):
        expected, bias = linear(expected), linear(bias)
    assert len(expected) == 3
    torch.testing.assert_close(communities._classifier_matrix(task.model) @ state, expected - bias)


def test_layers_count_from_either_end():
    task = task_of("bert")
    first, last = (communities.louvain(task, parse_pair_method("louvain-weight"), layer, None) for layer in (1, -1))
    assert np.array_equal(communities.louvain(task, parse_pair_method("louvain-weight"), -2, None).scores, first.scores)
    assert not np.array_equal(first.scores, last.scores)


def test_scalar_mix_picks_the_informative_head_and_an_lstm_has_none():
    torch.manual_seed(0)
    slices, labels = torch.randn(200, 4, 5), torch.arange(200) % 2
    slices[:, 2, 0] += 3 * labels
    assert communities.most_weighted_head(slices, labels, 2, 0) == 2
    with pytest.raises(Unsupported):
        communities.louvain(task_of("lstm"), parse_pair_method("louvain-random"), -1, None)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_word_methods_cover_every_pair_across_the_texts(architecture):
    for name in "shapley-unk-1", "product-gxi-logit", "random":
        method = parse_pair_method(name)
        result = getattr(pairs, method.function.split(":")[1])(task_of(architecture), method)
        assert result.spans[:, [0, 2]].tolist() == [list(pair) for pair in product(range(4), range(4, 7))]


def test_sieves_pairs_have_the_exact_index_of_a_game_among_few_words():
    def payoff(masks):
        return 3.0 * masks[:, 1] * masks[:, 5] + 2 * masks[:, 1] * masks[:, 5] * masks[:, 2] + 1.5 * masks[:, 6]

    search = Search(8, 100)
    steps = search.steps()
    with suppress(StopIteration):
        wanted = next(steps)
        while True:
            wanted = steps.send(payoff(np.array([np.isin(range(8), list(kept)) for kept in wanted])).tolist())
    assert sorted(search.players) == [1, 2, 5, 6]
    for pair in combinations(search.players, 2):
        assert exact_interaction_index(search, *pair) == pytest.approx(exact_index(payoff, 8, *pair), abs=1e-9)
