"""Running methods over examples."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.methods import group_methods, parse_method
from planted.data.rows import Row
from planted.data.words import sentence_spans, word_spans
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


class Explainer:
    """Explains chunks of rows. Each table's record holds the labels, skipped methods and stand-alone seconds."""

    def __init__(
        self,
        subject: Subject,
        methods: Sequence[str],
        seed: int,
        precision: str,
        target: Wanted = None,
        level: Level = "token",
    ) -> None:
        self.arithmetic = PrecisionPolicy(subject, precision) if isinstance(subject, Classifier) else None
        self.subject = subject  # in fp32 it predicts the class, so that all methods explain the same one
        self.groups, self.seed, self.target = group_methods(methods), seed, target
        self.level: Level = "word" if level == "token" and not self.arithmetic else level

    def explain(self, rows: Sequence[Row], first_id: int, only: Collection[str] | None = None) -> pa.Table:
        task = Task.of(self.subject, rows, self.seed, first_id, self.target, self.level)
        results, facts = self.saliences(task, only)
        record = {"labels": self.subject.labels, "architecture": self.subject.architecture, **facts}
        record["truncated"] = sum(example.truncated for example in task.examples)
        residues = {name: self._residue.of(parse_method(name)) for name in results if self.arithmetic}
        return with_record(to_table(task, results, residues), record)

    def explain_all(self, rows: Sequence[Row], done: Callable[[int], object] = lambda count: None) -> pa.Table:
        """Explains any number of rows, and tells `done` the size of each finished chunk.

        A few texts that the model does not answer are left out. The record has them as `unanswered`, with the reasons.
        """
        parts: list[pa.Table] = []
        unanswered: dict[int, NoAnswer] = {}
        for start in range(0, len(rows), CHUNK):
            chunk = rows[start : start + CHUNK]
            try:
                parts.append(self.explain(chunk, start))
            except NoAnswer:  # the answers so far are remembered, so going text by text costs no call twice
                for number, row in enumerate(chunk, start):
                    try:
                        parts.append(self.explain([row], number))
                    except NoAnswer as error:
                        unanswered[number] = error
            refuse_many_unanswered([error.reason for error in unanswered.values()], len(rows))
            done(len(chunk))
        table = join(parts)
        reasons = {str(number): str(error) for number, error in unanswered.items()}
        return with_record(table, record_of(table) | {"unanswered": reasons})

    def most_passes(self, rows: Sequence[Row]) -> int:
        """Words stand in for tokens."""
        split = sentence_spans if self.level == "sentence" else word_spans
        sizes = [sum(len(split(text)) for text in row.texts) for row in rows]
        groups = self.groups.values()
        return sum(
            1 + min(sum(max(each.passes(size) for each in group) for group in groups), 2**size) for size in sizes
        )

    @cached_property
    def _residue(self) -> VanishingGradientCheck:
        assert self.arithmetic
        return VanishingGradientCheck(self.arithmetic.exact, self.arithmetic.probed)

    def saliences(
        self, task: Task, only: Collection[str] | None = None
    ) -> tuple[dict[str, list[Salience]], dict[str, Any]]:
        """Each method's results, and the `precision`, the `skipped` methods and each one's `seconds`."""
        results: dict[str, list[Salience]] = {}
        skipped: dict[str, str] = {}
        seconds: dict[str, float] = {}
        precisions: set[str] = set()
        for methods in (self.groups if only is None else group_methods(only)).values():
            family, task.work = methods[0].load(), 0
            task.subject = self.arithmetic.model_for(methods[0]) if self.arithmetic else self.subject
            precisions.add(task.subject.precision)
            started = time.perf_counter()
            try:
                found = family(task, methods)
            except Unsupported as reason:
                skipped |= {method.name: str(reason) for method in methods}
                continue
            elapsed = time.perf_counter() - started
            for name, saliences in found.items():
                _check(task, name, saliences)
                alone = sum(salience.passes + salience.backward for salience in saliences)
                seconds[name] = elapsed * alone / task.work if len(found) > 1 and task.work else elapsed
            results |= found
        return results, {"precision": ", ".join(sorted(precisions)), "skipped": skipped, "seconds": seconds}


def _check(task: Task, name: str, saliences: list[Salience]) -> None:
    for index, salience in enumerate(saliences):
        if not np.isfinite(salience.scores).all():
            raise PlantedError(
                f"The method '{name}' gave a NaN or infinite score for {task.describe(index)}. Such scores cannot be "
                "ranked. Mend or remove the method, or try 'precision: fp32'."
            )
