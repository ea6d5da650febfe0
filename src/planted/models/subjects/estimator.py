"""A model with scikit-learn's interface, as a subject. SetFit, XGBoost and skorch have it too."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from planted.data.rows import Problem, Row, Texts
from planted.errors import PlantedError, first_line
from planted.models.encoding import Example
from planted.models.links import Link, linked
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.linear_terms import word_terms
from planted.models.subjects.outputs import as_array, as_given, call, log_odds, score_table, sums_to_one
from planted.models.subjects.text import TextSubject

_INDICATOR = [0, 1]  # the classes of an output that is a label which a text has or lacks


class Label(NamedTuple):
    """One class of one of the estimator's outputs."""

    name: str
    output: int
    value: Any  # what `predict` gives for it


def is_estimator(model: Any) -> bool:
    """Says whether the model has scikit-learn's interface, rather than only a method called `predict`."""
    classifies = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return classifies or (hasattr(model, "predict") and (hasattr(model, "classes_") or hasattr(model, "get_params")))


class Estimator(TextSubject):
    """A subject that calls a model with scikit-learn's interface. Its decision is the model's own `predict`.

    Its logits are its `decision_function` where the probabilities follow from that, as in a linear model, or where it
    has none. Otherwise they are the log-odds of `predict_proba` or, failing both, 1 for what `predict` gives.
    """

    architecture = "scikit-learn"

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self._estimator = estimator
        self._transformers, self._head = _steps(estimator)
        self.text_columns = _columns_read(estimator)
        # The last batch and its features, since scores and decisions are asked of the same batch in turn.
        self._last_texts: list[Texts] = []
        self._last_features: Any = None
        self._classes: list[list[Any]] = []  # of each output
        self._labels: list[Label] = []
        self._uses_margins = False
        if getattr(self._head, "decision_function_shape", "") == "ovo" and not hasattr(self._head, "predict_proba"):
            raise PlantedError("The model scores pairs of classes. Set its decision_function_shape to 'ovr'.")

    def score(self, texts: list[Texts]) -> np.ndarray:
        """Returns one batch's (text, label) logits, or a regressor's predictions."""
        if not self.labels:
            self._describe_from(texts)
        if not self._labels:
            return score_table(self._call("predict", texts), texts)
        if self._uses_margins:
            return self._margins(texts)
        if hasattr(self._head, "predict_proba"):
            return log_odds(self._probabilities(texts))
        return self._decisions(texts).astype(np.float64)

    def with_decisions(self, texts: Sequence[Texts], logits: np.ndarray) -> Predictions:
        """Adds the decisions of the model's own `predict` to the logits, unless the user has set a threshold."""
        if self._labels and self.threshold is None and hasattr(self._head, "predict"):
            return Predictions(logits, self._decisions(list(texts)))
        return super().with_decisions(texts, logits)

    @property
    def estimator(self) -> Any:
        return self._estimator

    @property
    def can_be_refitted(self) -> bool:
        """Says whether scikit-learn can make an unfitted copy, which then learns from nothing but texts."""
        is_wrapped = any(type(step).__name__ == "FrozenEstimator" for step in (*self._transformers, self._head))
        return hasattr(self._estimator, "get_params") and hasattr(self._estimator, "fit") and not is_wrapped

    def refitted(self, rows: Sequence[Row]) -> "Estimator":
        """Returns a copy with the same settings and threshold that is fitted on these rows, labelled as it labels."""
        from sklearn.base import clone

        targets = [self._labels[row.label].value for row in rows if row.label is not None]
        try:
            fitted = clone(self._estimator).fit(self._inputs([row.texts for row in rows]), np.array(targets))
        except (ValueError, TypeError, RuntimeError, KeyError) as error:
            raise PlantedError(
                f"The model cannot be fitted on texts and labels alone ({first_line(error)}). Give its predict_proba "
                "as the model, to repair only the data."
            ) from error
        subject = Estimator(fitted)
        subject.threshold = self.threshold
        return subject

    def linear_terms(self, example: Example, label: int) -> np.ndarray | None:
        """Returns each unit's exact term in the label's margin, or None unless this is a linear model of one text.

        Among more than two classes, the margin is that over the likeliest other class.
        """
        texts = example.row.texts
        has_margins = self.problem == "regression" or (self._uses_margins and self.problem == "classes")
        if not has_margins or len(texts) > 1 or not hasattr(self._head, "coef_"):
            return None
        features = self._features([texts])
        if not sparse.issparse(features):
            return None
        coefficients = np.atleast_2d(as_array(self._head.coef_))
        if len(coefficients) == 1 and len(self.labels) == 2:
            weights = coefficients[0] if label == 1 else -coefficients[0]
        elif self.problem == "regression":
            weights = coefficients[label]
        elif hasattr(self._head, "support_"):  # an SVC's coefficients are for pairs of classes
            return None
        else:
            ranking = np.argsort(-self.read([texts])[0], kind="stable")
            rival = ranking[ranking != label][0]
            weights = coefficients[label] - coefficients[rival]
        if len(weights) != features.shape[1]:
            return None

        def features_of(pieces: list[str]) -> Any:
            return self._features([self._acceptable((piece,)) for piece in pieces])

        return word_terms(texts[0], example.unit_spans(), weights, features_of)

    def _call(self, method: str, texts: list[Texts]) -> Any:
        """Calls a method of the last step, on what the earlier steps make of the texts."""
        output = call(getattr(self._head, method), self._features(texts), texts)
        return as_array(output)

    def _features(self, texts: list[Texts]) -> Any:
        """Returns what the steps before the last make of the texts."""
        if self._last_texts != texts:
            features = self._inputs(texts)
            for transformer in self._transformers:
                features = call(transformer.transform, features, texts)
            self._last_texts = texts
            self._last_features = features
        return self._last_features

    def _inputs(self, texts: list[Texts]) -> Any:
        """Returns the texts as the model takes them: as a list, or as a DataFrame with its columns."""
        if self.text_columns is None:
            return as_given(texts)
        if any(len(text) != len(self.text_columns) for text in texts):
            raise PlantedError(f"The model reads the column(s) {', '.join(self.text_columns)}. Give a table with them.")
        return _frame(texts, self.text_columns)

    def _predicted(self, texts: list[Texts]) -> np.ndarray:
        """Returns what `predict` gives, as (text, output) values."""
        values = np.array(self._call("predict", texts), dtype=object)
        if values.ndim not in (1, 2) or len(values) != len(texts):
            raise PlantedError(f"The model's `predict` returned the shape {values.shape} for {len(texts)} text(s).")
        return values.reshape(len(texts), -1)

    def _decisions(self, texts: list[Texts]) -> np.ndarray:
        """Returns the (text, label) decisions of `predict`, which may give a class or its name."""
        columns = {(label.output, label.name): column for column, label in enumerate(self._labels)}
        columns |= {(label.output, label.value): column for column, label in enumerate(self._labels)}
        decisions = np.zeros((len(texts), len(self._labels)), dtype=bool)
        for (row, output), value in np.ndenumerate(self._predicted(texts)):
            if (output, value) in columns:
                decisions[row, columns[output, value]] = True
            elif value not in self._classes[output]:
                raise PlantedError(
                    f"The model's `predict` gave {value!r:.40}, which is none of its classes "
                    f"({', '.join(map(str, self._classes[output][:9]))}). Give it `classes_`, or give a function."
                )
        return decisions

    def _probabilities(self, texts: list[Texts]) -> np.ndarray:
        """Returns what `predict_proba` gives, as (text, label) probabilities."""
        tables = _table_for_each_output(self._call("predict_proba", texts), len(texts))
        if len(tables) == 1:
            values = score_table(tables[0], texts)
            if self._is_one_column_for_two(values):
                return np.hstack([1 - values, values])
            return values
        columns = []
        for label in self._labels:
            table = score_table(tables[label.output], texts)
            is_label = [value == label.value for value in self._classes[label.output]]
            columns.append(table[:, is_label].sum(axis=1))  # a label that no training text had has no column
        return np.column_stack(columns)

    def _margins(self, texts: list[Texts]) -> np.ndarray:
        """Returns `decision_function`. Two classes have one margin, which speaks for the second."""
        values = score_table(self._call("decision_function", texts), texts)
        if self._is_one_column_for_two(values):
            return np.hstack([-values, values])
        return values

    def _is_one_column_for_two(self, values: np.ndarray) -> bool:
        """Says whether the model has two labels, and gave a value only for the second."""
        return values.shape[1] == 1 and len(self._labels) == 2

    def _describe_from(self, texts: list[Texts]) -> None:
        """Settles the labels, the kind of problem and the link on the first texts."""
        self._classes = self._classes_of_outputs(texts)
        if not self._classes:
            count = score_table(self._call("predict", texts), texts).shape[1]
            self.describe(["output"] if count == 1 else range(count), "regression", "identity")
            return
        self._labels = _labels_of(self._classes, getattr(self._estimator, "labels", None))
        problem: Problem = "classes" if len(self._classes) == 1 else "multi_label"
        link: Link = "identity"
        if hasattr(self._head, "predict_proba"):
            probabilities = self._probabilities(texts)
            if not hasattr(self._head, "predict") and not sums_to_one(probabilities):
                problem = "multi_label"
            margins_link = self._link_from_margins(probabilities, texts)
            self._uses_margins = margins_link is not None
            link = margins_link or "sigmoid"
        else:
            self._uses_margins = hasattr(self._head, "decision_function")
        self.describe([label.name for label in self._labels], problem, link)
        count = self.score(texts).shape[1]
        if count != len(self.labels):
            raise PlantedError(f"The model has {len(self.labels)} labels, and gave {count} values for a text.")

    def _link_from_margins(self, probabilities: np.ndarray, texts: list[Texts]) -> Link | None:
        """Returns the link by which the probabilities follow from `decision_function`, if they do."""
        if not hasattr(self._head, "decision_function"):
            return None
        margins = self._margins(texts)
        for link in "sigmoid", "softmax":
            if margins.shape == probabilities.shape and np.allclose(linked(margins, link), probabilities, atol=1e-6):
                return link
        return None

    def _classes_of_outputs(self, texts: list[Texts]) -> list[list[Any]]:
        """Returns the classes of each output. A regressor has none."""
        owner = getattr(self._head, "model_head", self._head)  # SetFit's classes are its head's
        classes = getattr(owner, "classes_", None)
        scorer = next((name for name in ("predict_proba", "decision_function") if hasattr(self._head, name)), None)
        if classes is None and scorer is None:
            return []
        if classes is not None and np.ndim(classes[0]) == 1:
            return [np.asarray(output_classes).tolist() for output_classes in classes]
        if hasattr(self._head, "predict"):
            outputs = self._predicted(texts).shape[1]
            if outputs > 1:
                return [_INDICATOR] * outputs
        if classes is not None:
            return [np.asarray(classes).tolist()]
        if hasattr(self._head, "offset_"):  # an outlier detector
            return [[-1, 1]]
        count = score_table(self._call(str(scorer), texts), texts).shape[1]
        return [list(range(max(count, 2)))]


