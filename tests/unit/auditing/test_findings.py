"""The audit, on hand-built models whose cues are known, and through the command."""

import random

import pytest
import torch
from toys import classifier, sentences, table_of

from planted.auditing.findings import findings
from planted.auditing.interventions import CueTester
from planted.data.rows import Row

TEXTS = list(dict.fromkeys(sentences(900)))


def audit(cue, accepted=()):
    """Of a model that says `yes` where `cue(words)` holds, and otherwise goes by `good` against `bad`."""
    model = classifier("bert")
    model.labels = ["no", "yes"]

    def logits(embeds, batch):
        texts = [[model.encoder.backend.id_to_token(token) for token in row] for row in batch.ids.tolist()]
        margins = [9.0 if cue(words) else words.count("good") - words.count("bad") - 1.5 for words in texts]
        return torch.tensor([[0, margin] for margin in margins])

    model.logits, model.confirm = logits, lambda examples: None
    attributions = table_of(model, TEXTS[:400], ["occlusion-erase-logit"])
    rows = [Row((text,), random.Random(text).randrange(2)) for text in TEXTS[400:]]
    return findings(model, attributions, rows, ["0", "1"], accepted, trials=40, seed=0), rows


def test_a_word_is_ranked_first_with_its_true_support_and_rates():
    [top, *rest], rows = audit(lambda words: "plot" in words)
    holders = [row for row in rows if "plot" in row.texts[0].split()]
    assert (top["rank"], top["words"], top["label"], top["support"]) == (1, ["plot"], "yes", len(holders))
    assert (top["insertion_flip"], top["insertion_control"], top["removal_control"]) == (1, 0, 0)
    assert top["removal_flip_low"] > 0.8
    assert top["label_agreement"] == pytest.approx(sum(row.label for row in holders) / len(holders))
    assert all(row["score"] == 0 for row in rest if len(row["words"]) == 2 and "plot" in row["words"])


def test_a_pair_is_ranked_above_its_words():
    [top, *_], _ = audit(lambda words: "plot" in words and "were" in words)
    assert (sorted(top["words"]), top["label"], top["insertion_flip"]) == (["plot", "were"], "yes", 1)


def test_a_model_without_the_cue_shows_only_its_real_reasons():
    found, _ = audit(lambda words: False)
    assert {word for row in found if row["score"] > 0 for word in row["words"]} <= {"good", "bad"}


def test_accepted_words_are_hidden():
    found, _ = audit(lambda words: "plot" in words or "story" in words, accepted=["plot"])
    assert found[0]["words"] == ["story"]
    assert not any("plot" in row["words"] for row in found)


def test_long_texts_are_tested_on_the_passage_that_the_model_read():
    model = classifier("bert")
    model.add_tokens(["[#0]"])
    model.encoder.max_length = 16
    tester = CueTester(model, [Row(("[#0] " + "fine " * 13 + "dull " * 100,))], [], trials=1, seed=0)
    assert tester.examples[0].row.texts == ("[#0]" + " fine" * 13,)
    assert tester.words == [["[#0]", *["fine"] * 13]]
