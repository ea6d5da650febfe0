"""What `compare` spends, what it counts as a method's cost, and its check on unedited texts."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from toys import classifier, rows_of, sentences, table_of

from planted.comparing.caveats import with_real_texts
from planted.comparing.deletion import deletion_curves
from planted.comparing.deletion_scores import CHANCE, SHARES, deletion_results
from planted.comparing.sizing import Wishes, fit_to_budget
from planted.comparing.values import inert_percentiles
from planted.comparing.verdict import Verdict
from planted.config.battery import BATTERY_METHODS
from planted.data.rows import Row, Span
from planted.errors import PlantedError
from planted.models.links import linked

SHORT = rows_of(sentences(100))
LONG = rows_of([" ".join(["good film"] * 150)] * 100)


def sizes_for(rows, max_length=64, **wishes):
    model = classifier("bert")
    model.encoder.max_length = max_length
    return fit_to_budget(model, rows, BATTERY_METHODS, "adapter", Wishes(**wishes))


@pytest.mark.parametrize("budget", [3_000_000, 5_000_000, 10_000_000, 100_000_000])
def test_a_budget_is_kept(budget):
    sizes = sizes_for(SHORT, budget=budget)
    assert sizes.tokens <= budget
    assert sizes.seeds >= 6
    assert sizes.cut_share == 0


def test_long_texts_are_cut_only_under_a_budget_that_is_too_small_and_the_one_named_is_enough():
    cut = sizes_for(LONG, 512, budget=8_000_000)
    assert (cut.cut_share, cut.words < 300) == (1, True)
    assert "lime-unk-300" not in cut.real_text_methods
    assert "grad-l2-logit" in cut.real_text_methods
    assert sizes_for(LONG, 512, budget=cut.uncut_budget).cut_share == 0


def test_the_sizes_that_the_user_sets_are_kept():
    sizes = sizes_for(LONG, seeds=3, examples=50, words=12, lessons=99, trials=33)
    assert (sizes.seeds, sizes.examples, sizes.words, sizes.lessons, sizes.trials) == (3, 50, 12, 99, 33)


def test_too_small_a_budget_is_refused_with_one_that_works():
    with pytest.raises(PlantedError, match="at least") as error:
        sizes_for(SHORT, budget=1000)
    needed = int(str(error.value).split("at least ")[1].split()[0].replace(",", ""))
    assert sizes_for(SHORT, budget=needed).tokens <= needed


@pytest.mark.parametrize("method", ["lime-erase-40", "lime-unk-40", "ig-zero-8-logit", "sieve", "auto"])
def test_a_methods_work_is_about_the_tokens_that_it_makes_the_model_read(method, no_checks):
    model = classifier("bert")
    text = " ".join(sentences(12))[:250]
    [example] = model.encode([Row((text,))])
    tokens = []
    prepare_pass = model._prepare_pass

    def counting(batch, *args, **kwargs):
        tokens.append(int(batch.mask.sum()) * (2 if torch.is_grad_enabled() else 1))
        return prepare_pass(batch, *args, **kwargs)

    model._prepare_pass = counting
    [row] = table_of(model, [text], [method]).to_pylist()
    assert row["work"] == pytest.approx(sum(tokens) / len(example) - 1, rel=0.15)  # one pass is the prediction


def test_a_deletion_curve_is_the_model_on_the_text_without_its_top_words():
    model, text = classifier("bert"), "the film was good and the story was bad film"
    words = text.split()
    [explained] = table_of(model, [text], ["occlusion-erase-logit"]).to_pylist()
    scores = np.zeros(len(words))
    for word, score in zip(explained["word_ids"], explained["scores"], strict=True):
        if word is not None:
            scores[word] += score
    texts = [" ".join(np.delete(words, np.argsort(-scores)[:count])) for count in (0, 1, 1, 2, 4)]
    expected = linked(model.read([(each,) for each in texts]), "softmax")[:, explained["target"]]
    curves = deletion_curves(model, [Row((text,))], ["occlusion-erase-logit"], 0, "fp32").to_pylist()
    assert [curve["method"] for curve in curves] == [CHANCE, "occlusion-erase-logit"]
    assert curves[1]["probabilities"] == pytest.approx(expected, abs=1e-5)


def curves_at(rng, texts, **means):
    rows = []
    for method, mean in means.items():
        for value in rng.beta(mean, 1 - mean, texts):
            rows.append({"method": method, "probabilities": [1.0, *[value] * (len(SHARES) - 1)]})
    return [pa.Table.from_pylist(rows)]


def test_equal_methods_are_seldom_said_to_disagree():
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(200):
        results = deletion_results(curves_at(rng, 18, chosen=0.5, a=0.5, b=0.5, c=0.5))
        alarms += any(result.beaten_by for result in results if result.method == "chosen")
    assert alarms / 200 <= 0.05


def test_a_method_that_wins_only_on_planted_words_is_caught_in_the_headline():
    results = deletion_results(curves_at(np.random.default_rng(0), 60, cheat=0.85, honest=0.3, chance=0.9))
    assert "but honest does better" in with_real_texts(Verdict("cheat", "Use cheat", ["."]), results).headline
    assert with_real_texts(Verdict("honest", "Use honest", ["."]), results).headline == "Use honest"
    assert "not tried" in with_real_texts(Verdict("costly", "Use costly", ["."]), results).details[1]


def test_the_inert_word_is_ranked_against_the_texts_own_words_alone():
    row = Row(("a b c d e",), spans=(Span(0, 2, 3, "inert"), Span(0, 4, 5, "indicator")))
    explained = {
        "example_id": 0,
        "method": "m",
        "offsets": [[0, 0], [0, 1], [2, 3], [4, 5], [6, 7], [8, 9]],
        "segment_ids": [0] * 6,
        "word_ids": [None, 0, 1, 2, 3, 4],
        "scores": [9.0, 1.0, 2.0, 9.0, 2.0, 3.0],
    }
    assert inert_percentiles([pa.Table.from_pylist([explained])], [row]) == {"m": pytest.approx(1.5 / 3)}
