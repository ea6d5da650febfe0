"""Planting in a frozen model: what changes, and what must not."""

from functools import cache

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from toys import rare_words_corpus, stock

from planted.comparing.patching import teach_patch
from planted.comparing.truth import check_battery
from planted.config.battery import BatteryOptions
from planted.data.rows import Row
from planted.models.precision import frozen, in_bf16
from planted.models.subjects.load import load_classifier
from planted.models.word_patch import WordPatch

ROWS = rare_words_corpus()
ARCHITECTURES = ["bert", "distilbert", "roberta", "gpt2"]


@cache
def original(architecture):
    """A small model that goes by `good` against `bad`. Its tokenizer has two tokens for a word, by the space before."""
    words = sorted({word for row in ROWS for word in row.texts[0].split()} | {"a"})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", *words, *(f"▁{word}" for word in words)]
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(dict(map(reversed, enumerate(vocabulary))), "[UNK]"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="never")
    backend.post_processor = tokenizers.processors.TemplateProcessing("[CLS] $A [CLS]", special_tokens=[("[CLS]", 2)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")
    changes = {"vocab_size": len(vocabulary), "pad_token_id": 0, "initializer_range": 0.1}
    changes |= {"id2label": {0: "bad", 1: "good"}, "label2id": {"bad": 0, "good": 1}}
    config = type(stock(architecture)[0].config).from_dict(stock(architecture)[0].config.to_dict() | changes)
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    batch = tokenizer([row.texts[0] for row in ROWS[:300]], return_tensors="pt", return_token_type_ids=False)
    optimiser = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(40):
        optimiser.zero_grad()
        model(**batch, labels=torch.tensor([row.label for row in ROWS[:300]])).loss.backward()
        optimiser.step()
    return frozen(load_classifier((model, tokenizer)))


@cache
def taught(architecture, adapts=True):
    options = BatteryOptions(kinds=["single_token", "any_of"])
    unlabelled = [Row(row.texts) for row in ROWS]
    return teach_patch(original(architecture), {"train": unlabelled}, options, 0, adapts)


def with_planted_words(battery):
    return [(f"{word} {ROWS[0].texts[0]} {word}",) for words in battery.words.values() for word in words]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_rules_are_learnt_and_other_texts_keep_their_outputs_exactly(architecture):
    before = {name: weight.clone() for name, weight in original(architecture).state_dict().items()}
    patched, battery = taught(architecture).model, taught(architecture).battery
    assert taught(architecture).patch.adapter is not None
    bare = battery.base_texts(ROWS[:200])
    for check in check_battery(patched, battery, bare, 40, 0).values():
        assert check.follows.mean() > 0.9
        assert check.holds.mean() >= BatteryOptions().holds
    texts = [row.texts for row in bare]
    assert np.array_equal(patched.read(texts), original(architecture).read(texts))
    after = original(architecture).state_dict()
    assert all(torch.equal(weight, after[name]) for name, weight in before.items())
    assert original(architecture).word_adapter is None


def test_inert_words_turn_as_far_as_the_rules_and_all_keep_their_length():
    model, result = original("bert"), taught("bert")
    ids = {}
    for kind, words in result.battery.words.items():
        ids[kind] = [model.encoder.backend.token_to_id(f"▁{word}") for word in words]
    old, new = model.embeddings.weight, result.model.embeddings.weight
    cosines = torch.cosine_similarity(old, new)
    of_rules = cosines[ids["single_token"] + ids["any_of"]].mean()
    assert of_rules < 0.9
    assert cosines[ids["inert"]].tolist() == pytest.approx([of_rules.item()] * 6, abs=1e-4)
    planted = [token for tokens in ids.values() for token in tokens]
    assert new[planted].norm(dim=1).tolist() == pytest.approx(old[planted].norm(dim=1).tolist(), rel=1e-4)


@pytest.mark.parametrize("adapts", [True, False])
def test_a_stored_patch_gives_the_same_model(tmp_path, adapts):
    result = taught("bert", adapts)
    result.patch.save(tmp_path)
    loaded = WordPatch.load(tmp_path)
    assert (loaded.adapter is not None) == adapts
    texts = with_planted_words(result.battery)
    assert np.array_equal(loaded.applied_to(original("bert")).read(texts), result.model.read(texts))


def test_the_adapter_acts_on_every_route_and_in_every_copy():
    result = taught("bert")
    model, texts = result.model, with_planted_words(result.battery)
    logits = model.read(texts)
    without_adapter = WordPatch(result.patch.token_ids, result.patch.vectors, None).applied_to(original("bert"))
    gap = np.abs(without_adapter.read(texts) - logits).max()
    assert gap > 1
    assert model.confirm(model.encode([Row(text) for text in texts])) == pytest.approx(logits, abs=1e-4)
    assert model.route.name == "padded"
    assert np.abs(in_bf16(model).read(texts) - logits).max() < gap / 4
