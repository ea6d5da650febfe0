"""What always holds, across methods and architectures. docs/architecture.md lists the rules by these numbers.

Rule 5 is tested in test_metrics.py, and the report's part of rules 9 and 10 in test_shortcuts.py and test_report.py.
"""

import copy
import random
import tracemalloc
from functools import cache

import numpy as np
import pytest
import torch
import toys
from toys import (
    ARCHITECTURES,
    LABELS,
    TEXTS,
    TRANSFORMERS,
    classifier,
    rows_of,
    scores_of,
    sentences,
    skipped,
    stock,
    table_of,
)

import planted
from planted.cues.insertion import insert
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.run import Explainer
from planted.models.batcher import predict
from planted.models.precision import in_bf16
from planted.models.subjects.pretrained import borrow

everywhere = pytest.mark.parametrize("architecture", ARCHITECTURES)

# A toy model's time goes by its calls, and not by their size. So the tests that run every method take short texts, and
# fewer samples of KernelSHAP, which makes a call for each sample on a text of one token.
METHODS = [name.replace("kernelshap-unk-30", "kernelshap-unk-10") for name in toys.METHODS]
SHORT_TEXTS = ["a fine film", ("the plots were", "dull acting"), "dull"]
WITH_GROUP_MATES = [*METHODS, "ig-zero-12-prob", "lime-unk-50"]


@cache
def usual_scores(architecture):
    """Returns every method's scores on the short texts, in fp32 and with the usual batches."""
    return scores_of(classifier(architecture), SHORT_TEXTS, WITH_GROUP_MATES)


def watch(model, before):
    """Calls `before(embeds, batch)` at each pass."""
    logits = model.logits

    def watched(embeds, batch):
        before(embeds, batch)
        return logits(embeds, batch)

    model.logits = watched
    return model


@pytest.mark.parametrize("architecture", TRANSFORMERS)
def test_1_padded_logits_from_embeddings_equal_the_plain_forward_pass(architecture):
    model, tokenizer = stock(architecture)
    ours = classifier(architecture)
    plain = torch.cat([model(**tokenizer(*row.texts, return_tensors="pt")).logits for row in rows_of(TEXTS)])
    torch.testing.assert_close(ours(ours.collate(ours.encoder.encode(rows_of(TEXTS)))), plain, atol=1e-5, rtol=1e-4)


def test_1_lstm_equals_torchs_bidirectional_lstm():
    model = classifier("lstm")
    both = torch.nn.LSTM(16, 8, batch_first=True, bidirectional=True)
    both.load_state_dict(model.ahead.state_dict() | {f"{k}_reverse": v for k, v in model.back.state_dict().items()})
    examples = model.encoder.encode(rows_of(TEXTS))
    for example, logits in zip(examples, model(model.collate(examples)), strict=True):
        states = both(model.words(torch.from_numpy(example.ids)))[0]
        torch.testing.assert_close(logits, model.head((model.attend(states).softmax(dim=0) * states).sum(dim=0)))


