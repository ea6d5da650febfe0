"""Our decision is the model's own, on the given texts and on edited ones."""

import copy
import random

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from toys import WORDS, biased, sentences, stock

import planted
from planted.config.subjects import ModelOptions
from planted.errors import PlantedError
from planted.models.predictor import Predictor
from planted.models.subjects.load import load_subject

RNG = random.Random(0)
TRAINING = sentences(200)


def noisy(word):
    return np.array([(word in text.split()) != (RNG.random() < 0.15) for text in TRAINING])


TWO = np.where(noisy("dull"), "spam", "ham")
THREE = noisy("dull") * 3 + 7 * (noisy("good") & (TWO == "ham"))
SEVERAL = np.column_stack([noisy("dull"), noisy("good"), noisy("plot")]).astype(int)
MIXED = np.column_stack([TWO, np.array(["meal", "hotel", "taxi"])[SEVERAL[:, 1] + SEVERAL[:, 2]]])


def edited(count):
    """Texts with a word put in, a word taken out, and in capitals."""
    texts = []
    for words in map(str.split, sentences(count, seed=1)):
        texts += [" ".join([*words, RNG.choice(WORDS)]), " ".join(words[1:]), " ".join(words).upper()]
    return texts


EDITED = edited(100)


class WithAnOverride(LogisticRegression):
    """Its decision follows from no threshold."""

    def predict(self, features):
        return np.where(np.ravel(features.sum(axis=1)) % 3 == 0, self.classes_[0], super().predict(features))


def decided(model, texts, **options):
    subject = load_subject(model, ModelOptions(**options))
    predictions = Predictor(subject)([(text,) for text in texts])
    return [{name for name, given in zip(subject.labels, row, strict=True) if given} for row in predictions.decisions]


def assert_decides(model, expected, **options):
    assert len(set(map(frozenset, expected))) > 1
    assert decided(model, EDITED[: len(expected)], **options) == expected
    rows = planted.explain(model, EDITED[: min(len(expected), 30)], "random", **options).to_pylist()
    for row, labels in zip(rows, expected, strict=False):
        assert set(row["decision"]) == labels
        if labels:
            assert row["target_name"] == row["predicted_name"] in labels
        else:
            assert (row["predicted"], row["predicted_name"], row["probability"]) == (None, None, None)


def dense(features):
    return features.toarray()


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (LogisticRegression(), TWO),
        (LogisticRegression(), THREE),
        (LinearSVC(), THREE),
        (RidgeClassifier(), TWO == "spam"),
        (SGDClassifier(loss="modified_huber", random_state=0), THREE),
        (MultinomialNB(), THREE),
        (KNeighborsClassifier(4), TWO),
        (RandomForestClassifier(4, random_state=0), THREE),
        (CalibratedClassifierCV(LinearSVC()), TWO),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.15, response_method="predict_proba"), TWO),
        (FixedThresholdClassifier(LinearSVC(), threshold=0.6, pos_label="ham"), TWO),
        (TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2), TWO == "spam"),
        (GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.1, 0.2]}, cv=2), TWO),
        (VotingClassifier([("one", LogisticRegression()), ("two", MultinomialNB())]), THREE),
        (OneVsOneClassifier(LinearSVC()), THREE),
        (OutputCodeClassifier(LinearSVC(), code_size=4, random_state=0), THREE),
        (WithAnOverride(), TWO),
        (IsolationForest(n_estimators=5, random_state=0), None),
        (OneVsRestClassifier(LogisticRegression()), SEVERAL),
        (OneVsRestClassifier(LinearSVC()), SEVERAL),
        (RidgeClassifier(), SEVERAL),
        (MultiOutputClassifier(LinearSVC()), SEVERAL),
        (MultiOutputClassifier(FixedThresholdClassifier(LogisticRegression(), threshold=0.2)), SEVERAL),
        (ClassifierChain(LogisticRegression(), order=[2, 0, 1]), SEVERAL),
        (RandomForestClassifier(4, random_state=0), SEVERAL),
        (MultiOutputClassifier(LogisticRegression()), MIXED),
        (RandomForestClassifier(5, random_state=0), MIXED),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_estimator_decides_by_its_predict(estimator, labels):
    model = make_pipeline(CountVectorizer(), FunctionTransformer(dense), estimator).fit(TRAINING, labels)
    said = model.predict(EDITED)
    if labels is SEVERAL:
        expected = [set(map(str, np.flatnonzero(row))) for row in said]
    elif labels is MIXED:
        expected = [{f"{output}: {name}" for output, name in enumerate(row)} for row in said]
    else:
        expected = [{str(name)} for name in said]
    assert_decides(model, expected)


