"""The work of `explain`, which the command and the Python function share."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from planted.comparing.stored_verdict import method_of
from planted.config.methods import group_methods
from planted.config.schema import Precision
from planted.data.frames import rows_of, tables_of
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.run import Explainer
from planted.metrics.score_warnings import warnings_by_method
from planted.models.encoding import Level
from planted.models.subjects.load import where
from planted.models.subjects.targets import Wanted
from planted.pipeline.jobs import versions
from planted.progress import bar, log
from planted.store.files import record_of, with_record
from planted.verbs.given_labels import matching_for, with_labels
from planted.verbs.request import ModelRequest, check_choice

DEFAULT_METHOD = "auto"


def explain(
    model: ModelRequest,
    texts: Any,
    methods: Any,
    precision: Any,
    target: Wanted,
    level: Any,
    seed: int,
    label: str | None = None,
    labels: Mapping[Any, Any] | None = None,
) -> pa.Table:
    """Returns the attribution table. `planted.explain` describes the arguments."""
    check_choice("precision", precision, Precision)
    check_choice("level", level, Level)
    method_names = _method_names(methods)
    tables = tables_of(texts)
    # Some models name the columns of a table that they read. Any other input is checked before the model is loaded.
    model_may_name_columns = tables is not None and not model.is_checkpoint
    by_place: dict[int, Row] = {}
    if not model_may_name_columns:
        by_place = tables.rows() if tables else dict(enumerate(rows_of(texts)))
    has_texts = model_may_name_columns or len(by_place) > 0
    if not has_texts or not group_methods(method_names):
        raise PlantedError("There is nothing to do. Give at least one text and one method.")
    if (label or labels) and tables is None:
        raise PlantedError("`label` and `labels` are for a table with a column of labels. Give the texts as a table.")
    renamed = {str(theirs): str(ours) for theirs, ours in (labels or {}).items()}
    if precision == "auto":  # no check on other texts shows that bf16 keeps the ranking of these
        precision = "fp32"

    with model.open() as subject:
        if tables and model_may_name_columns:
            by_place = tables.rows(subject.text_columns)
        rows = list(by_place.values())
        label_names = tables.label_names(label, subject.text_columns) if tables else []
        if renamed:  # checked before the work. A function's labels are known once it has answered.
            subject.read([rows[0].texts])
            matching_for(label_names, subject, renamed)
        explainer = Explainer(subject, method_names, seed, precision, target, level)
        subject.expect(explainer.most_passes(rows))  # an endpoint refuses work beyond its limit of calls
        with bar(len(rows), "texts") as progress:
            table = explainer.explain_all(rows, progress.update)

    table = with_labels(_renumbered(table, list(by_place)), label_names, subject, renamed)
    _log_warnings(table, len(rows))
    provenance = {
        "seed": seed,
        "level": level,
        "device": where(subject),
        "versions": versions(),
        "model": model.facts(subject).model_dump(),
    }
    return with_record(table, record_of(table) | provenance)


def _renumbered(table: pa.Table, places: list[int]) -> pa.Table:
    """Gives each text the number of its row in the user's table, of which some rows may have been left out."""
    field = table.schema.field("example_id")
    ids = pa.array(places, field.type).take(table["example_id"])
    record = record_of(table)
    unanswered = {str(places[int(number)]): reason for number, reason in record["unanswered"].items()}
    renumbered = table.set_column(table.schema.get_field_index("example_id"), field, ids)
    return with_record(renumbered, record | {"unanswered": unanswered})


def _method_names(methods: Any) -> list[str]:
    """Returns the method names for what the user gave: nothing, a name, a verdict, or a list of names and verdicts."""
    if methods is None:
        return [DEFAULT_METHOD]
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = [methods]
    return [method_of(method) for method in methods]


def _log_warnings(table: pa.Table, text_count: int) -> None:
    """Logs the skipped methods, the unanswered and truncated texts, and the scores that should not be relied on."""
    record = record_of(table)
    for method, reason in record["skipped"].items():
        log.warning("skipped %s: %s", method, reason)
    for example_id, reason in record["unanswered"].items():
        log.warning("left out text %s. %s", example_id, reason)
    for method, warning in warnings_by_method([table]).items():
        message = "do not rely on %s for %d of %d text(s). It is %s."
        log.warning(message, method, warning.texts, text_count, warning.reason)
    if record["truncated"]:
        log.warning("cut %d text(s) to the number of tokens that the model takes", record["truncated"])