def _labels_of(classes: list[list[Any]], names: Sequence[object] | None) -> list[Label]:
    """Lists a label for each class of each output. Among several outputs, one that is 0 or 1 is a single label."""
    if len(classes) == 1:
        if names is not None and all(value in range(len(names)) for value in classes[0]):  # classes are indices
            return [Label(str(names[int(value)]), 0, value) for value in classes[0]]
        return [Label(str(value), 0, value) for value in classes[0]]
    if names is None or len(names) != len(classes):
        names = range(len(classes))
    labels = []
    for output, values in enumerate(classes):
        if set(values) <= set(_INDICATOR):
            labels.append(Label(str(names[output]), output, 1))
        else:
            labels += [Label(f"{names[output]}: {value}", output, value) for value in values]
    return labels


def _table_for_each_output(probabilities: Any, count: int) -> list[Any]:
    """Splits what `predict_proba` gave for `count` texts. scikit-learn lists its tables, and SetFit stacks them."""
    if isinstance(probabilities, list) and probabilities and np.ndim(probabilities[0]) == 2:
        return probabilities
    if getattr(probabilities, "ndim", 0) == 3 and len(probabilities) == count:
        return list(probabilities.swapaxes(0, 1))
    return [probabilities]


def _steps(estimator: Any) -> tuple[list[Any], Any]:
    """Splits a stock pipeline into its transformers and its last step. Any other model is its own last step."""
    if (type(estimator).__module__, type(estimator).__name__) != ("sklearn.pipeline", "Pipeline"):
        return [], estimator
    *transformers, head = (step for _, step in estimator.steps)
    return [step for step in transformers if step not in (None, "passthrough")], head


def _columns_read(estimator: Any) -> list[str] | None:
    """Finds the one or two columns that a model needs of the DataFrame that it was fitted on, by trying them."""
    names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return None
    method = getattr(estimator, "predict", None) or estimator.predict_proba
    for size in 1, 2:
        for columns in combinations(map(str, names), size):
            try:
                method(_frame([("a short text",) * size], list(columns)))
            except (ValueError, KeyError, TypeError, AttributeError, IndexError):
                continue
            return list(columns)
    raise PlantedError(
        f"The model reads a table with the columns {', '.join(map(str, names[:20]))}, and needs more of it than one "
        "text or a pair. Give a function that takes the texts, fills in the other columns, and calls the model."
    )


def _frame(texts: list[Texts], columns: list[str]) -> Any:
    import pandas as pd

    return pd.DataFrame(texts, columns=columns)
