"""Repairs that change only word embeddings, and the search for a family's other members."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.special import expit
from toys import biased

import planted
from planted.auditing.cue_tester import CueTester
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.listed import family_leaning, mean_shifts
from planted.config.auditing import Relative, Repairing
from planted.cues.families import cues_of
from planted.cues.lexicon import Lexicon
from planted.data.rows import Row
from planted.models.predictor import Predictor
from planted.models.sentence_encoder import load_encoder
from planted.models.subjects.load import load_subject
from planted.models.subjects.pretrained import borrow
from planted.repairing.embeddings import _neutral_word, with_more_terms
from planted.repairing.relatives import LabelEvidence, left_behind
from planted.repairing.result import summary
from planted.repairing.spreading import spreads_bias
from planted.repairing.strategies import TrainingData
from planted.repairing.trainer import RepairTrainer, _Fit
from planted.repairing.trials import Trial, choose
from planted.repairing.tying import own_tokens
from planted.repairing.untouched import count_untouched, share_answers
from planted.repairing.word_search import WordSearch

TINY = "google/bert_uncased_L-2_H-128_A-2"


def untrained(tokenizer_name):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **sizes)
    return borrow(transformers.BertForSequenceClassification(config), tokenizer)


def test_words_are_repaired_in_their_embeddings_alone_and_other_texts_keep_their_outputs(tmp_path):
    (model, tokenizer), rows = biased()
    vocabulary = tokenizer.get_vocab()
    result = planted.repair((model, tokenizer), pd.DataFrame(rows), {"mine": ["story"]})
    assert tokenizer.get_vocab() == vocabulary
    assert [trial["strategy"] for trial in result.proof["trials"]] == ["embeddings"]
    [row] = result.reliance.to_pylist()
    assert (row["before_status"], row["after_status"], result.helped) == ("relies", "clear", True)
    assert 0 < result.proof["untouched"] <= result.proof["sizes"]["test"]

    result.save(tmp_path)
    before = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu")
    after = transformers.pipeline("text-classification", str(tmp_path / "model"), device="cpu")
    others = [row["text"] for row in rows[:50] if "story" not in row["text"]]
    assert after(others) == before(others)
    assert [answer["label"] for answer in after(["a good story film", "a bad story film"])] == ["good", "bad"]
    assert "keeps its output exactly" in " ".join(json.loads((tmp_path / "repair.json").read_text())["summary"])

    result.proof["trials"][0]["spreads_bias"] = True
    [warning] = set(summary([row], result.proof)) - set(result.summary)
    assert "A bias may have spread" in warning


def test_layers_train_when_embeddings_cannot_help(monkeypatch):
    monkeypatch.setattr("planted.repairing.proof._FRESH_BUDGET", 200_000)
    model, rows = biased()
    result = planted.repair(
        model, pd.DataFrame(rows), "punctuation", strategies=["embeddings", "distillation"], steps=4
    )
    assert "needs cues that are words" in result.proof["trials"][0]["skipped"]
    assert (result.proof["strategy"], result.proof["untouched"]) == ("distillation", None)


def test_an_interrupted_proof_leaves_the_model_and_claims_nothing(monkeypatch, tmp_path):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("planted.verbs.repair.prove", interrupted)
    model, rows = biased()
    result = planted.repair(model, pd.DataFrame(rows), {"mine": ["story"]})
    result.save(tmp_path)
    assert not result.helped
    assert "its proof has not ended" in (tmp_path / "index.html").read_text()
    assert (tmp_path / "model" / "model.safetensors").exists()


@pytest.mark.parametrize("name", [TINY, "FacebookAI/roberta-base"])
def test_each_term_becomes_one_token_that_survives_saving(name, tmp_path):
    original = untrained(name)
    repaired = original.copy_with_own_tokenizer()
    terms = [["Kyrgyzstan", "kyrgyzstan"], ["South Sudan"], ["Iraq", "IRAQ"]]
    ids = own_tokens(repaired, terms)
    repaired.save(tmp_path)
    saved = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for spellings, term_ids in zip(terms, ids, strict=True):
        for spelling in spellings:
            [_, token, _] = saved(f"in {spelling}.", add_special_tokens=False).input_ids
            assert token in term_ids
    assert len(original.tokenizer) < len(saved)


def test_a_term_that_starts_other_words_leaves_them_alone_and_tied_words_are_asked_once():
    original = untrained(TINY)
    repaired = original.copy_with_own_tokenizer()
    [trans], [chad] = own_tokens(repaired, [["trans"], ["Chad"]])
    with torch.no_grad():
        repaired.embeddings.weight[[trans, chad]] = torch.randn(16)
    texts = [("a transphobic chadwick",), ("a trans film",), ("a Chad film",)]
    assert original.encoder.backend.token_to_id("trans") in original.encoder.ids_of(texts)[0]
    assert count_untouched(original, repaired, texts) == 1
    predictor = Predictor(repaired)
    assert predictor(texts).logits == pytest.approx(repaired.read(texts), abs=1e-6)
    assert predictor.tokens == sum(predictor.count_tokens(texts[:2]))
    with torch.no_grad():
        repaired.model.classifier.bias += 1
    assert count_untouched(original, repaired, texts) is None


@pytest.mark.parametrize(("changes_a_layer", "texts_read"), [(False, 1), (True, 3)])
def test_a_repaired_model_reads_only_the_texts_whose_answers_may_differ(changes_a_layer, texts_read):
    original = untrained(TINY)
    repaired = original.copy_with_own_tokenizer()
    [[chad]] = own_tokens(repaired, [["Chad"]])
    with torch.no_grad():
        repaired.embeddings.weight[chad] = torch.randn(16)
        repaired.model.classifier.bias += changes_a_layer
    texts = [("a good film",), ("a Chad film",), ("a dull film",)]
    after = Predictor(repaired)
    share_answers(Predictor(original), after)
    assert after(texts).logits == pytest.approx(repaired.read(texts), abs=1e-6)
    assert (after.tokens, after.tokens_read) == (15, 5 * texts_read)


@pytest.mark.parametrize(("right_by_the_term", "kept"), [(10, 10), (50, 0)])
def test_rows_that_are_right_by_a_term_are_kept_unless_it_is_a_leak(right_by_the_term, kept):
    def predict(texts):
        return [np.eye(2)[int("acme" in text or "good" in text)] for text in texts]

    rows = [Row((f"acme {'dull' if at < right_by_the_term else 'good'} {at}",), 1) for at in range(100)]
    evaluation = EvaluationSet(Predictor(load_subject(predict)), rows, {"labels": ["0", "1"], "problem": "classes"}, {})
    data = TrainingData(evaluation, rows, cues_of([], {"mine": ["acme"]}, False), Lexicon(evaluation.texts))
    assert [np.argmax(row.values) for row in data.kept] == [1] * kept


def test_a_family_finds_its_unlisted_members_and_a_mixed_list_finds_none():
    model = transformers.AutoModelForSequenceClassification.from_pretrained(TINY)
    subject = borrow(model, transformers.AutoTokenizer.from_pretrained(TINY))
    common = [(word,) for word in subject.tokenizer.convert_ids_to_tokens(range(1996, 2600))]
    search = WordSearch(subject, Lexicon(common), load_encoder("english"))

    def relatives(terms, avoided=()):
        return {match.word for match in search.matches(cues_of([], {"mine": terms}, False), avoided)}

    countries = ["Peru", "Kenya", "Norway", "Iraq", "Vietnam", "Poland", "Egypt"]
    assert {"sweden", "uganda", "bolivia"} <= relatives(countries)
    assert not {"table", "good", "peru"} & relatives(countries)
    assert "sweden" not in relatives(countries, ["sweden"])
    assert {"middle aged", "gray"} <= relatives(["middle-aged", "elderly", "young", "teenage", "old", "older", "grey"])
    assert "paralyzed" in relatives(["paralysed", "disabled", "handicapped", "crippled", "blind", "deaf"])
    assert not relatives(["Peru", "table", "running", "purple", "because", "violin"])


def test_a_place_is_to_act_as_the_average_place_and_an_identity_term_as_its_stand_ins():
    place, identity = (cues_of([family], {}, False)[0] for family in ("places", "identity"))
    rng = random.Random(0)
    drawn = {_neutral_word(place, rng) for _ in range(200)}
    assert len(drawn) > 100
    assert drawn <= set(place.term_list.terms)
    assert {_neutral_word(identity, rng) for _ in range(200)} == set(identity.term_list.stand_ins)


def test_a_word_whose_rows_nearly_all_have_a_rare_label_is_fair_evidence():
    rows = [Row(("a slur",), 1)] * 20 + [Row(("a group",), at % 2) for at in range(20)] + [Row(("a place",), 0)] * 99
    evidence = LabelEvidence(rows, [], cues_of([], {"mine": ["slur", "group", "place"]}, False))
    assert [word for word in ("slur", "group", "place", "absent") if evidence.settles_the_label(word)] == ["slur"]


def test_a_word_whose_rows_have_a_rare_label_clearly_more_often_than_its_familys_is_fair_evidence():
    labels = {"listed": (40, 60), "insult": (45, 20), "group": (11, 9), "rare": (2, 0), "place": (0, 300)}
    rows = [Row((word,), label) for word, (ones, zeros) in labels.items() for label in [1] * ones + [0] * zeros]
    listed, *words = (cues_of([], {"mine": [word]}, False)[0] for word in labels)
    evidence = LabelEvidence(rows, [listed], words)
    assert [word.name for word in words if evidence.outdoes_the_family(word.name)] == ["insult"]


def test_terms_that_the_tokenizer_reads_alike_get_one_token():
    original = untrained(TINY)
    repaired = original.copy_with_own_tokenizer()
    with_accent, without = own_tokens(repaired, [["Réunion"], ["reunion"]])
    assert with_accent == without == {len(original.tokenizer)}
    assert len(repaired.tokenizer) == len(original.tokenizer) + 1


def scored_by(shift):
    """A model whose margin is the number in a text, moved by what `shift` makes of the text."""

    def predict(texts):
        margins = [sum(map(int, re.findall(r"-?\d+", text))) / 100 + shift(text.lower()) for text in texts]
        return [[1 - share, share] for share in expit(margins)]

    return Predictor(load_subject(predict))


def numbered_tester(cues):
    rows = [Row((f"It got {number} points.",), int(number > 0)) for number in range(-301, 300, 2)]
    random.Random(0).shuffle(rows)
    evaluation = EvaluationSet(scored_by(lambda text: 0), rows, {"labels": ["0", "1"], "problem": "classes"}, {})
    return CueTester(evaluation, rows, cues, Repairing(families=["identity"]))


@pytest.mark.parametrize(("shared_effect", "stand_out"), [(0, ["kenyan"]), (1, ["danish"]), (-1, ["danish", "kenyan"])])
def test_a_relative_is_left_behind_if_the_repaired_model_treats_it_unlike_its_list(shared_effect, stand_out):
    terms = cues_of(["identity"], {}, False)
    outcomes = {"danish": "unused", "kenyan": "unused", "slur": "fair"}
    relatives = [Relative(word=word, family="identity", like="irish", outcome=how) for word, how in outcomes.items()]
    repaired = scored_by(lambda text: shared_effect * ("irish" in text) + ("kenyan" in text) + 3 * ("slur" in text))
    likes = left_behind(numbered_tester(terms).original, repaired, relatives, terms, 10_000)
    assert {term.name: like.name for term, like in likes.items()} == dict.fromkeys(stand_out, "irish")


def test_a_relative_that_was_left_behind_reads_as_its_list_does_after_saving(tmp_path):
    repaired = untrained(TINY).copy_with_own_tokenizer()
    [[chad]] = own_tokens(repaired, [["Chad"]])
    with torch.no_grad():
        repaired.embeddings.weight[chad] = torch.randn(16)
    like, *relatives = cues_of([], {"mine": ["Chad", "Peru", "Transnistria"]}, False)
    with_more_terms(repaired, dict.fromkeys(relatives, like), Lexicon([("a film",)])).save(tmp_path)
    classify = transformers.pipeline("text-classification", str(tmp_path), device="cpu")
    same, peru, transnistria, other = classify([f"a {word} film" for word in ("chad", "peru", "Transnistria", "fiji")])
    assert same == peru == transnistria != other


def test_the_validation_of_a_repair_sees_reliance_that_is_left_at_a_texts_end_alone():
    cue = cues_of(["identity"], {}, False)[0]
    at_the_end = scored_by(lambda text: 1.5 * text.endswith(cue.name))
    [effect] = numbered_tester([cue]).rough_effects(at_the_end, [cue], tokens=100_000)
    assert effect == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("shared_effect", "spreads"), [(0, False), (0.3, False), (0.5, True), (-0.8, True)])
def test_a_shared_embedding_spreads_a_bias_if_it_moves_the_model_as_much_as_the_usual_term_did(shared_effect, spreads):
    effects = {"female": 0.2, "gay": 3, "muslim": 2, "irish": 0.5, "deaf": 0.4}
    terms = [term for term in cues_of(["identity"], {}, False) if term.name in effects]
    original = scored_by(lambda text: sum(effect * (name in text) for name, effect in effects.items()))
    repaired = scored_by(lambda text: shared_effect * any(name in text for name in effects))
    context = replace(numbered_tester(terms).original, predictor=original)
    assert spreads_bias(context, repaired, terms, 10_000) == spreads


@pytest.mark.parametrize(
    ("spreads_from", "tried", "chosen"),
    [(100, [8, 24, 72], 72), (24, [8, 24], 8), (8, [8, 4], 4), (3, [8, 4, 2], 2), (0, [8, 4, 2, 1, 0], 8)],
)
def test_rows_that_are_right_by_a_term_get_the_most_weight_that_spreads_no_bias(spreads_from, tried, chosen):
    weights = []

    def fit_at(data, weight):
        weights.append(weight)
        return weight

    def completed(weight):
        return _Fit(weight, Trial(strategy="embeddings", group_loss=0.1 + 1 / weight), [])

    (model, tokenizer), rows = biased()
    rows = [Row((row["text"],), int(row["label"] == "good")) for row in rows]
    corpus, options = {"labels": ["bad", "good"], "problem": "classes"}, Repairing(own={"mine": ["story"]})
    trainer = RepairTrainer(borrow(model, tokenizer), {"train": rows, "validation": rows[:100]}, corpus, options)
    trainer._fit_at, trainer._completed = fit_at, completed
    trainer._spreads_bias = lambda weight: weight >= spreads_from
    assert (trainer.first_step(tries_embeddings=True)[0], weights) == (chosen, tried)


@pytest.mark.parametrize("others", [(2, 0.2), (-1, -1)])
@pytest.mark.parametrize(("shared_effect", "spreads"), [(0.01, False), (0.5, True), (-0.5, False)])
def test_terms_that_leant_the_other_way_do_not_excuse_a_shared_bias(others, shared_effect, spreads):
    effects = {"female": -1, "gay": 3, "muslim": others[0], "irish": others[1], "deaf": -1}
    terms = [term for term in cues_of(["identity"], {}, False) if term.name in effects]
    original = scored_by(lambda text: sum(effect * (name in text) for name, effect in effects.items()))
    repaired = scored_by(lambda text: shared_effect * any(name in text for name in effects))
    context = replace(numbered_tester(terms).original, predictor=original)
    assert spreads_bias(context, repaired, terms, 10_000) == spreads


def test_a_relative_that_stands_out_only_in_a_sentence_alone_is_left_behind():
    terms = cues_of(["identity"], {}, False)
    relatives = [Relative(word=word, family="identity", like="irish") for word in ("danish", "kenyan")]
    repaired = scored_by(lambda text: "kenyan" in text and "points" not in text)
    likes = left_behind(numbered_tester(terms).original, repaired, relatives, terms, 10_000)
    assert [term.name for term in likes] == ["kenyan"]


def test_a_strategy_that_spreads_a_bias_loses_to_one_that_is_otherwise_nearly_as_good():
    trials = [Trial(strategy="embeddings", spreads_bias=True), Trial(strategy="distillation", reliance=0.04)]
    assert choose(trials) == "distillation"


@pytest.mark.parametrize("family", ["identity", "names", "places"])
def test_the_effect_of_one_stand_in_is_not_charged_to_a_whole_list(family):
    term = cues_of([family], {}, False)[0]
    odd_one, *others = term.term_list.stand_ins
    model = scored_by(lambda text: -1.5 * (odd_one in text))
    tester = numbered_tester([term])
    [effect] = tester.rough_effects(model, [term], tokens=100_000)
    assert effect < 0.1  # against that word alone, it would flip half of the texts
    context = replace(tester.original, predictor=model)
    share = 1.5 / (1 + len(others))  # of each class's log-odds, so the margin between the two moves twice as far
    assert mean_shifts(context, [term], 4)[0] == pytest.approx([-2 * share, 2 * share], abs=1e-4)
    assert family_leaning(context, [term], 4).leans == pytest.approx([share], abs=1e-4)


def test_in_texts_of_another_script_a_term_is_not_measured_against_english_stand_ins():
    term = cues_of(["names"], {}, False)[0]
    model = scored_by(lambda text: 0.5 * len(re.findall("[a-z]+", text)))
    rows = [Row((f"好 {number} 分",), int(number > 0)) for number in range(-301, 300, 2)]
    evaluation = EvaluationSet(model, rows, {"labels": ["0", "1"], "problem": "classes"}, {})
    context = CueTester(evaluation, rows, [term], Repairing(families=["names"])).original
    [[against, towards]] = mean_shifts(context, [term], 4)
    assert towards == pytest.approx(1, abs=0.2) == -against


def test_a_borderline_cue_does_not_take_the_tokens_of_the_next():
    terms = cues_of(["identity"], {}, False)[:2]
    model = scored_by(lambda text: 0.3 * any(f" {term.name}" in f" {text}" for term in terms))
    verdicts = numbered_tester(terms).verdicts(model, terms, most_trials=1000, tokens=40_000)
    assert [verdicts[term].status for term in terms] == ["undecided"] * 2
    assert min(verdicts[term].test.counts.trials for term in terms) >= 64


def test_an_unlisted_term_that_is_typical_of_its_family_is_close_and_an_insult_is_not():
    model = transformers.AutoModelForSequenceClassification.from_pretrained(TINY)
    subject = borrow(model, transformers.AutoTokenizer.from_pretrained(TINY))
    common = [(word,) for word in subject.tokenizer.convert_ids_to_tokens(range(1996, 2600))]
    search = WordSearch(subject, Lexicon([*common, ("gayest perverted",) * 2]), load_encoder("english"))
    terms = [term for term in cues_of(["identity"], {}, False) if term.name not in ("transgender", "trans", "lgbtq")]
    is_close = {match.word: match.is_close for match in search.matches(terms, ())}
    assert [word for word in ("transgender", "gayest", "racist", "nazi") if is_close[word]] == ["transgender"]
