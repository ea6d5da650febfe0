"""Functions, scikit-learn models, pipelines, other heads, targets and levels, through `planted.explain`."""

import copy
import sys

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import transformers
from captum.attr import LayerGradientXActivation, LayerIntegratedGradients
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from toys import LABELS, METHODS, sentences, skipped, stock

import planted
from planted.errors import PlantedError

TEXT = "the plot was dull, but\tthe acting-story is  fine"
TRAINING = sentences(90)


def only(*arguments, **options):
    [row] = planted.explain(*(*arguments, "occlusion-erase-logit")[:3], **options).to_pylist()
    return row


def fitted(estimator, labels):
    return make_pipeline(CountVectorizer(), estimator).fit(TRAINING, labels)


def effects(pipeline, weights, row):
    vocabulary = pipeline[0].vocabulary_
    return [weights[vocabulary[word]] if word in vocabulary else 0 for word in row["tokens"]]


@pytest.mark.parametrize(
    ("estimator", "classes", "target", "weights"),
    [
        (LogisticRegression(), 2, "c1", lambda each: each.coef_[0]),
        (LogisticRegression(), 2, 0, lambda each: -each.coef_[0]),
        (LogisticRegression(), 2, (1, 0), lambda each: each.coef_[0]),
        (LogisticRegression(), 3, "c2", lambda each: each.coef_[2]),
        (LogisticRegression(), 3, ("c2", "c0"), lambda each: each.coef_[2] - each.coef_[0]),
        (LinearSVC(), 2, "c1", lambda each: each.coef_[0]),
        (Ridge(), None, None, lambda each: each.coef_),
        (OneVsRestClassifier(LogisticRegression()), "several", 1, lambda each: each.estimators_[1].coef_[0]),
    ],
)
def test_occlusion_of_a_linear_model_gives_its_coefficients(estimator, classes, target, weights):
    labels = {None: [len(text) / 7 for text in TRAINING], "several": [["a" in t, "dull" in t] for t in TRAINING]}
    pipeline = fitted(estimator, labels.get(classes) or [f"c{at % classes}" for at in range(90)])
    row = only(pipeline, TEXT, target=target)
    assert row["scores"] == pytest.approx(effects(pipeline, weights(estimator), row), abs=1e-9)
    assert [TEXT[start:end] for start, end in row["offsets"]] == row["tokens"]
    if hasattr(pipeline, "predict_proba"):
        assert row["probability"] == pytest.approx(pipeline.predict_proba([TEXT]).max())


def test_a_forest_is_explained_by_its_probabilities():
    forest = fitted(RandomForestClassifier(5, random_state=0), ["dull" in text for text in TRAINING])
    row = only(forest, "a dull film", "occlusion-erase-prob", target="True")
    whole, rest = forest.predict_proba(["a dull film", "a film"])[:, 1]
    assert row["scores"][1] == pytest.approx(whole - rest)


def test_a_function_is_asked_in_batches_once_for_each_text_with_its_spacing(caplog):
    calls = []

    def count(texts):
        calls.append(texts)
        return [text.count("no") for text in texts]

    methods = ["occlusion-erase-logit", "lime-erase-300", "shapley-erase-3", "kernelshap-erase-30"]
    table = planted.explain(count, [" no\n\nno,  it's no-go "] * 2, [*methods, "gxi-logit", "lime-unk-5"])
    asked = [text for call in calls for text in call]
    assert len(asked) == len(set(asked)) > 10 * len(calls)
    assert {" no\n\nno,  it's no-go ", " no\n\n,  it's no-go ", " no\n\nno,  it's no go "} < set(asked)
    assert set(skipped(table)) == {"gxi-logit", "lime-unk-5"}
    assert "has no tokens, gradients" in caplog.text
    for row in table.to_pylist():
        assert row["scores"] == pytest.approx([1, 1, 0, 0, 1, 0, 0], abs=0.2 if "lime" in row["method"] else 1e-4)
        assert (row["probability"], row["target_value"]) == (None, 3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: 0.5, r"shape \(\)"),
        (lambda texts: [[0.5, 0.5]], r"shape \(1, 2\) for 2"),
        (lambda texts: [1 if "a" in text else float("nan") for text in texts], "for 'film' is NaN"),
        (lambda texts: [[-2.0, 3.0]] * len(texts), "as a probability"),
        (lambda texts: [{"label": "x"} for _ in texts], "no table of numbers"),
        (lambda text: text.lower(), "must take a list of texts"),
        (7, "is no model"),
    ],
)
def test_a_faulty_function_is_named(function, message):
    with pytest.raises(PlantedError, match=message):
        planted.explain(function, "a film", "occlusion-erase-logit")


def test_a_module_may_hold_or_build_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "held.py").write_text(
        "def f(pairs): return [[0.2, 0.8] if 'x' in b else [0.6, 0.4] for a, b in pairs]\n"
        "f.labels = ['no', 'yes']\ndef build(size=1): return f"
    )
    for name in "held:f", "held:build":
        row = only(name, [("x y", "y x")], "occlusion-erase-prob")
        assert (row["target_name"], row["segment_ids"]) == ("yes", [0, 0, 1, 1])
        assert row["scores"] == pytest.approx([0, 0, 0, 0.4])
    del sys.modules["held"]


def with_head(problem, outputs):
    config = copy.deepcopy(stock("bert")[0].config)
    config.num_labels, config.problem_type = outputs, problem
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config).eval(), stock("bert")[1]


