"""A plain function from texts to scores, as a subject."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np

from planted.data.rows import Problem, Texts
from planted.errors import PlantedError, suggest
from planted.models.links import Link
from planted.models.subjects.decisions import one_hot
from planted.models.subjects.outputs import as_given, call, log_odds, named_scores, score_table, sums_to_one
from planted.models.subjects.text import TextSubject


class Function(TextSubject):
    """A subject that calls a function on a list of texts.

    The logit of a probability is its log-odds. What is not declared follows from the function's first answer.
    """

    architecture = "function"

    def __init__(
        self,
        function: Callable[[list[Any]], Any],
        labels: Sequence[object] | None = None,
        problem: Problem | None = None,
        link: Link | None = None,
    ) -> None:
        """With a `link`, the function returns logits rather than probabilities."""
        super().__init__()
        if problem not in (None, *get_args(Problem)):
            raise PlantedError(f"The model's `problem` is '{problem}'. {suggest(str(problem), get_args(Problem))}")
        self._function = function
        self._declared_labels = None if labels is None else [str(label) for label in labels]
        self._declared_problem = problem
        self._declared_link = link
        self._names: list[str] = []  # of the scores, if the function names them
        self._gives_probabilities = False

    def score(self, texts: list[Texts]) -> np.ndarray:
        """Calls the function on one batch, and returns the (text, label) logits."""
        output = call(self._function, as_given(texts), texts)
        values = self._table(output, texts)
        if values.shape[1] == 1 and len(self._declared_labels or ()) == 2:  # the probability of the second label
            values = np.hstack([1 - values, values])
        if not self.labels:
            self._describe_from(values)
        if values.shape[1] != len(self.labels):
            raise PlantedError(f"The model gave {len(self.labels)} values for a text, and then {values.shape[1]}.")
        return log_odds(values) if self._gives_probabilities else values

    def _table(self, output: Any, texts: list[Texts]) -> np.ndarray:
        """Returns the output as (text, label) numbers, with named scores always in one order."""
        declared = self._declared_labels or []
        if declared and _are_labels(output, declared):
            output = one_hot([declared.index(label) for label in output], len(declared))
        rows = named_scores(output)
        if not rows:
            return score_table(output, texts)
        if not self._names:
            self._names = declared if set(declared) == rows[0].keys() else list(rows[0])
        table = []
        for row in rows:
            if row.keys() != set(self._names):
                raise PlantedError(
                    f"The model scored {', '.join(self._names)} for one text, and {', '.join(row)} for another. "
                    "Return every label's score for each text."
                )
            table.append([row[name] for name in self._names])
        return score_table(table, texts)

    def _describe_from(self, values: np.ndarray) -> None:
        """Settles the labels and the kind of problem on the first answer."""
        count = values.shape[1]
        unnamed = ["output"] if count == 1 else [str(index) for index in range(count)]
        labels = self._declared_labels or self._names or unnamed
        if len(labels) != count:
            raise PlantedError(f"The model has {len(labels)} labels, and gave {count} values for a text.")
        problem = self._declared_problem or _problem_of(values)
        if problem == "classes" and count == 1:
            raise PlantedError("The model gives one number for two classes. Name both in its `labels`.")
        self._gives_probabilities = self._declared_link is None and problem != "regression"
        if self._gives_probabilities:
            self.describe(labels, problem, "sigmoid")
        else:
            self.describe(labels, problem, self._declared_link or "identity")


def _are_labels(output: Any, labels: list[str]) -> bool:
    """Says whether the function returned one label's name for each text."""
    is_list = isinstance(output, list | tuple) or getattr(output, "ndim", 0) == 1
    return is_list and len(output) > 0 and all(isinstance(item, str) and item in labels for item in output)


def _problem_of(values: np.ndarray) -> Problem:
    """Guesses the kind of problem from (text, label) outputs: one number, probabilities that sum to 1, or others."""
    if values.shape[1] == 1:
        return "regression"
    return "classes" if sums_to_one(values) else "multi_label"