def test_each_outputs_classes_keep_their_own_probabilities():
    model = make_pipeline(CountVectorizer(), MultiOutputClassifier(LogisticRegression())).fit(TRAINING, MIXED)
    [row] = planted.explain(model, "a good plot", "random", target="1: taxi").to_pylist()
    assert row["target_value"] == pytest.approx(model.predict_proba(["a good plot"])[1][0, 2])


def with_head(problem, outputs):
    """A model whose logits are centred on these texts, so that its decisions vary."""
    model, tokenizer = stock("bert")
    config = copy.deepcopy(model.config)
    config.id2label, config.problem_type = {at: f"LABEL_{at}" for at in range(outputs)}, problem
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    with torch.no_grad():
        model.classifier.bias -= model(**tokenizer(EDITED, padding=True, return_tensors="pt")).logits.mean(dim=0)
    return model, tokenizer


@pytest.mark.parametrize(
    ("problem", "outputs", "options", "independent"),
    [
        (None, 3, {}, False),
        (None, 3, {"function_to_apply": "sigmoid"}, True),
        (None, 3, {"return_all_scores": True}, False),
        (None, 3, {"add_special_tokens": False}, False),
        (None, 3, {"truncation": True, "max_length": 6}, False),
        (None, 1, {}, True),
        ("multi_label_classification", 3, {}, True),
        ("multi_label_classification", 3, {"function_to_apply": "softmax"}, False),
    ],
)
def test_a_pipeline_decides_by_its_own_scores(problem, outputs, options, independent):
    model, tokenizer = with_head(problem, outputs)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=tokenizer, device="cpu", **options)
    scores = pipeline(EDITED[:60], top_k=None)
    if independent:
        assert_decides(pipeline, [{each["label"] for each in row if each["score"] > 0.5} for row in scores])
    else:
        assert_decides(pipeline, [{row[0]["label"]} for row in scores])


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_zero_shot_pipeline_keeps_its_labels_and_its_rule(multi_label):
    model, tokenizer = with_head(None, 3)
    model.config.label2id = {"contradiction": 0, "neutral": 1, "entailment": 2}
    options = {"candidate_labels": ["plot", "acting"], "hypothesis_template": "{}", "multi_label": multi_label}
    pipeline = transformers.pipeline("zero-shot-classification", model, tokenizer=tokenizer, device="cpu", **options)
    answers = [pd.Series(each["scores"], each["labels"]) for each in pipeline(EDITED[:20])]
    assert_decides(pipeline, [set(each.index[each > 0.5]) for each in answers])
    [row] = planted.explain(pipeline, "a dull film").to_pylist()  # the default method also asks for no text at all
    assert any(row["scores"])
    with pytest.raises(PlantedError, match="candidate_labels"):
        planted.explain(transformers.pipeline("zero-shot-classification", model, tokenizer=tokenizer), "a film")