@pytest.mark.parametrize("output", ["logit", "prob"])
@pytest.mark.parametrize(
    ("problem", "outputs", "target", "link"),
    [
        ("multi_label_classification", 3, 1, torch.sigmoid),
        ("regression", 2, 1, lambda logits: logits),
        (None, 1, None, lambda logits: logits),
        (None, 3, (2, 0), lambda logits: logits.softmax(dim=1)),
    ],
)
def test_gradients_and_ig_equal_captums_for_any_head(problem, outputs, target, link, output):
    model, tokenizer = with_head(problem, outputs)

    def value(ids):
        values = model(ids).logits if output == "logit" else link(model(ids).logits)
        return values[:, 2] - values[:, 0] if target == (2, 0) else values[:, target or 0]

    ids, layer = tokenizer("a dull film", return_tensors="pt").input_ids, model.get_input_embeddings()
    masked = torch.cat([ids[:, :1], torch.full_like(ids[:, 1:-1], tokenizer.mask_token_id), ids[:, -1:]], dim=1)
    expected = {
        f"grad-l2-{output}": LayerGradientXActivation(value, layer, multiply_by_inputs=False)
        .attribute(ids)
        .norm(dim=2),
        f"gxi-{output}": LayerGradientXActivation(value, layer).attribute(ids).sum(dim=2),
        f"ig-mask-400-{output}": LayerIntegratedGradients(value, layer).attribute(ids, masked, n_steps=100).sum(dim=2),
    }
    for row in planted.explain((model, tokenizer), "a dull film", expected, "fp32", target=target).to_pylist():
        theirs = expected[row["method"]][0].detach().numpy()
        assert row["scores"] == pytest.approx(
            theirs, abs=(0.02 if "ig" in row["method"] else 1e-4) * float(abs(theirs).max())
        )


@pytest.mark.parametrize(
    ("outputs", "options"),
    [(3, {}), (3, {"function_to_apply": "sigmoid"}), (1, {}), (1, {"function_to_apply": "none"})],
)
def test_a_pipelines_labels_and_output_function_hold(outputs, options):
    model, tokenizer = with_head(None, outputs)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu", **options)
    row, [said] = only(pipeline, "a dull film", "occlusion-erase-prob"), pipeline("a dull film")
    rest = {each["label"]: each["score"] for each in pipeline("a film", top_k=None)}[said["label"]]
    assert (row["target_name"], row["target_value"]) == (said["label"], pytest.approx(said["score"], abs=1e-5))
    assert row["scores"][2] == pytest.approx(said["score"] - rest, abs=1e-5)


def test_a_target_is_found_by_name_or_index():
    assert [only(stock("bert"), "a", "random", target=each)["target"] for each in ("GOOD", "1", np.int64(0))] == [
        2,
        1,
        0,
    ]
    for target, message in ("god", "Did you mean 'good'"), (3, "no single label"), (["bad", 0], "two different"):
        with pytest.raises(PlantedError, match=message):
            planted.explain(stock("bert"), "a", "random", target=target)
    with pytest.raises(PlantedError, match="Give it as a string"):
        planted.explain(fitted(LogisticRegression(), [1, 5] * 45), "a", target=1)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "llama"])
def test_levels_switch_whole_units(architecture):
    model, tokenizer = stock(architecture)
    text = "the plots were dull. a fine film\nvery good "
    table = planted.explain((model, tokenizer), text, METHODS, "fp32", level="sentence", target=0).to_pylist()
    assert all(row["tokens"] == ["the plots were dull.", "a fine film", "very good"] for row in table)
    assert all(len(row["scores"]) == 3 for row in table)
    assert max(row["passes"] for row in table if row["method"].startswith(("lime", "occlusion"))) <= 8
    token, word = (only((model, tokenizer), text, "gxi-logit", level=level) for level in ("token", "word"))
    assert word["tokens"] == text.replace(".", " .").split()
    sums = pd.Series(token["scores"]).groupby(token["word_ids"]).sum()
    assert word["scores"] == pytest.approx(sums.tolist())


def test_occluding_a_word_or_a_sentence_is_the_text_without_it():
    model, tokenizer = stock("bert")
    logits = [
        model(**tokenizer(each, return_tensors="pt")).logits[0, 0].item()
        for each in ("plots. a film", ". a film", "a film")
    ]
    for level, rest in ("word", logits[1]), ("sentence", logits[2]):
        row = only((model, tokenizer), "plots. a film", "occlusion-erase-logit", level=level, target=LABELS[0])
        assert row["scores"][0] == pytest.approx(logits[0] - rest, abs=1e-5)


@pytest.mark.parametrize("make", [pd.DataFrame, dict, pa.table, datasets.Dataset.from_dict])
def test_a_table_gives_its_texts(make):
    found = planted.explain(stock("bert"), make({"id": [1, 2], "review": ["a  film ", "dull"]}), "random")
    assert found["text"].to_pylist() == ["a  film ", "dull"]
    pairs = planted.explain(stock("bert"), make({"hypothesis": ["a"], "premise": ["the"]}), "random")
    assert (pairs["text"][0].as_py(), pairs["text_pair"][0].as_py()) == ("the", "a")
    with pytest.raises(PlantedError, match="which column"):
        planted.explain(stock("bert"), make({"a": ["a film"], "b": ["the plot"]}), "random")


def test_a_classifier_is_held_to_its_own_predict():
    labels = [5 * ("dull" in text) for text in TRAINING]
    row = only(fitted(VotingClassifier([("one", LogisticRegression(C=99))]), labels), "a dull film")
    assert (row["target_name"], row["scores"]) == ("5", [0, 1, 0])
    row = only(fitted(FixedThresholdClassifier(LogisticRegression(), threshold=1e-6), labels), "a film")
    assert (row["predicted_name"], row["probability"] < 0.5) == ("5", True)
    with pytest.raises(PlantedError, match="pairs of classes"):
        only(fitted(SVC(decision_function_shape="ovo"), [0, 1, 2] * 30), "a film")