def test_1_a_head_that_pools_all_positions_keeps_them():
    model, tokenizer = copy.deepcopy(stock("bert"))
    model.bert.pooler.register_forward_pre_hook(lambda module, inputs: inputs[0][:, :3].mean(dim=1, keepdim=True))
    ours = borrow(model, tokenizer)
    plain = model(**tokenizer(TEXTS[1], return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(predict(ours, ours.encoder.encode(rows_of(TEXTS[1:2]))), plain, atol=1e-5)


@everywhere
def test_2_scores_ignore_batch_order_count_and_other_methods(architecture):
    together = usual_scores(architecture)
    small = classifier(architecture)
    small.token_budget = 30
    backwards = scores_of(small, SHORT_TEXTS[::-1], METHODS)
    assert len(backwards) >= 10 * len(SHORT_TEXTS)
    for (method, index), scores in backwards.items():
        np.testing.assert_allclose(scores, together[method, len(SHORT_TEXTS) - 1 - index], atol=1e-4, err_msg=method)
    for method in METHODS:
        for scores in scores_of(small, SHORT_TEXTS[:1], [method]).values():
            np.testing.assert_allclose(scores, together[method, 0], atol=1e-4, err_msg=method)


def test_2_draws_follow_the_seed():
    first, second = (scores_of(classifier("bert"), TEXTS[1:2], ["random", "lime-unk-20"], seed=seed) for seed in (0, 1))
    assert all(first[key] != second[key] for key in first)


@pytest.mark.parametrize("architecture", TRANSFORMERS)
def test_2_bf16_leaves_the_embeddings_and_the_head_in_fp32(architecture):
    exact = classifier(architecture)
    lowered = in_bf16(exact)
    kinds = {name: weight.dtype for name, weight in lowered.named_parameters()}
    assert torch.bfloat16 in kinds.values()
    heads = [name for name in kinds if any(part in name for part in ("classifier", "score", "pooler", "embed", "wte"))]
    assert {kinds[name] for name in heads} == {torch.float32}
    assert {weight.dtype for weight in exact.parameters()} == {torch.float32}
    batch = exact.collate(exact.encoder.encode(rows_of(TEXTS)))
    torch.testing.assert_close(lowered(batch), exact(batch), atol=0.2, rtol=0)
    bf16_scores = scores_of(exact, SHORT_TEXTS, WITH_GROUP_MATES, precision="bf16")
    assert bf16_scores.keys() == usual_scores(architecture).keys()


@everywhere
def test_3_and_4_perturbations_keep_ids_and_special_tokens_in_place(architecture, no_checks):
    model = classifier(architecture)
    [example] = model.encoder.encode(rows_of([("the plots were dull", "acting")]))
    ids, special = torch.from_numpy(example.ids), torch.from_numpy(example.special)
    seen = []
    watch(model, lambda embeds, batch: seen.append((embeds.detach(), batch)))
    table_of(
        model,
        [example.row.texts],
        [method for method in METHODS if "erase" not in method and method not in ("sieve", "auto")],
    )
    fillers = torch.tensor([token for token in model.encoder.named.values() if token is not None])
    assert any((batch.ids != ids).any() for _, batch in seen)
    for embeds, batch in seen:
        assert ((batch.ids == ids) | torch.isin(batch.ids, fillers)).all()
        assert torch.allclose(embeds[:, special], model.embeddings(ids[special]), atol=1e-6)
    seen.clear()
    table_of(model, [example.row.texts], ["lime-erase-30"])
    for _, batch in seen:
        for row, mask, kept in zip(batch.ids, batch.mask, batch.special, strict=True):
            assert row[mask & kept].tolist() == ids[special].tolist() or mask.sum() == 1
            rest = iter(ids.tolist())
            assert all(token in rest for token in row[mask].tolist()) or mask.sum() == 1


@everywhere
def test_3_words_come_from_offsets(architecture):
    texts = ("the plots, fine", "dull acting")
    [row] = table_of(classifier(architecture), [texts], ["random"]).to_pylist()
    words, starts = {}, {}
    for word, (start, end), segment in zip(row["word_ids"], row["offsets"], row["segment_ids"], strict=True):
        if word is not None:
            first = starts.setdefault(word, start)
            words[word] = texts[segment][first:end]
    assert list(words) == list(range(len(words)))
    assert "".join(words.values()).replace(" ", "") == "theplots,finedullacting"
    if architecture != "llama":  # whose toy tokens reach across words
        assert [word.strip() for word in words.values()] == ["the", "plots", ",", "fine", "dull", "acting"]


@pytest.mark.parametrize(("architecture", "lacks"), [("lstm", "MASK"), ("gpt2", "MASK PAD"), ("bert", "")])
def test_4_a_missing_baseline_is_skipped_with_the_reason(architecture, lacks):
    methods = ["ig-mask-4-logit", "ig-pad-4-logit", "lime-mask-20", "gxi-logit"]
    table = table_of(classifier(architecture), TEXTS, methods)
    reasons = {}
    for token in lacks.split():
        for name in methods:
            if token.lower() in name:
                reasons[name] = f"the model has no {token} token"
    assert skipped(table) == reasons
    assert set(table["method"].to_pylist()) == set(methods) - set(reasons)


@everywhere
def test_6_planted_tokens_survive_tokenisation_and_truncation(architecture):
    model = classifier(architecture)
    model.add_tokens(["[#0]", "[#1]"])
    model.encoder.max_length = 16
    rng = random.Random(0)
    texts = sentences(300, longest=60)
    rows = [Row((texts[i],) if i % 2 else (texts[i], texts[i - 1]), 0) for i in range(len(texts))]
    rows = [insert(row, [("[#1]", "first"), ("[#0]", "second")], 50, rng) for row in rows]
    explained = Explainer(model, ["random"], 0, "fp32").explain(rows, 0).to_pylist()
    assert max(len(row["tokens"]) for row in explained) == 16
    for row in explained:
        assert [token for token, truth in zip(row["tokens"], row["truth"], strict=True) if truth] == ["[#1]", "[#0]"]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "llama"])
