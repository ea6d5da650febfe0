"""What answers are judged against: the user's labels or, where those are lacking, the old model's own answers."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from planted.auditing.diff.answers import Answers, answers_of
from planted.auditing.evaluation import EvaluationSet
from planted.auditing.outcomes import robust_spread

_MOSTLY = 0.5  # if fewer of the texts have a label, the others are judged too
_TOLERANCE = 0.5  # standard deviations, by which a regressor may be off


class Class(NamedTuple):
    """The texts that ought to get one label, or to lack it."""

    name: str
    texts: np.ndarray  # a mask
    label: int
    is_given: bool  # False for the texts that ought to lack the label
    is_labelled: bool  # False where the old model's answers stand in for labels


class Reference:
    """`wanted` is (text, label): 1 and 0, or a regressor's targets. It holds NaN where a label is not known."""

    def __init__(self, evaluation: EvaluationSet) -> None:
        outcomes = evaluation.outcomes
        self._labels = outcomes.labels
        self._problem = outcomes.problem
        self.old = answers_of(outcomes, evaluation.predictions)
        self._old_values = self.old.scores if self._problem == "regression" else self.old.given.astype(np.float64)
        truth = np.full(self._old_values.shape, np.nan)
        if evaluation.truth is not None:
            truth = evaluation.truth[:, : len(self._labels)]
        self._truth = truth
        self.is_labelled = ~np.isnan(truth).all(axis=1)
        self.judges_unlabelled = bool(self.is_labelled.mean() < _MOSTLY)
        self.wanted = truth.copy()
        if self.judges_unlabelled:
            self.wanted[~self.is_labelled] = self._old_values[~self.is_labelled]
        self._labels_vary = len(np.unique(np.nan_to_num(truth[self.is_labelled]), axis=0)) > 1

    def said(self, text: int) -> str | None:
        """Puts a text's labels into words, or returns None if it has none."""
        if not self.is_labelled[text]:
            return None
        if self._problem == "regression":
            return ", ".join(f"{value:.3g}" for value in self._truth[text])
        return ", ".join(np.array(self._labels)[self._truth[text] == 1]) or "no label"

    def errors(self, answers: Answers) -> np.ndarray:
        """Says for each text and label whether the answer is known to be wrong."""
        known = ~np.isnan(self.wanted)
        if self._problem != "regression":
            return known & (answers.given != (self.wanted == 1))
        tolerance = _TOLERANCE * robust_spread(self.wanted[known.all(axis=1)])
        return known & (np.abs(answers.scores - np.nan_to_num(self.wanted)) > tolerance)

    def classes(self) -> list[Class]:
        """Lists the classes. A regressor's are its high and low texts, and a multi-label model has two for a label."""
        classes = []
        for label, name in enumerate(self._labels):
            values = self.wanted[:, label]
            known = ~np.isnan(values)
            if self._problem == "regression":
                is_high = values > np.nanmedian(values)
                sides = [(f"high {name}", is_high, True), (f"low {name}", known & ~is_high, False)]
            else:
                sides = [(f"“{name}”", values == 1, True)]
                if self._problem == "multi_label":
                    sides.append((f"non-“{name}”", values == 0, False))
            for side, texts, is_given in sides:
                classes.append(Class(f"{side} texts", texts & self.is_labelled, label, is_given, True))
                unlabelled = texts & ~self.is_labelled
                classes.append(Class(f"texts that were predicted {side}", unlabelled, label, is_given, False))
        return [each for each in classes if each.texts.any()]

    @property
    def metric_name(self) -> str:
        if self._problem == "regression":
            return f"correlation with the {'labels' if self._labels_vary else 'original'}"
        if not self._labels_vary:
            return "agreement with the original"
        return "accuracy" if self._problem == "classes" and len(self._labels) > 2 else "AUC"

    def metric(self, answers: Answers, texts: np.ndarray) -> float:
        """Returns the task's metric on the texts with these numbers. Higher is better, and NaN is undefined."""
        if self._labels_vary:
            texts = texts[self.is_labelled[texts]]
        wanted = (self._truth if self._labels_vary else self._old_values)[texts]
        if len(texts) < 2:
            return np.nan
        if self._problem == "regression":
            with np.errstate(invalid="ignore", divide="ignore"):
                return float(np.corrcoef(answers.scores[texts, 0], wanted[:, 0])[0, 1])
        if self.metric_name == "AUC":
            return _mean_auc(answers.scores[texts], wanted == 1)
        return float((answers.given[texts] == wanted).all(axis=1).mean())


def _mean_auc(scores: np.ndarray, has_label: np.ndarray) -> float:
    """Returns the mean AUC of the labels that some texts have and some lack.

    It equals scikit-learn's, which is too slow for a bootstrap.
    """
    positives = has_label.sum(axis=0)
    pairs = positives * (len(scores) - positives)
    ordered_pairs = (rankdata(scores, axis=0) * has_label).sum(axis=0) - positives * (positives + 1) / 2
    return float(np.mean(ordered_pairs[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan
