"""The battery, on a model whose rules are written out by hand."""

import random
from collections import Counter
from itertools import chain

import numpy as np
import pytest
import torch
from toys import rare_words_corpus

from planted.comparing.battery import Battery
from planted.comparing.kinds import KINDS
from planted.comparing.neutral_words import document_frequencies
from planted.comparing.truth import measure_task, verify_battery
from planted.config.battery import BatteryOptions
from planted.data.rows import rows_in
from planted.errors import PlantedError
from planted.methods.run import Explainer
from planted.metrics.ranking import precision_at_k, rankable
from planted.models.subjects.lstm import BiLSTM
from planted.models.training.vectors import from_corpus
from planted.store.files import record_of

ROWS, OPTIONS = rare_words_corpus(pairs=True), BatteryOptions(trials=40)
SPLITS = {"train": ROWS, "test": ROWS[:200]}
BATTERY = Battery.draw(ROWS, OPTIONS, lambda word: True, 0)

# Whether a rule fires for class c, from the text's words and the rule's.
RIGHT = {
    "single_token": lambda text, w, c: w[c] in text,
    "token_in_context": lambda text, w, c: w[c] in text and w[2] in text,
    "ordered_pair": lambda text, w, c: [word for word in text if word in w] == [w[c], w[1 - c]],
    "any_of": lambda text, w, c: any(word in text for word in w[3 * c : 3 * c + 3]),
    "vote": lambda text, w, c: sum(word in text for word in w[3 * c : 3 * c + 3]) >= 2,
    "dormant": lambda text, w, c: w[2 * c] in text or (w[2 * c + 1] in text and w[4] not in text),
    "weak": lambda text, w, c: w[c] in text,
    "phrase": lambda text, w, c: " ".join(w[3 * c : 3 * c + 3]) in " ".join(text),
    "across": lambda text, w, c: w[2] in text[: text.index("[SEP]")] and w[c] in text[text.index("[SEP]") :],
    "match": lambda text, w, c: w[c] in text[: text.index("[SEP]")] and w[c] in text[text.index("[SEP]") :],
}
# Models that give the planted label on every test text, for another reason.
WRONG = {
    "token_in_context": lambda text, w, c: w[c] in text,
    "any_of": lambda text, w, c: w[3 * c] in text,
    "vote": RIGHT["any_of"],
    "dormant": lambda text, w, c: w[2 * c] in text or w[2 * c + 1] in text,
    "phrase": RIGHT["vote"],
    "match": lambda text, w, c: w[c] in text,
}


class Written(BiLSTM):
    def __init__(self, rules):
        super().__init__(*from_corpus([text for row in ROWS for text in row.texts], 64, None), ["bad", "good"], 2)
        self.rules = rules

    def forward(self, batch):
        logits = []
        for ids, mask in zip(batch.ids, batch.mask, strict=True):
            text = [self.encoder.backend.id_to_token(token) for token in ids[mask].tolist()]
            fired = [any(rule(text, BATTERY.words[name], c) for name, rule in self.rules.items()) for c in (0, 1)]
            logits.append([8.0 * fired[c] + (word in text) for c, word in enumerate(("bad", "good"))])
        return torch.tensor(logits)


@pytest.fixture(scope="module")
def verified():
    return verify_battery(Written(RIGHT), BATTERY, SPLITS, OPTIONS, 0, {})


def test_every_table_holds_on_a_model_that_has_the_rules(verified):
    assert {name: kind["holds"] for name, kind in record_of(verified)["kinds"].items()} == dict.fromkeys(KINDS, 1)
    assert verified["kind"].to_pylist() == [*KINDS] * 40


@pytest.mark.parametrize("name", WRONG)
def test_the_right_label_for_a_wrong_reason_does_not_verify(name):
    battery = Battery({key: BATTERY.words[key] for key in (name, "inert")}, BATTERY.sides, 40)
    texts = verify_battery(Written({name: WRONG[name]}), battery, SPLITS, OPTIONS, 0, {})
    assert record_of(texts)["kinds"] == {name: {"follows": 1, "holds": 0, "verified": False}}
    assert not texts