def test_6_other_texts_are_cut_as_the_stock_tokenizer_cuts_them(architecture):
    model, tokenizer = classifier(architecture), stock(architecture)[1]
    model.encoder.max_length = 20
    texts = sentences(60, longest=15)
    for row in rows_of([*texts, *zip(texts, texts[::-1], strict=True)]):
        expected = tokenizer(*row.texts, truncation=True, max_length=20)["input_ids"]
        assert model.encoder.encode([row])[0].ids.tolist() == expected


@everywhere
def test_7_batches_stay_within_the_budget(architecture):
    sizes = []
    model = watch(classifier(architecture), lambda embeds, batch: sizes.append(batch.ids.numel()))
    model.token_budget = 200
    table_of(model, SHORT_TEXTS, [*METHODS, "ig-zero-60-logit", "lime-erase-200"])
    assert 150 < max(sizes) <= 200


def test_7_memory_beside_the_batches_is_small_whatever_the_steps_and_samples():
    model = classifier("lstm")
    table_of(model, TEXTS, ["ig-zero-2-logit", "lime-unk-2"])
    tracemalloc.start()
    table_of(model, sentences(10), ["ig-zero-2000-logit", "lime-unk-5000"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20


@everywhere
def test_7_running_out_of_memory_shrinks_the_batch_or_names_the_setting(architecture):
    def limited(tokens):
        def check(embeds, batch):
            if batch.ids.numel() > tokens:
                raise torch.OutOfMemoryError("out of memory")

        return watch(classifier(architecture), check)

    model = limited(110)
    for key, scores in scores_of(model, SHORT_TEXTS, METHODS).items():
        np.testing.assert_allclose(scores, usual_scores(architecture)[key], atol=1e-4, err_msg=str(key))
    assert model.token_budget <= 110
    with pytest.raises(PlantedError, match="max_length"):
        scores_of(limited(2), SHORT_TEXTS, METHODS)


@everywhere
def test_8_dropout_is_off(architecture):
    in_training_mode = classifier(architecture).train()
    assert scores_of(in_training_mode, SHORT_TEXTS, WITH_GROUP_MATES) == usual_scores(architecture)


def test_8_lstm_gradients_run_without_cudnn():
    model, enabled = classifier("lstm"), set()
    model.ahead.register_forward_pre_hook(
        lambda _, inputs: enabled.add((inputs[0].requires_grad, torch.backends.cudnn.enabled))
    )
    table_of(model, TEXTS, ["gxi-logit"])
    assert enabled == {(False, False), (True, False)}
    assert torch.backends.cudnn.enabled


def test_8_the_callers_model_is_left_as_it_was():
    model, tokenizer = copy.deepcopy(stock("bert"))
    model.train()
    before = copy.deepcopy(model.state_dict())
    with torch.inference_mode():
        planted.explain((model, tokenizer), SHORT_TEXTS, METHODS, precision="bf16")
    assert model.training
    assert model.config._attn_implementation == "sdpa"
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())
    assert not any(module._forward_pre_hooks or module._forward_hooks for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@everywhere
def test_9_the_target_is_the_predicted_class_and_positive_scores_support_it(architecture):
    model = classifier(architecture)
    for row in table_of(model, TEXTS, ["ig-unk-200-logit"]).to_pylist():
        [example] = model.encoder.encode(rows_of([TEXTS[row["example_id"]]]))
        blank = copy.deepcopy(example)
        blank.ids[~blank.special] = model.token_id("unk")
        logits, without = predict(model, [example, blank])
        assert row["target"] == row["predicted"] == logits.argmax()
        assert row["target_name"] == LABELS[logits.argmax()]
        assert sum(row["scores"]) == pytest.approx((logits - without)[logits.argmax()], abs=0.03, rel=0.03)


def test_hub_kernels_are_off_in_our_copy_and_stay_on_in_the_callers(tmp_path):
    model, tokenizer = stock("bert")
    model.save_pretrained(tmp_path)
    theirs = type(model).from_pretrained(tmp_path, use_kernels=True)
    assert (borrow(theirs, tokenizer).model.use_kernels, theirs.use_kernels) == (False, True)
