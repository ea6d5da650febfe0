"""What is explained is the model's own plain forward pass, whatever its layout and the caller's state."""

import copy

import numpy as np
import peft
import pytest
import torch
import transformers
from toys import sentences, skipped, stock

import planted
from planted.models.subjects.pretrained import borrow

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
IDS = {"bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
LAYOUTS = {
    "fnet": {"initializer_range": 0.02},
    "longformer": {"attention_window": 8},
    "big_bird": {"block_size": 2, "num_random_blocks": 1},
    "modernbert": {"local_attention": 4, "classifier_pooling": "mean", **IDS},
    "deberta-v2": {"relative_attention": True, "position_biased_input": False, "pooler_hidden_size": 32},
    "gemma3_text": {"sliding_window": 4, "head_dim": 8, "num_key_value_heads": 1},
    "convbert": {"embedding_size": 32},
    "xlnet": {"d_inner": 32, "d_head": 16},
    "bart": {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_start_token_id": 3, **IDS},
}
TEXTS = ["dull", " ".join(sentences(7)), "a [PAD] film [SEP] [PAD]", "a fine film"]


def layout(kind):
    tokenizer = stock("distilbert")[1]
    options = SMALL | {"vocab_size": len(tokenizer), "pad_token_id": 0, "num_labels": 3, "initializer_range": 0.2}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **options | LAYOUTS[kind])
    return transformers.AutoModelForSequenceClassification.from_config(config).eval(), tokenizer


def assert_own_function(model, tokenizer, texts, given=None):
    """Returns the skipped methods. The gradient is compared with one taken through the plain pass."""
    methods = ["occlusion-unk-logit", "grad-l2-logit", "ig-unk-2-logit", "lime-erase-9", "attention-last"]
    table = planted.explain(given or (model, tokenizer), texts, methods, "fp32", target=1)
    for row in table.to_pylist():
        twin, ids, states = copy.deepcopy(model), torch.tensor([row["input_ids"]]), []
        twin.get_input_embeddings().register_forward_hook(
            lambda *call, kept=states: kept.append(call[-1].requires_grad_())
        )
        logits = twin(input_ids=ids).logits[0]
        assert row["target_value"] == pytest.approx(logits.softmax(0)[1].item(), abs=2e-5)
        if row["method"] == "grad-l2-logit":
            norms = torch.autograd.grad(logits[1], states[0])[0].norm(dim=-1).flatten()[: ids.shape[1]]
            assert row["scores"] == pytest.approx(norms.tolist(), abs=1e-3 * norms.max().item())
        if row["method"] == "occlusion-unk-logit":
            ids[0, at := row["word_ids"].index(0)] = tokenizer.unk_token_id
            drop = logits[1] - copy.deepcopy(model)(input_ids=ids).logits[0, 1]
            assert row["scores"][at] == pytest.approx(drop.item(), abs=1e-4 * logits.abs().max().item() + 1e-6)
    return set(skipped(table))


@pytest.mark.parametrize("kind", LAYOUTS)
def test_other_layouts_with_texts_of_very_different_lengths(kind):
    left_out = assert_own_function(*layout(kind), TEXTS) - {"attention-last"}
    assert left_out == ({"grad-l2-logit", "ig-unk-2-logit"} if kind == "bart" else set())


@pytest.mark.parametrize("kind", ["bert", "roberta", "gpt2", "llama"])
def test_special_tokens_that_the_text_spells_out(kind):
    model, tokenizer = copy.deepcopy(stock(kind))
    assert borrow(model, tokenizer).route.name == "padded"
    if kind in ("gpt2", "llama"):
        tokenizer.pad_token, model.config.pad_token_id = tokenizer.eos_token, tokenizer.eos_token_id
    texts = [f"dull film{tokenizer.pad_token}", f"a{tokenizer.pad_token} fine film", "the plot was good"]
    assert not assert_own_function(model, tokenizer, texts)
    tokenizer.split_special_tokens = True
    assert not assert_own_function(model, tokenizer, texts)


@pytest.mark.parametrize("kind", ["llama", "bert"])
def test_an_unmerged_adapter_as_an_object_and_as_a_folder(kind, tmp_path):
    base, tokenizer = stock(kind)
    for part in base, tokenizer:
        part.save_pretrained(tmp_path / "base")
    base = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base")
    model = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)).eval()
    model.save_pretrained(tmp_path / "adapter")
    for given in (model, tokenizer), tmp_path / "adapter":
        assert not assert_own_function(model, tokenizer, ["dull", "a fine film"], given)


def test_a_prompt_tuned_model():
    base, tokenizer = copy.deepcopy(stock("bert"))
    model = peft.get_peft_model(base, peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=3)).eval()
    assert assert_own_function(model, tokenizer, ["dull", "a fine film"]) == {"attention-last"}


