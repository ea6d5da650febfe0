"""The methods beyond the paper's, against Captum, enumeration and the stock models."""

import copy
import logging
import math
from itertools import combinations

import numpy as np
import pytest
import torch
from captum.attr import DeepLift, FeatureAblation, IntegratedGradients
from oracles import Bag, reference
from toys import ARCHITECTURES, METHODS, TEXTS, TRANSFORMERS, classifier, rows_of, scores_of, skipped, stock, table_of

import planted
from planted.errors import PlantedError
from planted.methods import precision_policy
from planted.methods.passes import Task
from planted.methods.run import Explainer
from planted.models import precision
from planted.models.subjects.load import load_subject
from planted.models.subjects.pretrained import borrow
from planted.models.training.vectors import from_corpus
from planted.store.files import record_of


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_occlusion_and_sequential_ig_match_captum(architecture):
    model = classifier(architecture)
    ours = scores_of(model, TEXTS[:1], ["occlusion-unk-prob", "sig-unk-3-prob"])
    forward, embeds, table, special = reference(architecture, TEXTS[0], "prob")
    target, size = int(forward(embeds).argmax()), embeds.shape[1]
    blank = torch.where(special[..., None], embeds, table.weight[model.token_id("unk")]).detach()
    groups = torch.arange(size)[None, :, None].expand_as(embeds)
    ablated = FeatureAblation(forward).attribute(embeds, blank, target, feature_mask=groups)[0, :, 0]
    np.testing.assert_allclose(ours["occlusion-unk-prob", 0], ablated.detach(), atol=1e-5)
    for position in range(size):
        start = torch.where(groups == position, blank, embeds).detach()
        expected = IntegratedGradients(forward).attribute(embeds, start, target, n_steps=3, method="riemann_right")
        assert ours["sig-unk-3-prob", 0][position] == pytest.approx(expected.sum().item(), abs=1e-5)


@pytest.mark.parametrize("architecture", TRANSFORMERS)
def test_attention_views_match_the_stock_model(architecture):
    model, tokenizer = copy.deepcopy(stock(architecture))
    model.set_attn_implementation("eager")
    ours = scores_of(classifier(architecture), TEXTS, ["attention-last", "attention-rollout", "attention-gradient"])
    read = -1 if architecture in ("gpt2", "llama") else 0
    for index, row in enumerate(rows_of(TEXTS)):
        output = model(**tokenizer(*row.texts, return_tensors="pt"), output_attentions=True)
        first, last = (layer[0].mean(dim=0) for layer in output.attentions)
        (gradient,) = torch.autograd.grad(output.logits.max(), output.attentions[-1])
        same = torch.eye(len(last))
        expected = {"last": last, "rollout": (last + same) @ (first + same) / 4}
        expected["gradient"] = (output.attentions[-1] * gradient)[0].mean(dim=0)
        for view, scores in expected.items():
            np.testing.assert_allclose(ours[f"attention-{view}", index], scores[read].detach(), atol=1e-5)


def test_smoothgrad_averages_gradients_at_the_stated_noise():
    model = classifier("bert")
    forward, embeds, _, special = reference("bert", TEXTS[0], "logit")
    task, ordinary = Task(model, model.encoder.encode(rows_of(TEXTS[:1])), None, None, seed=0, ids=[0]), ~special[0]
    spread = 0.1 * (embeds[0, ordinary].max() - embeds[0, ordinary].min()).item()
    noisy = embeds.detach().repeat(6, 1, 1)
    for sample in range(6):
        noisy[sample, ordinary] += spread * torch.from_numpy(
            task.rng(0, "smoothgrad", sample).standard_normal((3, 16), np.float32)
        )
    (gradient,) = torch.autograd.grad(forward(noisy.requires_grad_())[:, forward(embeds).argmax()].sum(), noisy)
    [scores] = scores_of(model, TEXTS[:1], ["smoothgrad-6-logit"]).values()
    np.testing.assert_allclose(scores, gradient.mean(dim=0).norm(dim=-1), atol=1e-5)


