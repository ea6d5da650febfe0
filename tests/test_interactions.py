import random
import re
from collections import Counter
from itertools import combinations, islice, product
from math import factorial

import numpy as np
import pytest
import torch
from browser import browse
from documented import undocumented
from experiments import LSTM, ROOT, bundled, in_process, report, snakemake, table, value_of, write_corpus, write_jsonl
from toys import ARCHITECTURES, TRANSFORMERS, classifier, rows_of, sentences, stock

from planted.config.load import check_config
from planted.config.pair_methods import parse_pair_method
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods import communities, pairs
from planted.methods.passes import Task
from planted.models.batcher import margins, predict
from planted.models.classifier import Unsupported
from planted.studies.interactions import annotators, contrasts, rule
from planted.studies.interactions.perturb import in_words
from planted.studies.interactions.phrases import phrase_pairs
from planted.studies.interactions.score import planted_scores
from planted.studies.interactions.spanex import Relation

PAIR = ("the plots were dull", "it was bad")


def task_of(architecture, texts=PAIR):
    return Task.of(classifier(architecture).requires_grad_(False), rows_of([texts]), 0)


def exact_index(payoff, size, first, second):
    others, total = [at for at in range(size) if at not in (first, second)], 0
    for count in range(size - 1):
        for kept in combinations(others, count):
            masks = np.array([np.isin(range(size), kept + own) for own in [(first, second), (first,), (second,), ()]])
            total += (
                factorial(count) * factorial(size - count - 2) / factorial(size - 1) * (payoff(masks) @ [1, -1, -1, 1])
            )
    return total


def test_the_shapley_estimate_converges_to_enumeration():
    values = np.random.default_rng(0).normal(size=64)

    def payoff(keep):
        return values[keep @ 2 ** np.arange(6)]

    exact = np.array([[exact_index(payoff, 6, first, second) for second in (3, 4, 5)] for first in range(3)])
    errors = [
        np.abs(pairs.interaction_index(payoff, 3, 3, n, np.random.default_rng(n)) - exact).mean() for n in (20, 8000)
    ]
    assert errors[1] < min(0.04, errors[0] / 5, np.abs(exact).mean() / 10)


def test_the_shapley_estimate_is_zero_for_an_additive_model_and_finds_a_product():
    weights, rng = np.random.default_rng(0).normal(size=7), np.random.default_rng(1)
    assert np.abs(pairs.interaction_index(lambda keep: keep @ weights, 3, 4, 2, rng)).max() < 1e-12
    found = pairs.interaction_index(lambda keep: keep @ weights - 2 * keep[:, 1] * keep[:, 5], 3, 4, 1, rng)
    np.testing.assert_allclose(found, -2 * np.outer([0, 1, 0], [0, 0, 1, 0]), atol=1e-12)


def test_pairwise_occlusion_equals_editing_the_text():
    task = task_of("bert")
    found = pairs.occlusion(task, parse_pair_method("occlusion-erase"))
    edits = [PAIR, ("the were dull", PAIR[1]), (PAIR[0], "it was"), ("the were dull", "it was")]
    values = margins(predict(task.model, task.model.encoder.encode(rows_of(edits))), task.targets[0])
    assert found.scores[found.spans.tolist().index([1, 2, 6, 7])] == pytest.approx(
        abs(values @ [1, -1, -1, 1]), abs=1e-4
    )


def test_communities_become_whole_word_span_pairs():
    [example] = task_of("bert").examples  # [CLS] the plot ##s were dull [SEP] it was bad [SEP]
    attention = np.full((11, 11), 1e-4)
    attention[:, [0, 6, 10]] = 5  # special tokens play no part
    for first, second, weight in ([1, 2, 5], [7, 8], 0.2), ([3, 4], [9], 0.6):
        attention[np.ix_(first, second)], attention[np.ix_(second, first)] = weight, weight / 2
    found = communities.span_pairs(attention, example, 0)
    # `plots` is torn between the communities, and so is in neither. The last piece of each side takes part.
    scored = dict(zip(map(tuple, found.spans.tolist()), found.scores, strict=True))
    assert scored == pytest.approx({(0, 1, 4, 6): 0.15, (3, 4, 4, 6): 0.15, (2, 3, 6, 7): 0.45})


@pytest.mark.parametrize("architecture", TRANSFORMERS)
def test_the_head_matrix_is_the_linearised_classifier(architecture):
    task = task_of(architecture)
    state = torch.randn(16)
    expected, bias = state, torch.zeros(16)
    for linear in communities._head_layers(task.model):
        expected, bias = linear(expected), linear(bias)
    assert len(expected) == 3
    torch.testing.assert_close(communities._head_matrix(task.model) @ state, expected - bias)


def test_layers_count_from_either_end():
    task = task_of("bert")
    first, last = (communities.louvain(task, parse_pair_method("louvain-weight"), layer, None) for layer in (1, -1))
    assert np.array_equal(communities.louvain(task, parse_pair_method("louvain-weight"), -2, None).scores, first.scores)
    assert not np.array_equal(first.scores, last.scores)


