import random
from itertools import islice

import numpy as np
import pytest
from experiments import bundled
from toys import classifier, rows_of, sentences

from planted.config.load import check_config
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.passes import Task
from planted.studies.interactions import annotators, relations, verification
from planted.studies.interactions.alignment import align_relations
from planted.studies.interactions.phrases import FEVER_SIZES, SNLI_SIZES, phrase_pairs
from planted.studies.interactions.records import ExtractedPairs
from planted.studies.interactions.score import top_pair_scores
from planted.studies.interactions.spanex import Relation

PAIR = ("the plots were dull", "it was bad")


def task_of(architecture, texts=PAIR):
    return Task.of(classifier(architecture).requires_grad_(False), rows_of([texts]), 0)


def test_relations_between_spans_are_the_default_rule():
    for options in ({}, {"rule": "spans"}, {"rule": None}):  # earlier releases saved the key as null
        assert check_config(bundled("interactions", interactions=options)).interactions.rule == "spans"
    assert check_config(bundled("prompts", interactions={"rule": None})).study == "prompts"


@pytest.mark.parametrize("word", ["[#joint1a]", "[#c0]", "[#y1]"])
def test_a_corpus_that_holds_a_planted_word_is_refused(word):
    with pytest.raises(PlantedError, match="already holds"):
        relations.sentence_pairs([Row((f"a film with {word} in it",), 0)], 2, "train")


def test_phrase_baselines_cut_consecutive_chunks():
    rng = np.random.default_rng(0)
    drawn = [phrase_pairs((9, 6), SNLI_SIZES, rng) for _ in range(1000)]
    assert np.mean([len(each) == 1 for each in drawn]) == pytest.approx(0.57, abs=0.05)
    assert all(0 <= a < b <= 9 <= c < d <= 15 for each in drawn for a, b, c, d in each)
    assert {tuple(pair[2:]) for pair in phrase_pairs((9, 6), FEVER_SIZES, rng, 5, [(10, 13)])} == {(10, 13)}


def relation(annotator, kind, *characters):
    return Relation(0, annotator, kind, "low", False, characters)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_a_word_must_lie_wholly_inside_a_span(architecture):
    given = [relation(0, "a", 4, 16, 7, 10), relation(0, "a", 5, 8, 0, 2), relation(0, "a", 0, 0, 0, 6)]
    aligned = align_relations(task_of(architecture).examples[0], given)
    assert aligned == {given[0]: [1, 3, 6, 7], given[2]: [0, 0, 4, 6]}


def test_annotator_agreement_by_hand():
    # Two interactions that all three mark, one of them with a dissenting type, and a third with three near spans.
    relations = [relation(who, "syn", 0, 3, 0, 3) for who in range(3)]
    relations += [relation(who, kind, 5, 8, 5, 8) for who, kind in enumerate(["ant", "ant", "syn"])]
    relations += [relation(who, "ant", 10, 13 + who, 10, 13) for who in range(3)]
    agreements = annotators.annotator_agreement({0: relations})
    values = {(agreement.matching, agreement.metric): agreement.estimate.value for agreement in agreements}
    assert [values["exact", f"marked_by_{count}"] for count in (1, 2, 3)] == pytest.approx([3 / 5, 0, 2 / 5])
    assert values["overlap", "marked_by_3"] == pytest.approx(1)
    assert values["exact", "fleiss_kappa"] == pytest.approx((2 / 3 - 5 / 9) / (1 - 5 / 9))
    assert values["overlap", "fleiss_kappa"] == pytest.approx((7 / 9 - 41 / 81) / (1 - 41 / 81))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["gxi-logit"]}, "unknown interaction method"),
        ({"interactions": {"perturbation": True}}, "needs sentence pairs"),
        ({"interactions": {"rule": "pair"}}, "interactions.rule: the rule 'pair' was removed.*Delete the key 'rule'"),
        ({"interactions": {"planted": False}}, "nothing to score"),
        ({"models": [{"name": "m", "fine_tuned": "x"}]}, "planted: false"),
        ({"datasets": [{"name": "x", "spanex": "snli"}]}, "nothing to train on"),
        ({"study": "shortcuts", "methods": ["random"], "interactions": {"layer": 1}}, "Set 'study: interactions'"),
    ],
)
def test_faulty_configs_are_refused(changes, message):
    with pytest.raises(PlantedError, match=message):
        check_config(bundled("interactions", **changes))


@pytest.mark.parametrize("fault", [None, "any word", "tangled", "deaf"])
def test_the_truth_table_passes_the_planted_function_and_no_other(fault, monkeypatch):
    model = classifier("lstm")
    model.add_tokens(relations.planted_tokens(3))
    base_rows = relations.sentence_pairs([Row((text,), 0) for text in sentences(9)], 3, "test")
    examples = model.encode(list(islice(relations.evaluation_rows(base_rows, 3, random.Random(0)), 9)))

    def logits(example, keep):
        related, additive = (keep[example.positions(role)[~example.special]] for role in ("pair", "additive"))
        first, second = related[:2], related[2:]
        holds = {
            "joint": related.all(),
            "loose": first.any() and second.any(),
            "redundant": first.all() or second.all(),
        }
        pushed = {"tangled": additive.sum() ** 2, "deaf": 0}.get(fault, 2 * additive.sum())
        label = related.any() if fault == "any word" else holds[relations.kind_of(example.row)]
        return (1 + pushed) * np.eye(3)[0] + 7 * label * np.eye(3)[example.row.label]

    def masked(examples, masks, filler):
        return np.array([logits(example, keep) for example, own in zip(examples, masks, strict=True) for keep in own])

    monkeypatch.setattr(model, "masked", masked)
    assert set(verification.check_examples(model, examples).usable) == {fault is None}


def test_a_method_is_scored_at_the_width_that_it_claims():
    roles = [None, "pair", "pair", "additive", None, None, "pair", "pair", "additive"]

    def scores_of(spans):
        extracted = ExtractedPairs(0, "method", 0, 0, 1, 0.0, ["word"] * 9, 6, roles, spans, [1.0] * len(spans))
        return list(top_pair_scores(extracted))

    for spans, expected in [
        ([1, 2, 7, 8], [1, 1, 0]),
        ([1, 3, 6, 8], [1, 1, 0]),
        ([0, 6, 6, 8], [0, 1, 0]),
        ([3, 4, 8, 9], [0, 0, 1]),
        ([1, 3, 8, 9], [0, 0, 0]),
    ]:
        assert scores_of([spans]) == expected
    assert scores_of([]) == [0, 0, 0]