def test_adaptive_ig_stops_at_the_first_doubling_within_the_tolerance():
    # On this model, m steps overshoot by 1 / m.
    names = [
        "ig-zero-adaptive-logit",
        "ig-zero-adaptive0.01-logit",
        "ig-zero-adaptive0.00001-logit",
        "ig-zero-128-logit",
    ]
    rows = {row["method"]: row for row in table_of(Bag(power=2), TEXTS[:1], names).to_pylist()}
    assert [rows[name]["passes"] for name in names] == [32, 128, 1024, 128]
    assert [rows[name]["completeness_error"] for name in names[:3]] == pytest.approx(
        [1 / 32, 1 / 128, 1 / 1024], rel=0.01
    )
    np.testing.assert_allclose(rows[names[1]]["scores"], rows[names[3]]["scores"], atol=1e-6)


def test_closed_forms_on_a_linear_model():
    model = Bag()
    [example] = model.encoder.encode(rows_of(TEXTS[:1]))
    change = (model.effects(example.ids) - model.effects(model.token_id("mask"))) * ~example.special
    names = ["deeplift-mask-logit", "gradientshap-mask-7-logit", "sig-mask-2-logit", "occlusion-mask-logit"]
    scores = scores_of(model, TEXTS[:1], names)
    for name in names:
        np.testing.assert_allclose(scores[name, 0], change, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("text", "methods"),
    [
        ("a fine dull film", ["kernelshap-erase-1500", "shapley-erase-400"]),
        ("dull", ["kernelshap-erase-3", "shapley-erase-3"]),  # with one player, every sample is exact
    ],
)
def test_shapley_estimates_converge_to_enumeration(text, methods):
    model = Bag(scale=3.0)
    [example] = model.encoder.encode(rows_of([text]))
    effects, base = model.effects(example.ids[1:-1]), model.effects(example.ids[[0, -1]]).sum()
    n = len(effects)

    def worth(players):
        return 1 / (1 + np.exp(-base - effects[list(players)].sum()))

    exact = np.zeros(n)
    for player in range(n):
        for size in range(n):
            for others in combinations(set(range(n)) - {player}, size):
                exact[player] += (worth([*others, player]) - worth(others)) / (n * math.comb(n - 1, size))
    for scores in scores_of(model, [text], methods).values():
        np.testing.assert_allclose(scores[1:-1], exact, atol=0.15 * max(exact))
        assert sum(scores) == pytest.approx(sum(exact), abs=1e-4)


def test_deeplift_runs_only_where_captum_has_rules():
    assert (
        "no rule for GELUActivation"
        in skipped(table_of(classifier("bert"), TEXTS, ["deeplift-zero-logit"]))["deeplift-zero-logit"]
    )
    assert skipped(table_of(classifier("lstm"), TEXTS, ["deeplift-zero-logit", "attention-last"])) == {
        "attention-last": "the model has no self-attention",
        "deeplift-zero-logit": "Captum's DeepLIFT has no rule for LSTM",
    }
    model, tokenizer = copy.deepcopy(stock("bert"))
    for layer in model.bert.encoder.layer:
        layer.intermediate.intermediate_act_fn = torch.nn.ReLU()
    [scores] = scores_of(borrow(model, tokenizer), TEXTS[:1], ["deeplift-zero-logit"]).values()

    class FromEmbeddings(torch.nn.Sequential):
        def forward(self, embeds):
            return self[0](inputs_embeds=embeds).logits

    plain, (_, embeds, _, special) = FromEmbeddings(model), reference("bert", TEXTS[0], "logit")
    with pytest.warns(UserWarning, match="hooks"):
        expected = DeepLift(plain).attribute(
            embeds, (embeds * special[..., None]).detach(), int(plain(embeds).argmax())
        )
    np.testing.assert_allclose(scores, expected[0].sum(dim=-1).detach(), atol=1e-4)


def test_captums_methods_leave_the_global_generators_alone():
    model = classifier("bert")
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    table_of(model, TEXTS, ["gradientshap-zero-3-logit", "kernelshap-unk-8", "shapley-unk-2"])
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()


def passes_made(methods):
    """Rows through the model, forward and backward, beyond the one that predicts."""
    model, counts = classifier("lstm"), {"forward": -1, "backward": 0}

    def count(module, inputs, output):
        counts["forward"] += len(output)
        if output.requires_grad:
            output.register_hook(lambda gradient: counts.update(backward=counts["backward"] + len(gradient)))

    model.head.register_forward_hook(count)
    rows = table_of(model, TEXTS[:1], methods).to_pylist()
    return counts["forward"], counts["backward"], [row["passes"] for row in rows]


