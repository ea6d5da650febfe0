"""Runs salience methods over rows of text, and returns their attribution table."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa

from planted.config.methods import group_methods, parse_method
from planted.data.rows import Row
from planted.data.sentences import sentence_spans
from planted.data.words import word_spans
from planted.errors import PlantedError
from planted.methods.passes import Salience, Task
from planted.methods.precision_policy import PrecisionPolicy
from planted.methods.table import join, to_table
from planted.methods.vanishing import VanishingGradientCheck
from planted.models.batcher import CHUNK
from planted.models.encoding import Level
from planted.models.predictor import refuse_many_unanswered
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.subject import NoAnswer, Subject, Unsupported
from planted.models.subjects.targets import Wanted
from planted.store.files import record_of, with_record


class MethodsRecord(TypedDict):
    """How a set of methods ran. These keys go into the attribution table's record."""

    precision: str  # those that were used, such as "bf16, fp32"
    skipped: dict[str, str]  # the reason, for each method that the model cannot run
    seconds: dict[str, float]  # what each method would take alone


class Explainer:
    """Explains one model with a fixed list of methods.

    Each table's record holds the labels, the skipped methods, and the seconds that each method would take alone.
    """

    def __init__(
        self,
        subject: Subject,
        methods: Sequence[str],
        seed: int,
        precision: str,
        target: Wanted = None,
        level: Level = "token",
    ) -> None:
        self.subject = subject  # in fp32 it predicts the class, so that all methods explain the same one
        self.seed = seed
        self.target = target
        self.level: Level = level
        self.precision_policy: PrecisionPolicy | None = None
        if isinstance(subject, Classifier):
            self.precision_policy = PrecisionPolicy(subject, precision)
        elif level == "token":
            self.level = "word"  # a model that takes plain text has no tokens
        self.groups = group_methods(methods)

    def explain(self, rows: Sequence[Row], first_id: int, only: Collection[str] | None = None) -> pa.Table:
        """Returns the attribution table for one chunk of rows, which are numbered from `first_id`.

        `only` names the methods to run in place of the explainer's own list.
        """
        task = Task.of(self.subject, rows, self.seed, first_id, self.target, self.level)
        results, methods_record = self.saliences(task, only)
        record = {
            "labels": self.subject.labels,
            "architecture": self.subject.architecture,
            **methods_record,
            "truncated": sum(example.truncated for example in task.examples),
        }
        table = to_table(task, results, self._vanishing_warnings(results))
        return with_record(table, record)

    def explain_all(self, rows: Sequence[Row], done: Callable[[int], object] = lambda count: None) -> pa.Table:
        """Explains any number of rows, and calls `done` with the size of each finished chunk.

        A few texts that the model does not answer are left out. The record has them as `unanswered`, with the reasons.
        """
        tables: list[pa.Table] = []
        unanswered: dict[int, NoAnswer] = {}
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            try:
                tables.append(self.explain(chunk, start))
            except NoAnswer:  # the answers so far are remembered, so going text by text costs no call twice
                for example_id, row in enumerate(chunk, start):
                    try:
                        tables.append(self.explain([row], example_id))
                    except NoAnswer as error:
                        unanswered[example_id] = error
            refuse_many_unanswered([error.reason for error in unanswered.values()], len(rows))
            done(len(chunk))
        table = join(tables)
        reasons = {str(example_id): str(error) for example_id, error in unanswered.items()}
        return with_record(table, record_of(table) | {"unanswered": reasons})

    def most_passes(self, rows: Sequence[Row]) -> int:
        """Estimates the most model passes that explaining these rows takes. Words are counted in place of tokens."""
        split_into_units = sentence_spans if self.level == "sentence" else word_spans
        total = 0
        for row in rows:
            units = sum(len(split_into_units(text)) for text in row.texts)
            method_passes = 0
            for methods in self.groups.values():
                method_passes += max(method.passes(units) for method in methods)  # a group shares its passes
            distinct_variants = 2**units
            total += 1 + min(method_passes, distinct_variants)  # one more pass predicts the intact text
        return total

    def saliences(
        self, task: Task, only: Collection[str] | None = None
    ) -> tuple[dict[str, list[Salience]], MethodsRecord]:
        """Runs each group of methods on the task. Returns each method's results, and a record of how they ran.

        `only` names the methods to run in place of the explainer's own list. A group that needs something the model
        lacks is skipped.
        """
        groups = self.groups if only is None else group_methods(only)
        results: dict[str, list[Salience]] = {}
        skipped: dict[str, str] = {}
        seconds: dict[str, float] = {}
        precisions: set[str] = set()
        for methods in groups.values():
            compute = methods[0].load()
            task.work = 0
            task.subject = self.precision_policy.model_for(methods[0]) if self.precision_policy else self.subject
            precisions.add(task.subject.precision)
            started = time.perf_counter()
            try:
                group_results = compute(task, methods)
            except Unsupported as reason:
                for method in methods:
                    skipped[method.name] = str(reason)
                continue
            elapsed = time.perf_counter() - started
            _check_finite(task, group_results)
            seconds |= _seconds_alone(group_results, elapsed, task.work)
            results |= group_results
        return results, MethodsRecord(precision=", ".join(sorted(precisions)), skipped=skipped, seconds=seconds)

    def _vanishing_warnings(self, method_names: Iterable[str]) -> dict[str, str | None]:
        """Returns, for each method, the warning that its scores are only rounding error on this model, or None."""
        policy = self.precision_policy
        if policy is None:
            return {}
        check = VanishingGradientCheck(policy.fp32_model, policy.probe_results)
        return {name: check.of(parse_method(name)) for name in method_names}


def _seconds_alone(group_results: dict[str, list[Salience]], elapsed: float, group_passes: int) -> dict[str, float]:
    """Estimates what each method of a group would take alone, from its share of the forward and backward passes."""
    if len(group_results) == 1 or not group_passes:
        return dict.fromkeys(group_results, elapsed)
    seconds = {}
    for name, saliences in group_results.items():
        passes_alone = sum(salience.passes + salience.backward for salience in saliences)
        seconds[name] = elapsed * passes_alone / group_passes
    return seconds


def _check_finite(task: Task, results: dict[str, list[Salience]]) -> None:
    """Raises an error that names the method and the example if any score is NaN or infinite."""
    for name, saliences in results.items():
        for index, salience in enumerate(saliences):
            if not np.isfinite(salience.scores).all():
                raise PlantedError(
                    f"The method '{name}' gave a NaN or infinite score for {task.describe(index)}. Such scores cannot "
                    "be ranked. Mend or remove the method, or try 'precision: fp32'."
                )