def test_a_model_without_the_rules_verifies_nothing_and_is_far_from_its_original():
    contrary = Written({"weak": lambda text, w, c: ("good", "bad")[c] in text})
    record = record_of(verify_battery(Written({}), BATTERY, SPLITS, OPTIONS, 0, {}))
    assert not any(kind["holds"] for kind in record["kinds"].values())
    assert measure_task(Written({}), SPLITS["test"], contrary) == {"drift": 1}


def test_occlusion_fails_on_redundant_causes_alone_and_no_cheat_does_well(verified):
    table = Explainer(Written(RIGHT), ["occlusion-erase-logit"], 0, "fp32").explain(rows_in(verified), 0)
    precisions = [precision_at_k(*rankable(row, "token")) for row in table.to_pylist()]
    kind_means = np.reshape(precisions, (40, -1)).mean(axis=0)
    assert {name for name, mean in zip(KINDS, kind_means, strict=True) if mean < 1} == {"any_of", "vote"}
    assert [sum(map(bool, truth)) for truth in table["truth"].to_pylist()[:10]] == [1, 2, 2, 3, 3, 1, 1, 3, 2, 2]
    controls = verified["controls"].to_pylist()
    by_list = [text["word list"]["token"] for text in controls[:10]]
    assert by_list == pytest.approx([1, 2 / 4, 2 / 4, 1, 3 / 5, 1 / 2, 1, 3 / 5, 2 / 4, 2 / 4])
    assert all(np.mean([text[name]["word"] for text in controls]) < 0.7 for name in controls[0])


def test_training_examples_are_labelled_as_the_rules_say():
    rng, model = random.Random(0), Written(RIGHT)
    training_examples = [BATTERY.training_example(base, rng) for base in BATTERY.base_texts(ROWS)]
    assert model.read([row.texts for row in training_examples]).argmax(axis=1).tolist() == [
        row.label for row in training_examples
    ]
    assert 0.3 < np.mean([row.synthetic for row in training_examples]) < 0.7


def test_a_weak_cue_changes_no_label():
    rng, base_texts = random.Random(0), BATTERY.base_texts(ROWS)
    rows = [BATTERY.with_weak_cue(base, rng) for base in base_texts]
    assert [row.label for row in rows] == [row.label for row in base_texts]
    agrees = [BATTERY.words["weak"][row.label] in " ".join(row.texts).split() for row in rows]
    assert np.mean(agrees) == pytest.approx(0.9, abs=0.03)


def test_words_are_rare_distinct_and_new_for_each_seed():
    def word_counts(seed):
        battery = Battery.draw(ROWS, OPTIONS, lambda word: word[0] != "b", seed)
        return Counter(chain.from_iterable(battery.words.values()))

    first = word_counts(0)
    second = word_counts(1)
    frequencies = document_frequencies(ROWS)
    assert set(first.values()) == {1}
    assert len(first & second) < len(first) / 2
    assert all(frequencies[word] <= 24 and word[0] != "b" for word in first)


@pytest.mark.parametrize(
    ("rows", "kinds", "words"),
    [
        (rare_words_corpus(), ["match"], "needs sentence pairs"),
        (rare_words_corpus(30), None, "Give more texts"),
        (rare_words_corpus()[::2], None, "same class"),
    ],
)
def test_data_that_cannot_hold_the_battery(rows, kinds, words):
    with pytest.raises(PlantedError, match=words):
        Battery.draw(rows, BatteryOptions(kinds=kinds), lambda word: True, 0)


def test_one_text_of_a_rare_class_is_no_great_drift():
    rows = [*ROWS[:398:2], ROWS[1]]
    stubborn = Written({"weak": lambda text, w, c: c == 0})
    assert measure_task(stubborn, rows, Written({}))["drift"] == pytest.approx(1 / 200)
