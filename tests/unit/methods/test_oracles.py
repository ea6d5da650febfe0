"""Methods against Captum, scikit-learn and closed forms."""

import numpy as np
import pytest
import torch
from captum.attr import InputXGradient, IntegratedGradients, Saliency
from oracles import Bag, reference
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_distances
from toys import ARCHITECTURES, TEXTS, classifier, rows_of, scores_of, sentences, stock, table_of

from planted.comparing.values import METRICS, per_example
from planted.data.rows import Row, Span
from planted.methods.passes import Task
from planted.methods.precision_policy import spearman
from planted.methods.run import Explainer
from planted.methods.tokens.lime import fit, sample_masks


@pytest.mark.parametrize("output", ["logit", "prob"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_gradient_methods_match_captum(architecture, output):
    model = classifier(architecture)
    starts = ["zero", *(name for name, token in model.encoder.named.items() if token is not None)]
    names = ["grad-l1", "grad-l2", "grad-mean", "gxi", *(f"ig-{start}-{steps}" for start in starts for steps in (4, 6))]
    ours = scores_of(model, TEXTS, [f"{name}-{output}" for name in names])
    for index, text in enumerate(TEXTS):
        forward, embeds, table, special = reference(architecture, text, output)
        target = int(forward(embeds).argmax())
        gradient = Saliency(forward).attribute(embeds, target=target, abs=False)[0]
        expected = {"grad-l1": gradient.abs().sum(-1), "grad-l2": gradient.norm(dim=-1), "grad-mean": gradient.mean(-1)}
        expected["gxi"] = InputXGradient(forward).attribute(embeds, target=target)[0].sum(-1)
        for name in names[4:]:
            _, start, steps = name.split("-")
            filler = torch.zeros(()) if start == "zero" else table.weight[model.encoder.named[start]]
            baseline = torch.where(special[..., None], embeds, filler).detach()
            attributions = IntegratedGradients(forward).attribute(
                embeds, baseline, target, n_steps=int(steps), method="riemann_right"
            )
            expected[name] = attributions[0].sum(-1)
        for name, scores in expected.items():
            # LayerNorm ignores a shift of all entries, so behind one the mean gradient is zero.
            assert (scores.abs().max() > 1e-5) != (name == "grad-mean" and architecture not in ("llama", "lstm"))
            np.testing.assert_allclose(ours[f"{name}-{output}", index], scores.detach(), atol=1e-4, rtol=1e-4)


def ridge(masks, outputs):
    distance = 100 * cosine_distances(masks.astype(float), np.ones((1, masks.shape[1])))[:, 0]
    weights = np.sqrt(np.exp(-(distance**2) / 25**2))
    return Ridge(alpha=1).fit(masks.astype(float), outputs, sample_weight=weights).coef_


@pytest.mark.parametrize(("size", "samples"), [(1, 5), (7, 3), (12, 1200)])
def test_lime_fit_matches_scikit_learn(size, samples):
    rng = np.random.default_rng(size)
    masks, outputs = sample_masks(rng, size, samples), rng.random(samples + 1)
    np.testing.assert_allclose(fit(masks, outputs), ridge(masks, outputs), atol=1e-9)


@pytest.mark.parametrize("filler", ["unk", "mask", "erase"])
@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_lime_matches_a_plain_loop_over_the_stock_model(architecture, filler):
    model, tokenizer = stock(architecture)
    ours = classifier(architecture)
    inputs = tokenizer(*TEXTS[2], return_tensors="pt", return_special_tokens_mask=True)
    ordinary = ~inputs.pop("special_tokens_mask")[0].bool()
    task = Task(ours, ours.encoder.encode(rows_of(TEXTS[2:3])), None, None, seed=0, ids=[0])
    masks = sample_masks(task.rng(0, "lime"), int(ordinary.sum()), 40)
    probs = []
    for mask in masks:
        keep = torch.ones_like(ordinary).masked_scatter(ordinary, torch.from_numpy(mask))
        if filler == "erase":
            changed = {name: value[:, keep] for name, value in inputs.items()}
        else:
            changed = {**inputs, "input_ids": inputs["input_ids"].where(keep, getattr(tokenizer, f"{filler}_token_id"))}
        probs.append(model(**changed).logits.softmax(dim=1)[0].detach().numpy())
    expected = ridge(masks, np.array(probs)[:, probs[0].argmax()])
    scores = np.array(scores_of(ours, TEXTS, [f"lime-{filler}-40"])[f"lime-{filler}-40", 2])
    np.testing.assert_allclose(scores[ordinary], expected, atol=1e-5)


def test_lime_switches_off_a_uniform_count_and_nests():
    masks = sample_masks(np.random.default_rng(0), 4, 4000)
    assert masks[0].all()
    np.testing.assert_allclose(np.bincount((~masks[1:]).sum(axis=1)) / 4000, [0, 0.25, 0.25, 0.25, 0.25], atol=0.03)
    np.testing.assert_allclose(masks[1:].mean(axis=0), 1.5 / 4, atol=0.03)
    assert (sample_masks(np.random.default_rng(0), 4, 700) == masks[:701]).all()


def test_closed_forms_on_a_linear_model():
    model = Bag()
    [example] = model.encoder.encode(rows_of(["a fine film"]))
    effects, ordinary = model.effects(example.ids), ~example.special
    p = 1 / (1 + np.exp(-effects.sum()))
    expected = {}
    for output, slope in ("logit", 1), ("prob", p * (1 - p)):
        expected |= {f"grad-l1-{output}": 0.8 * slope, f"grad-l2-{output}": 0.3**0.5 * slope}
        expected |= {f"grad-mean-{output}": 0.2 * slope, f"gxi-{output}": effects * slope}
    for start in "zero", "unk", "mask", "pad":
        change = (effects - (0 if start == "zero" else model.effects(model.token_id(start)))) * ordinary
        path = 1 / (1 + np.exp(-(effects.sum() - change.sum() * (1 - np.arange(1, 8) / 7))))
        expected |= {f"ig-{start}-7-logit": change, f"ig-{start}-7-prob": change * np.mean(path * (1 - path))}
    ours = scores_of(model, ["a fine film"], list(expected))
    for name, scores in expected.items():
        np.testing.assert_allclose(ours[name, 0], np.broadcast_to(scores, len(example)), atol=1e-6, err_msg=name)


@pytest.mark.parametrize("filler", ["unk", "mask", "erase"])
def test_lime_recovers_the_effects_of_a_nearly_linear_model(filler):
    model = Bag(scale=0.01)  # so near 0.5, the probability is 0.5 + logit / 4
    [example] = model.encoder.encode(rows_of(["a fine film was dull"]))
    lost = model.effects(example.ids) - (0 if filler == "erase" else model.effects(model.token_id(filler)))
    [scores] = scores_of(model, ["a fine film was dull"], [f"lime-{filler}-5000"]).values()
    np.testing.assert_allclose(scores, lost * ~example.special / 4, atol=1e-5)


def test_ig_is_a_right_sum_and_records_its_completeness_error():
    model = Bag(power=2)
    [example] = model.encoder.encode(rows_of(["a fine film"]))
    [row] = table_of(model, ["a fine film"], ["ig-zero-10-logit"]).to_pylist()
    np.testing.assert_allclose(row["scores"], 1.1 * model.effects(example.ids) ** 2 * ~example.special, atol=1e-6)
    assert row["completeness_error"] == pytest.approx(0.1, abs=1e-4)


def test_probability_gradient_survives_a_saturated_softmax():
    model = Bag(scale=40.0)
    [example] = model.encoder.encode(rows_of(["a fine film"]))
    margin = model.effects(example.ids).sum()
    assert 45 < margin < 85  # the probability is 1.0 in fp32, and the gradient's square is below fp32's range
    [scores] = scores_of(model, ["a fine film"], ["grad-l2-prob"]).values()
    np.testing.assert_allclose(scores, 40 * 0.3**0.5 * np.exp(-margin), rtol=1e-3)


def test_random_scores_k_over_n():
    texts = list(dict.fromkeys(f"a film {text}" for text in sentences(1500)))
    rows = [Row((text,), 0, (Span(0, 0, 1, "first"), Span(0, 2, 6, "second"))) for text in texts]
    by_metric = per_example([Explainer(Bag(), ["random"], 0, "fp32").explain(rows, 0)], METRICS, "token")
    n = np.array([len(text.split()) for text in texts])
    for metric, expected in ("precision", 2 / n), ("rank", 2 * (n + 1) / 3):
        values = by_metric[metric]["random"]
        assert abs(values.mean() - expected.mean()) < 3 * values.std() / len(values) ** 0.5


def test_spearman_matches_scipy_with_ties():
    first, second = np.random.default_rng(0).integers(0, 6, (2, 30))
    assert spearman(first, second) == pytest.approx(spearmanr(first, second).statistic)


def test_constant_scores_agree_only_with_constant_scores():
    assert spearman(np.zeros(4), np.ones(4)) == 1
    assert spearman(np.zeros(4), np.arange(4)) == spearman(np.arange(4), np.zeros(4)) == 0
