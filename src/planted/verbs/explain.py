"""The verb `explain`."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from planted.comparing.stored_verdict import method_of
from planted.config.methods import group_methods
from planted.config.schema import Precision
from planted.data.frames import rows_of, tables_of
from planted.errors import PlantedError
from planted.methods.run import Explainer
from planted.metrics.score_warnings import warnings_by_method
from planted.models.encoding import Level
from planted.models.subjects.load import where
from planted.models.subjects.targets import Wanted
from planted.pipeline.jobs import versions
from planted.progress import bar, log
from planted.store.files import record_of, with_record
from planted.verbs.request import ModelRequest, check_choice

DEFAULT_METHOD = "sieve"


def explain(
    model: ModelRequest, texts: Any, methods: Any, precision: Any, target: Wanted, level: Any, seed: int
) -> pa.Table:
    """Returns the attribution table. `planted.explain` describes the arguments."""
    check_choice("precision", precision, Precision)
    check_choice("level", level, Level)
    names = _method_names(methods)
    tables = tables_of(texts)
    may_choose_columns = tables is not None and not model.is_checkpoint
    rows = [] if may_choose_columns else rows_of(texts)
    if not (rows or may_choose_columns) or not group_methods(names):
        raise PlantedError("There is nothing to do. Give at least one text and one method.")
    with model.open() as subject:
        if tables and may_choose_columns:
            rows = tables.rows(subject.text_columns)
        explainer = Explainer(subject, names, seed, precision, target, level)
        subject.expect(explainer.most_passes(rows))
        with bar(len(rows), "texts") as progress:
            table = explainer.explain_all(rows, progress.update)
    _warn_of_gaps(table, len(rows))
    facts = {"seed": seed, "level": level, "device": where(subject), "versions": versions()}
    return with_record(table, record_of(table) | facts | {"model": model.facts(subject).model_dump()})


def _method_names(methods: Any) -> list[str]:
    if methods is None:
        return [DEFAULT_METHOD]
    several = isinstance(methods, Iterable) and not isinstance(methods, str)
    return [method_of(method) for method in (methods if several else [methods])]


def _warn_of_gaps(table: pa.Table, texts: int) -> None:
    """Logs what is missing from the table, and what in it means nothing."""
    record = record_of(table)
    for name, reason in record["skipped"].items():
        log.warning("skipped %s: %s", name, reason)
    for number, reason in record["unanswered"].items():
        log.warning("left out text %s. %s", number, reason)
    for name, doubt in warnings_by_method([table]).items():
        log.warning("do not rely on %s for %d of %d text(s). It is %s.", name, doubt.texts, texts, doubt.reason)
    if record["truncated"]:
        log.warning("cut %d text(s) to the number of tokens that the model takes", record["truncated"])