def test_scalar_mix_picks_the_informative_head_and_an_lstm_has_none():
    torch.manual_seed(0)
    slices, labels = torch.randn(200, 4, 5), torch.arange(200) % 2
    slices[:, 2, 0] += 3 * labels
    assert communities.best_slice(slices, labels, 2, 0) == 2
    with pytest.raises(Unsupported):
        communities.louvain(task_of("lstm"), parse_pair_method("louvain-random"), -1, None)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_word_methods_cover_every_pair_across_the_texts(architecture):
    for name in "shapley-unk-1", "product-gxi-logit", "random":
        method = parse_pair_method(name)
        found = getattr(pairs, method.function.split(":")[1])(task_of(architecture), method)
        assert found.spans[:, [0, 2]].tolist() == [list(pair) for pair in product(range(4), range(4, 7))]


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


def spanex_fixture(labels):
    """In SpanEx's format. The relations are model-labelled: they were written for this test, by no annotator."""
    spans = {"start_premise": 4, "end_premise": 8, "start_hypothesis": 7, "end_hypothesis": 11}
    relations = [
        {"id": "1", "level": "low", "labels": ["Antonym"] * 3, "annotators": [0, 1, 2], **spans},
        {"id": "2", "level": "high", "labels": ["Synonym", "Synonym-SYSTEM-x"], "annotators": [0, 1], **spans},
        {"id": "3", "level": "low", "labels": ["Dangler-SYSTEM-HYPOTHESIS"], "annotators": [0], **spans}
        | {"start_premise": None, "end_premise": None},
        {"id": "151166_0", "level": "low", "labels": ["Dropped"], "annotators": [0], **spans},
    ]
    return [
        {
            "premise": f"the good {text}",
            "hypothesis": "it was dull <b>",
            "label": labels[at % 3],
            "relations": relations,
        }
        for at, text in enumerate(sentences(6, longest=4))
    ]


@pytest.mark.parametrize("labels", [("entailment", "neutral", "contradiction"), ("supports", "refutes", "nei")])
def test_spanex_runs_with_a_fine_tuned_model_and_the_docs_own_method(labels, tmp_path, monkeypatch):
    write_jsonl(tmp_path / "spanex.jsonl", spanex_fixture(labels))
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "model")
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "interactions.md").read_text(), re.DOTALL)
    (tmp_path / "my_pairs.py").write_text(code)
    model = {"name": "m", "fine_tuned": "model", "labels": dict(zip(labels, ["bad", "fair", "good"], strict=True))}
    config = bundled("interactions", datasets=[{"name": "x", "spanex": "spanex.jsonl"}], models=[model])
    config |= {"interactions": {"planted": False}, "methods": ["louvain-mix", "occlusion-mask", "my_pairs:similar"]}
    in_process(tmp_path, config, monkeypatch)
    rows = table(tmp_path, "interactions")
    assert {row["relation"] for row in rows} == {None, "Antonym", "Synonym", "Dangler-SYSTEM-HYPOTHESIS"}
    assert {row["agreement"] for row in rows} == {None, 1, 3}
    assert {row["method"] for row in rows if row["top"] is None} == {
        None,
        "human",
        "automatic",
        "random-phrase",
        "part-phrase",
    }

    texts = [(each["premise"], each["hypothesis"]) for each in spanex_fixture(labels)]
    masked = [(first.replace("good", "[MASK]", 1), second.replace("dull", "[MASK]")) for first, second in texts]
    plain = classifier("bert")
    before, after = (
        torch.tensor(predict(plain, plain.encoder.encode(rows_of(each)))).softmax(1) for each in (texts, masked)
    )
    drop = float((before - after).gather(1, before.argmax(1, keepdim=True)).mean())
    keys = {"method": "human", "relation": "Antonym", "level": None}
    assert value_of(rows, metric="comprehensiveness", **keys) == pytest.approx(drop, abs=1e-5)
    assert value_of(rows, metric="comprehensiveness_normalised", **keys) == pytest.approx(drop / 2, abs=1e-5)
    assert 0 <= value_of(rows, method="my_pairs:similar", top=5, label=None, metric="overlap_recall") <= 1
    assert value_of(table(tmp_path, "annotators"), method="exact", level="low", metric="marked_by_3") == 1
    assert "human, Antonym" in browse(tmp_path)
    assert not undocumented(tmp_path / "results")


def test_the_bundled_experiment_runs_and_an_unverified_run_gets_no_scores(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 100, ["it"])
    config = bundled("interactions", datasets=[{"name": "toy", "path": "toy.csv"}], examples=10)
    config |= {"models": [LSTM | {"max_epochs": 2}], "methods": ["occlusion-erase", "louvain-weight"]}
    printed = snakemake(tmp_path, config | {"interactions": {"holds": 0}, "verify": {"accuracy": 0}})
    assert "skipped louvain-weight" in printed
    rows = table(tmp_path, "interactions")
    assert {(row["method"], row["n"]) for row in rows if row["metric"] == "precision"} == {("occlusion-erase", 10)}
    in_process(tmp_path, config, monkeypatch)
    assert not table(tmp_path, "interactions")
    assert "Left out as unverified" in (report(tmp_path) / "index.html").read_text()


def test_single_texts_are_refused_before_any_training(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 100, ["it"])
    config = bundled("interactions", datasets=[{"name": "toy", "path": "toy.csv"}], models=[LSTM])
    with pytest.raises(PlantedError, match="needs sentence pairs"):
        in_process(tmp_path, config | {"interactions": {"perturbation": True, "planted": False}}, monkeypatch)
    assert not list(tmp_path.glob("results/checkpoints/*/*/*/*"))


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