def test_a_group_shares_its_passes_and_records_stand_alone_costs(no_checks):
    assert passes_made(["grad-l1-logit", "grad-l2-logit", "grad-mean-logit", "gxi-logit", "gxi-prob"]) == (
        1,
        2,
        [1] * 5,
    )
    # One more forward pass, at the baseline, gives the completeness error.
    assert passes_made(["ig-zero-10-logit", "ig-zero-10-prob", "ig-zero-100-logit"]) == (101, 110, [10, 10, 100])
    assert passes_made(["lime-unk-100", "lime-unk-1000"]) == (8, 0, [8, 8])  # three tokens have eight masks


@pytest.mark.parametrize(("bar", "used"), [(0.5, "bf16"), (1.1, "fp32")])
def test_an_experiment_checks_bf16_against_fp32_and_says_when_it_falls_back(bar, used, monkeypatch, caplog):
    def table(method, precision):
        return Explainer(load_subject(stock("bert")), [method], 0, precision).explain(rows_of(TEXTS), 0)

    monkeypatch.setattr(precision_policy, "has_bf16", lambda device: True)
    monkeypatch.setattr(precision_policy, "MIN_SPEARMAN", bar)
    with caplog.at_level(logging.WARNING):
        tables = [table(name, "auto") for name in ("ig-unk-4-logit", "gxi-logit")]
    assert [record_of(table)["precision"] for table in tables] == [used, "fp32"]
    assert ("using fp32 for ig-unk-4-logit" in caplog.text) == (used == "fp32")
    assert tables[0]["scores"] == table("ig-unk-4-logit", used)["scores"]


def test_explain_leaves_fp32_only_when_asked_and_never_for_a_flip(monkeypatch):
    monkeypatch.setattr(precision_policy, "has_bf16", lambda device: True)
    monkeypatch.setattr(precision_policy, "MIN_SPEARMAN", -1)
    cases = [("ig-unk-4-logit", "auto"), ("ig-unk-4-logit", "bf16"), ("auto", "bf16")]
    tables = [planted.explain(stock("bert"), TEXTS, *case, device="cpu") for case in cases]
    assert [record_of(table)["precision"] for table in tables] == ["fp32", "bf16", "fp32"]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("architecture", ["bert", "llama"])
def test_both_matrix_backends_agree(architecture, monkeypatch):
    by_backend = []
    for onednn in False, True:
        monkeypatch.setattr(precision, "prefers_onednn", lambda onednn=onednn: onednn)
        model = classifier(architecture)
        by_backend.append(scores_of(model, [TEXTS[0], TEXTS[2]], METHODS))
        assert any("OneDnn" in type(module).__name__ for module in model.modules()) == onednn
    for key, scores in by_backend[0].items():
        np.testing.assert_allclose(by_backend[1][key], scores, atol=1e-4, err_msg=str(key))


def test_the_lstm_starts_from_a_glove_file(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 2\n. . . 3 4\nfilm 0.5 -1\nunused 7 8\n")
    encoder, vectors = from_corpus(["The film", "odd odd once"], 16, tmp_path / "glove.txt")
    [example] = encoder.encode(rows_of(["the FILM odd once"]))
    assert encoder.tokens(example) == ["[CLS]", "the", "film", "odd", "[UNK]", "[SEP]"]
    assert vectors[example.ids[1:3]].tolist() == [[1, 2], [0.5, -1]]
    (tmp_path / "glove.txt").write_text("the 1 2\nfilm 3\n")
    with pytest.raises(PlantedError, match="line 2"):
        from_corpus(["the film"], 16, tmp_path / "glove.txt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"texts": ["fine", ""]}, "Example 1 has no tokens"),
        ({"texts": ["fine", None]}, "Text 1 is None"),
        ({"texts": []}, "nothing to do"),
        ({"methods": ["gxi"]}, "unknown method"),
        ({"precision": "half"}, "no precision"),
        ({"model": 3}, "hub name, a folder"),
    ],
)
def test_explain_refuses_bad_input(change, message):
    with pytest.raises(PlantedError, match=message):
        planted.explain(**{"model": stock("bert"), "texts": ["fine"], "methods": ["random"], **change})


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    model, tokenizer = stock("bert")
    model.bert.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(PlantedError, match="no trained weights for classif"):
        planted.explain(tmp_path, ["fine"], ["random"])