@pytest.mark.parametrize(("kind", "rows"), [("modernbert", slice(None)), ("gemma3_text", slice(-1, None))])
def test_attention_is_read_where_the_head_reads(kind, rows):
    model, tokenizer = layout(kind)
    found = planted.explain((model, tokenizer), TEXTS[3:0:-2], "attention-last")["scores"][0].as_py()
    model.set_attn_implementation("eager")
    last = model(tokenizer(TEXTS[3], return_tensors="pt").input_ids, output_attentions=True).attentions[-1]
    assert found == pytest.approx(last[0, :, rows].mean(dim=(0, 1)).tolist(), abs=1e-5)


def test_a_scaled_embedding_has_a_scaled_baseline():
    model, tokenizer = layout("gemma3_text")
    [row] = planted.explain((model, tokenizer), "[MASK] [MASK]", "ig-mask-4-logit", "fp32").to_pylist()
    assert not any(row["scores"])


@pytest.mark.parametrize(("kind", "void"), [("deberta-v2", True), ("modernbert", True), ("bert", False)])
def test_scores_that_mean_nothing_are_marked(kind, void, caplog):
    methods = ["gxi-logit", "ig-zero-200-logit", "grad-mean-logit", "grad-l2-logit", "ig-mask-200-logit"]
    rows = planted.explain(layout(kind) if void else stock(kind), "a fine film", methods, "fp32").to_pylist()
    marked = {row["method"] for row in rows if "vanishing" in (row["warning"] or "")}
    assert marked == {"grad-mean-logit", *methods[: 2 * void]}
    assert all(f"do not rely on {name}" in caplog.text for name in marked)


def test_flat_and_unconverged_scores_are_marked():
    assert planted.explain(lambda texts: [1] * len(texts), "a film")["warning"][0].as_py().startswith("flat")
    rows = planted.explain(stock("bert"), sentences(9), ["ig-zero-1-logit", "ig-mask-300-logit"], "fp32").to_pylist()
    assert {row["completeness_error"] > 0.25 for row in rows} == {True, False}
    assert all(bool(row["warning"]) == (row["completeness_error"] > 0.25) for row in rows)


@pytest.mark.parametrize("state", ["autocast", "inference", "no_grad", "meta", "float64"])
def test_the_callers_state_changes_nothing_and_is_kept(state, request):
    def scores(model):
        return planted.explain(model, "a fine film", ["gxi-prob", "ig-zero-4-logit"], "fp32")["scores"].to_pylist()

    expected, (model, tokenizer) = scores(stock("bert")), stock("bert")
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64 if state == "float64" else torch.float32)
    contexts = {"autocast": torch.autocast("cpu"), "inference": torch.inference_mode(), "meta": torch.device("meta")}
    with contexts.get(state) or torch.no_grad():
        before = torch.ones(1, 1) @ torch.ones(1, 1), torch.is_grad_enabled(), torch.get_rng_state()
        np.testing.assert_allclose(scores((copy.deepcopy(model).train(), tokenizer)), expected, atol=1e-6)
        after = torch.ones(1, 1) @ torch.ones(1, 1)
        assert (after.dtype, after.device, torch.is_grad_enabled()) == (before[0].dtype, before[0].device, before[1])
        assert torch.equal(torch.get_rng_state(), before[2])


def test_a_pipeline_whose_padding_matters_is_called_as_it_is():
    options = {"device": "cpu", "padding": "max_length", "max_length": 32, "truncation": True}
    masks, mixes = (
        transformers.pipeline("text-classification", model, tokenizer=tokenizer, **options)
        for model, tokenizer in (stock("bert"), layout("fnet"))
    )
    for pipeline, left_out in (masks, set()), (mixes, {"gxi-logit"}):
        table = planted.explain(pipeline, "a film", ["sieve", "gxi-logit"])
        assert table["probability"][0].as_py() == pytest.approx(pipeline("a film")[0]["score"], abs=1e-5)
        assert set(skipped(table)) == left_out


def test_an_adapters_own_config_holds_and_it_needs_no_task_type(tmp_path):
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "base")
    base = transformers.AutoModelForSequenceClassification.from_pretrained(
        tmp_path / "base", problem_type="multi_label_classification"
    )
    model = peft.get_peft_model(base, peft.LoraConfig(target_modules=["query"], modules_to_save=["classifier"])).eval()
    for part in model, base.config:
        part.save_pretrained(tmp_path / "adapter")
    expected = model(**stock("bert")[1]("a film", return_tensors="pt")).logits.sigmoid().max().item()
    for given in (model, stock("bert")[1]), tmp_path / "adapter":
        assert planted.explain(given, "a film", "random")["probability"][0].as_py() == pytest.approx(expected, abs=1e-5)


def test_a_pair_may_have_an_empty_text():
    assert len(planted.explain(stock("bert"), [("a film", "a story"), ("a film", "")], "gxi-logit")) == 2