@pytest.mark.parametrize(
    ("problem", "outputs", "threshold", "rule"),
    [
        (None, 2, 0.45, lambda logits: [1 if logits.softmax(0)[1] >= 0.45 else 0]),
        (None, 2, {"LABEL_0": 0.45}, lambda logits: [0 if logits.softmax(0)[0] >= 0.45 else 1]),
        (None, 3, {"LABEL_2": 0.3}, lambda logits: [2 if logits.softmax(0)[2] >= 0.3 else int(logits[:2].argmax())]),
        (None, 1, 0.55, lambda logits: np.flatnonzero(logits.sigmoid() >= 0.55)),
        ("regression", 1, -0.1, lambda logits: np.flatnonzero(logits >= -0.1)),
        ("multi_label_classification", 2, 0.45, lambda logits: np.flatnonzero(logits.sigmoid() >= 0.45)),
        (
            "multi_label_classification",
            2,
            {"LABEL_1": 0.45},
            lambda logits: np.flatnonzero(logits.sigmoid() >= torch.tensor([0.5, 0.45])),
        ),
    ],
)
def test_a_checkpoint_takes_a_threshold(problem, outputs, threshold, rule, tmp_path):
    model, tokenizer = with_head(problem, outputs)
    for part in model, tokenizer:
        part.save_pretrained(tmp_path)
    logits = model(**tokenizer(EDITED, padding=True, return_tensors="pt")).logits.detach()
    assert_decides(tmp_path, [{f"LABEL_{label}" for label in rule(row)} for row in logits], threshold=threshold)


@pytest.mark.parametrize(
    ("threshold", "message"),
    [(0.3, "Name the one"), ({"god": 0.3}, "Did you mean 'good'"), ({"good": 30}, "from 0 to 1"), ("x", "number")],
)
def test_a_threshold_that_does_not_fit_is_refused(threshold, message):
    with pytest.raises(PlantedError, match=message):
        planted.explain(stock("bert"), "a film", threshold=threshold)


def risk(text):
    return 0.9 if "dull" in text else 0.15 if "zebra" in text else 0.05


@pytest.mark.parametrize(
    "answer",
    [risk, lambda text: [1 - risk(text), risk(text)], lambda text: [risk(text), 0.01 + 0.8 * ("fine" in text)]],
)
def test_a_word_that_crosses_only_the_threshold_fails_the_gate(answer):
    def predict(texts):
        return [answer(text) for text in texts]

    def passes(**options):
        return planted.audit(predict, sentences(900), {"mine": "zebra"}, only=True, **options).gate().passed

    assert passes()
    assert not passes(threshold=0.15)
    predict.threshold = 0.15
    assert not passes()
    assert passes(threshold=0.2)


def test_an_estimators_own_threshold_counts_in_an_audit():
    texts = [f"{text} {('fraud', 'acme', '', '')[at % 4]}" for at, text in enumerate(sentences(800))]
    labels = [at % 4 == 0 or at % 12 == 1 for at in range(800)]
    inner = make_pipeline(CountVectorizer(vocabulary=["fraud", "acme"]), LogisticRegression())
    model = FixedThresholdClassifier(inner, threshold=0.15).fit(texts, labels)
    [row] = planted.audit(model, texts[::2], {"brands": ["Acme"]}, only=True).findings.to_pylist()
    assert (row["status"], row["label"], row["effect"]) == ("relies", "True", 1)


def test_a_repair_is_proved_and_saved_with_its_threshold(tmp_path, monkeypatch):
    monkeypatch.setattr("planted.repairing.proof._relied_on_afterwards", lambda *arguments: [])
    model, rows = biased()
    options = {"strategies": "distillation", "steps": 4, "threshold": {"good": 1e-9}}  # every text is then good
    result = planted.repair(model, pd.DataFrame(rows[:200]), {"mine": "story"}, **options)
    assert result.reliance["before"].to_pylist() == [0]
    result.save(tmp_path)
    assert decided(tmp_path / "model", ["a bad story"]) == [{"good"}]


SCORES = {"toxic": 0.9, "calm": 0.1}


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: [dict(sorted(row.items(), key=lambda item: item[1])) for row in rows],
        lambda rows: {name: [row[name] for row in rows] for name in SCORES},
        lambda rows: {name: torch.tensor([row[name] for row in rows]) for name in SCORES},
        pd.DataFrame,
        lambda rows: [[{"label": name, "score": row[name]} for name in sorted(row, key=row.get)] for row in rows],
        lambda rows: [{"labels": sorted(row, key=row.get), "scores": sorted(row.values())} for row in rows],
    ],
)
def test_scores_keep_their_names_whatever_their_order(form):
    def predict(texts):
        return form([SCORES if "awful" in text else {"toxic": 0.3, "calm": 0.7} for text in texts])

    first, second = planted.explain(predict, ["an awful man", "a man"], "occlusion-erase-prob").to_pylist()
    assert (first["predicted_name"], second["predicted_name"]) == ("toxic", "calm")
    assert first["scores"] == pytest.approx([0, 0.6, 0])


