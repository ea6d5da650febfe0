import numpy as np
import pytest
import torch
from toys import ARCHITECTURES, LABELS, METHODS, classifier, rows_of, scores_of, sentences, table_of

from planted.errors import PlantedError
from planted.models.batcher import predict
from planted.models.subjects.load import load_classifier
from planted.models.subjects.views import Views, matching_columns

LONG = " ".join(sentences(30))


def logits(model, texts):
    return predict(model, model.encoder.encode(rows_of(texts)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_short_text_and_each_choice_are_read_as_the_plain_model_reads_them(architecture):
    plain, pair = classifier(architecture), ("the film was fine", "it was dull")
    np.testing.assert_allclose(logits(Views(plain, LABELS, "query"), [pair]), logits(plain, [pair]), atol=1e-5)
    choices = ["good", "very dull story", "bad"]
    each = logits(plain, [(pair[0], choice) for choice in choices])
    found = logits(Views(plain, LABELS, "choices"), [("a", "a [sep] a [sep] a"), (pair[0], " [sep] ".join(choices))])
    np.testing.assert_allclose(found[1], each[:, 1] - each[:, 0], atol=1e-4)


@pytest.mark.parametrize("architecture", ["bert", "lstm"])
def test_windows_each_hold_the_query_and_are_averaged(architecture):
    plain, words = classifier(architecture), LONG.split()[:150]
    windows = [(" ".join(words[start : start + 50]), "the plot") for start in (0, 50, 100)]
    found = logits(Views(plain, LABELS, "query"), [("dull", "a"), (" ".join(words), "the plot")])[1]
    np.testing.assert_allclose(found, logits(plain, windows).mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(("architecture", "layout"), [("bert", "query"), ("gpt2", "query"), ("roberta", "choices")])
def test_every_method_scores_every_word_whatever_the_batch(architecture, layout):
    model = Views(classifier(architecture), LABELS, layout)
    texts = [
        (LONG[: 300 if layout == "query" else 30], "good [sep] bad [sep] a"),
        ("a dull film", "a [sep] a [sep] it"),
    ]
    methods = [name for name in METHODS if "mean" not in name and not name.startswith(("shapley", "sig", "ig-unk-ad"))]
    rows = table_of(model, texts, methods).to_pylist()
    alone = scores_of(model, texts[1:], methods)
    for row in rows:
        ranked = [at for at, word in enumerate(row["word_ids"]) if word is not None]
        assert {row["segment_ids"][at] for at in ranked} == {0}
        assert row["offsets"][ranked[-1]][1] >= len(row["text"].rstrip())
        if row["method"] in ("grad-l1-logit", "attention-last"):
            assert all(row["scores"][at] > 0 for at in ranked)
        if row["example_id"]:
            np.testing.assert_allclose(row["scores"], alone[row["method"], 0], atol=1e-4, err_msg=row["method"])


def test_integrated_gradients_are_complete_across_windows():
    [row] = table_of(Views(classifier("lstm"), LABELS, "documents"), [LONG], ["ig-unk-300-logit"]).to_pylist()
    assert len(row["tokens"]) > 3 * 64
    assert row["completeness_error"] < 0.05


def test_it_is_stored_with_its_layout_and_classes(tmp_path):
    columns = matching_columns(LABELS, ["POS", "Bad"], {"pos": "good"}, "documents")
    model = Views(classifier("bert"), ["POS", "Bad"], "documents", columns)
    model.save(tmp_path)
    assert load_classifier(tmp_path).labels == ["POS", "Bad"]
    assert torch.allclose(*(torch.tensor(logits(each, [LONG])) for each in (model, load_classifier(tmp_path))))
    np.testing.assert_allclose(logits(model, ["fine"]), logits(model.inner, ["fine"])[:, [2, 0]], atol=1e-6)
    with pytest.raises(PlantedError, match="Say which is which"):
        matching_columns(LABELS, ["POS", "Bad"], {}, "documents")


def test_a_query_that_fills_the_window_is_refused():
    with pytest.raises(PlantedError, match="Raise 'max_length'"):
        logits(Views(classifier("bert"), LABELS, "query"), [("fine", LONG)])
