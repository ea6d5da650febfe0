"""The quick linear model that stands in for the user's when the data is audited alone."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from planted.auditing.sample import Sample
from planted.cues.lexicon import words_of
from planted.data.rows import Texts
from planted.errors import PlantedError
from planted.models.subjects.estimator import Estimator

_INVERSE_PENALTY = 10.0  # TF-IDF features are small, and scikit-learn's default leaves them underfitted


def fit_linear_model(sample: Sample) -> Estimator:
    """Fits TF-IDF and a linear model on the search half, so that cues are tested on rows that it has not seen."""
    numbers = sample.search[~np.isnan(sample.labels[sample.search]).any(axis=1)]
    labels = sample.labels[numbers]
    if len(np.unique(labels, axis=0)) < 2:
        raise PlantedError(
            "Without a model, an audit looks for what gives the labels away, and these rows have no labels that "
            "differ. Name the label column, or give a model."
        )
    if sample.problem == "regression":
        head, targets = Ridge(), labels[:, 0]
    elif sample.problem == "multi_label":
        head, targets = OneVsRestClassifier(LogisticRegression(C=_INVERSE_PENALTY, max_iter=300)), labels
    else:
        head, targets = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300), labels.argmax(axis=1)
    pipeline = Pipeline([("words", TfidfVectorizer(analyzer=_features, sublinear_tf=True)), ("head", head)])
    pipeline.fit([row.texts for row in sample.at(numbers)], targets)
    pipeline.labels = sample.label_names
    return Estimator(pipeline)


def _features(texts: str | Texts) -> list[str]:
    """Lists a text's words. Those of a pair's second text are features of their own."""
    first, *others = [texts] if isinstance(texts, str) else texts
    features = list(words_of(first))
    for second in others:
        features += [f"2 {word}" for word in words_of(second)]
    return features