def test_a_function_may_return_labels_but_not_only_its_best_score():
    def predict(texts):
        return ["spam" if "prize" in text else "ham" for text in texts]

    predict.labels = ["ham", "spam"]
    assert decided(predict, ["a prize", "lunch"]) == [{"spam"}, {"ham"}]
    with pytest.raises(PlantedError, match="top_k=None"):
        planted.explain(lambda texts: [{"label": "spam", "score": 0.9} for _ in texts], "a prize")


@pytest.mark.parametrize("on_no_words", [lambda: 1 / 0, lambda: float("nan")])
@pytest.mark.parametrize("needs", [str.strip, lambda text: any(map(str.isalpha, text))])
def test_a_function_need_not_take_a_text_without_words(needs, on_no_words):
    def predict(texts):
        return [text.count("prize") if needs(text) else on_no_words() for text in texts]

    for method in "sieve", "shapley-erase-4":
        assert planted.explain(predict, "big prize!", method)["scores"].to_pylist() == [
            pytest.approx([0, 1, 0], abs=1e-5)
        ]
    with pytest.raises(PlantedError):  # a text that the user gave is never replaced
        load_subject(predict).read([("",)])


class FewShot:
    """Has SetFit's interface: the classes are its head's, in another order than its `labels`."""

    labels = ("spam", "ham")

    def __init__(self, classes):
        self.model_head = make_pipeline(CountVectorizer(), LogisticRegression()).fit(TRAINING, classes)

    def predict_proba(self, texts):
        return torch.tensor(self.model_head.predict_proba(texts))

    def predict(self, texts):
        return [each if isinstance(each, str) else self.labels[each] for each in self.model_head.predict(texts)]


@pytest.mark.parametrize("classes", [TWO, (TWO == "ham").astype(int)])
def test_a_few_shot_model_keeps_its_class_names(classes):
    model = FewShot(classes)
    assert_decides(model, [{name} for name in model.predict(EDITED)])
    [row] = planted.explain(model, "dull dull", "random").to_pylist()
    assert (row["predicted_name"], row["probability"]) == (
        "spam",
        pytest.approx(model.predict_proba(["dull dull"]).max()),
    )


def test_a_pipeline_that_reads_a_frame_gets_its_columns_by_name(tmp_path):
    table = pd.DataFrame({"title": TRAINING[::-1], "note": TRAINING, "stars": range(200), "label": TWO})
    one = make_pipeline(make_column_transformer((TfidfVectorizer(), "note")), LogisticRegression()).fit(table, TWO)
    for given in table[:3], TRAINING[:3], table[["note"]][:3].rename(columns={"note": "text"}):
        found = planted.explain(one, given, "random")["probability"].to_pylist()
        assert found == pytest.approx(one.predict_proba(table[:3]).max(axis=1))
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert planted.audit(one, tmp_path / "rows.csv", {"mine": "dull"}, only=True).findings["effect"][0].as_py() > 0.5

    both = make_column_transformer((TfidfVectorizer(), "note"), (TfidfVectorizer(), "title"))
    two = make_pipeline(both, LogisticRegression()).fit(table, TWO)
    found = planted.explain(two, table[["note", "title"]][:3], "random")["probability"].to_pylist()
    assert found == pytest.approx(two.predict_proba(table[:3]).max(axis=1))

    numbers = make_column_transformer((TfidfVectorizer(), "note"), (StandardScaler(), ["stars"]))
    with pytest.raises(PlantedError, match="fills in the other columns"):
        planted.explain(make_pipeline(numbers, LogisticRegression()).fit(table, TWO), table[:3])
