import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from experiments import bundled
from toys import classifier, rows_of, sentences

from planted.config.load import check_config
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.passes import Task
from planted.studies.interactions import annotators, contrasts, relations, rule
from planted.studies.interactions.perturb import in_words, phrase_pairs
from planted.studies.interactions.score import planted_scores, span_scores
from planted.studies.interactions.spanex import Relation

PAIR = ("the plots were dull", "it was bad")


def task_of(architecture, texts=PAIR):
    return Task.of(classifier(architecture).requires_grad_(False), rows_of([texts]), 0)


@pytest.mark.parametrize("classes", [2, 3])
def test_neither_token_of_the_pair_tells_the_label(classes):
    hosts = rule.hosts_of([Row((text,), 0) for text in sentences(50)], classes, "test")
    counts = Counter()
    for row in islice(rule.probe_rows(hosts, classes, random.Random(0)), 3000):
        words = {(span.role, span.segment): row.texts[span.segment][span.start : span.end] for span in row.spans}
        assert len(words) == 6
        assert (int(words["pair", 0][3]) + int(words["pair", 1][3])) % classes == row.label
        assert rule.target(row, classes).argmax() == row.label
        counts.update((words["pair", side], row.label) for side in (0, 1))
    assert len(counts) == 2 * classes**2
    assert max(counts.values()) < 1.25 * min(counts.values())


@pytest.mark.parametrize(
    ("kind", "expected"), [("rule", (1, 1)), ("additive", (0, 1)), ("tangled", (1, 0)), ("deaf", (1, 0))]
)
def test_verification_tells_models_with_known_answers_apart(kind, expected, monkeypatch):
    model = classifier("lstm")
    model.add_tokens(rule.tokens(2))
    rows = islice(rule.probe_rows(rule.hosts_of(rows_of(sentences(9)), 2, "test"), 2, random.Random(0)), 20)

    def logits(example):
        pair, additive = (example.positions(role).sum() for role in ("pair", "additive"))
        margin = (2 * pair if kind == "additive" else 4 * (pair == 2)) + {"tangled": additive**2, "deaf": 0}.get(
            kind, additive
        )
        return margin * np.eye(2)[example.row.label]

    monkeypatch.setattr(contrasts, "predict", lambda model, examples: np.array(list(map(logits, examples))))
    figures = contrasts.measure(model, model.encoder.encode(list(rows)))
    assert (figures["interacts"], figures["adds_up"], figures["holds"]) == (*expected, min(expected))


def test_a_wide_span_pair_is_no_hit():
    row = {"first_words": 4, "roles": [None, "pair", "additive", None, "pair", None, "additive"]}
    assert planted_scores(row | {"spans": [[1, 2, 4, 5], [2, 3, 6, 7]], "scores": [0, -1]}) == [1, 1, 0, 10 / 11]
    assert planted_scores(row | {"spans": [[0, 2, 4, 7]], "scores": [9]})[:3] == [1 / 6, 3.5, 0]
    assert planted_scores(row | {"spans": [[2, 3, 6, 7]], "scores": [9]}) == [0, 7, 1, 1]
    assert planted_scores(row | {"spans": [], "scores": []}) == [1 / 12, 6.5, 1 / 12, 0.5]


def test_phrase_baselines_cut_consecutive_chunks():
    rng = np.random.default_rng(0)
    drawn = [phrase_pairs((9, 6), "snli", rng) for _ in range(1000)]
    assert np.mean([len(each) == 1 for each in drawn]) == pytest.approx(0.57, abs=0.05)
    assert all(0 <= a < b <= 9 <= c < d <= 15 for each in drawn for a, b, c, d in each)
    assert {tuple(pair[2:]) for pair in phrase_pairs((9, 6), "fever", rng, 5, [(10, 13)])} == {(10, 13)}


def relation(annotator, kind, *characters):
    return Relation(0, annotator, kind, "low", False, characters)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta"])
def test_a_word_must_lie_wholly_inside_a_span(architecture):
    given = [relation(0, "a", 4, 16, 7, 10), relation(0, "a", 5, 8, 0, 2), relation(0, "a", 0, 0, 0, 6)]
    assert in_words(task_of(architecture).examples[0], given) == {given[0]: [1, 3, 6, 7], given[2]: [0, 0, 4, 6]}


def test_annotator_agreement_by_hand():
    # Two interactions that all three mark, one of them with a dissenting type, and a third with three near spans.
    relations = [relation(who, "syn", 0, 3, 0, 3) for who in range(3)]
    relations += [relation(who, kind, 5, 8, 5, 8) for who, kind in enumerate(["ant", "ant", "syn"])]
    relations += [relation(who, "ant", 10, 13 + who, 10, 13) for who in range(3)]
    found = {(row["method"], row["metric"]): row["value"] for row in annotators.agreement_rows({0: relations})}
    assert [found["exact", f"marked_by_{count}"] for count in (1, 2, 3)] == pytest.approx([3 / 5, 0, 2 / 5])
    assert found["overlap", "marked_by_3"] == pytest.approx(1)
    assert found["exact", "fleiss_kappa"] == pytest.approx((2 / 3 - 5 / 9) / (1 - 5 / 9))
    assert found["overlap", "fleiss_kappa"] == pytest.approx((7 / 9 - 41 / 81) / (1 - 41 / 81))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["gxi-logit"]}, "unknown interaction method"),
        ({"interactions": {"perturbation": True}}, "needs sentence pairs"),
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
    model.add_tokens(relations.tokens(3))
    hosts = rule.hosts_of([Row((text,), 0) for text in sentences(9)], 3, "test")
    examples = model.encode(list(islice(relations.probes(hosts, 3, random.Random(0)), 9)))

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
    assert set(np.all(relations.holding(model, examples), axis=0)) == {fault is None}


def test_a_method_is_scored_at_the_width_that_it_claims():
    row = {"first_words": 6, "roles": [None, "pair", "pair", "additive", None, None, "pair", "pair", "additive"]}
    for spans, expected in [
        ([1, 2, 7, 8], [1, 1, 0]),
        ([1, 3, 6, 8], [1, 1, 0]),
        ([0, 6, 6, 8], [0, 1, 0]),
        ([3, 4, 8, 9], [0, 0, 1]),
        ([1, 3, 8, 9], [0, 0, 0]),
    ]:
        assert span_scores(row | {"spans": [spans]}) == expected
    assert span_scores(row | {"spans": []}) == [0, 0, 0]
