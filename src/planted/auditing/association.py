"""How well a cue alone predicts the label in the user's data. No model of the user's plays a part here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from planted.auditing.sample import Sample
from planted.cues.cue import Cue
from planted.cues.lexicon import words_of
from planted.cues.pairs import OneText
from planted.data.rows import Texts

_SIGNIFICANT = 3.5  # standard errors on the test half, which allows for some two hundred cues
_WEAKEST_LEAK, STRONG_LEAK = 0.1, 0.3  # correlation
_NEARLY_CERTAIN = 0.6
_MOST_TESTED = 4000  # rows
_DOUBT = 4  # rows that are added as if the cue got them wrong


@dataclass(frozen=True)
class Association:
    strength: float = 0.0  # the correlation with the label, over all rows
    is_confirmed: bool = False  # on rows that the search did not see
    label: str | None = None  # the one that the cue goes with, unless that depends on its content
    agreement: float | None = None  # the share of the labelled rows with the cue that it gets right
    accuracy: float | None = None  # of the cue alone, on all labelled rows
    certainty: float = 0.0  # the share of a blind guess's errors that it saves in the rows that hold it, cautiously

    @property
    def gives_labels_away(self) -> bool:
        """Says whether the cue tells much of all labels, or nearly settles those of the rows that hold it."""
        return self.predicts_label and (self.strength >= STRONG_LEAK or self.certainty >= _NEARLY_CERTAIN)

    @property
    def predicts_label(self) -> bool:
        return self.is_confirmed and self.strength >= _WEAKEST_LEAK


def correlations(features: sparse.csr_matrix | np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (feature, target) correlations of 0-or-1 features, and the number of rows behind each target.

    A target is NaN where it is unknown.
    """
    known = ~np.isnan(targets)
    counts = known.sum(axis=0).clip(min=1)
    centred = np.where(known, targets - np.nansum(targets, axis=0) / counts, 0)
    target_spread = np.sqrt((centred**2).sum(axis=0) / counts)
    shares = np.asarray(features.T @ known.astype(float)) / counts
    covariances = np.asarray(features.T @ centred) / counts
    return covariances / (np.sqrt(shares * (1 - shares)) * target_spread).clip(min=1e-12), counts


def association_of(cue: Cue, sample: Sample) -> Association:
    """Measures a cue by its content if it has any and that tells more, and otherwise by whether it is there."""
    if np.isnan(sample.labels).all():
        return Association()
    by_presence = _by_presence(sample.holders(cue), sample)
    if not cue.has_content:
        return by_presence
    by_content = content_association([content_of(cue, row.texts) for row in sample.rows], sample)
    return by_content if by_content.strength > by_presence.strength + 0.02 else by_presence


def content_of(cue: Cue, texts: Texts) -> str:
    """Returns what the cue's stretches of a text say."""
    if isinstance(cue, OneText):
        return texts[cue.segment or 0]
    return " ".join(occurrence.text_in(texts) for occurrence in cue.occurrences(texts))


def _by_presence(holds: np.ndarray, sample: Sample) -> Association:
    """Measures how well the rule "a row that holds the cue has this label" does, for the label that suits it best."""
    overall = correlations(holds[:, None].astype(float), sample.labels)[0][0]
    column = int(overall.argmax())
    on_test, counts = correlations(holds[sample.test, None].astype(float), sample.labels[sample.test])
    is_confirmed = on_test[0, column] * math.sqrt(counts[column]) >= _SIGNIFICANT
    labelled = ~np.isnan(sample.labels[:, column])
    if not (holds & labelled).any():
        return Association()
    strength, label = float(overall[column]), sample.label_names[column]
    if sample.problem == "regression":
        return Association(strength, bool(is_confirmed), label)
    has_label = sample.labels[holds & labelled, column]
    certainty = _certainty(has_label, float(sample.labels[labelled, column].mean()))
    accuracy = None
    if sample.problem == "classes":
        right = [sample.labels[side & labelled].sum(axis=0).max() for side in (holds, ~holds)]
        accuracy = float(sum(right) / labelled.sum())
    return Association(strength, bool(is_confirmed), label, float(has_label.mean()), accuracy, certainty)


def _certainty(is_right: np.ndarray, blind_accuracy: float) -> float:
    """Returns the share of a blind guess's errors that a rule saves. A few lucky rows count for little."""
    accuracy = is_right.sum() / (len(is_right) + _DOUBT)
    return max(float(accuracy) - blind_accuracy, 0) / max(1 - blind_accuracy, 1e-12)


def content_association(contents: Sequence[str], sample: Sample) -> Association:
    """Fits a linear model from each row's content to its label on the search half, and scores it on the other rows."""
    labels = sample.labels
    labelled = ~np.isnan(labels).any(axis=1)
    train = sample.search[labelled[sample.search]]
    test = np.setdiff1d(sample.test[labelled[sample.test]][:_MOST_TESTED], train)
    if not len(test) or sum(bool(contents[number]) for number in train) < 2:
        return Association()
    vectorizer = TfidfVectorizer(analyzer=_words_and_neighbours, binary=True)
    model = Ridge().fit(vectorizer.fit_transform([contents[number] for number in train]), labels[train])
    scores = model.predict(vectorizer.transform([contents[number] for number in test])).reshape(len(test), -1)
    strength = max(_correlation(scores[:, column], labels[test, column]) for column in range(labels.shape[1]))
    is_confirmed = strength * math.sqrt(len(test)) >= _SIGNIFICANT
    if sample.problem != "classes":
        return Association(strength, is_confirmed)
    right = scores.argmax(axis=1) == labels[test].argmax(axis=1)
    holds = np.array([bool(contents[number]) for number in test])
    agreement = float(right[holds].mean()) if holds.any() else None
    certainty = _certainty(right[holds], float(labels[test].mean(axis=0).max()))
    return Association(strength, is_confirmed, None, agreement, float(right.mean()), certainty)


def _words_and_neighbours(content: str) -> list[str]:
    """Lists a text's words and its pairs of neighbouring words."""
    words = words_of(content)
    return [*words, *map(" ".join, pairwise(words))]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    if first.std() < 1e-12 or second.std() < 1e-12:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
