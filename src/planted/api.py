"""The verbs."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa

from planted.config.methods import group_methods
from planted.config.schema import Device, Precision
from planted.data.frames import rows_of
from planted.errors import PlantedError, suggest
from planted.methods.run import Explainer, usual_methods
from planted.methods.table import join
from planted.metrics.doubts import doubts
from planted.models.batcher import CHUNK
from planted.models.encoding import Level
from planted.models.load import opened, where
from planted.models.targets import Wanted
from planted.pipeline.jobs import versions
from planted.progress import bar, log
from planted.report.heat import View
from planted.store.files import read_table, record_of, with_record


def explain(
    model: Any,
    texts: str | Iterable[str | Sequence[str]],
    methods: str | Iterable[str] | None = None,
    precision: Precision = "auto",
    *,
    target: Wanted = None,
    level: Level = "token",
    seed: int = 0,
    device: Device = "auto",
) -> pa.Table:
    """Scores each token, word or sentence of each text.

    Args:
        model: A hub name, a folder, a `(model, tokenizer)` pair, a transformers pipeline, a scikit-learn model, a
            function from a list of texts to a row of probabilities or one number for each, or a `module:name` that is
            or builds one of these. It is left unchanged.
        texts: Strings, pairs of strings, or a table with a column of them.
        methods: Method names, such as `grad-l2-logit` or `lime-erase-1000`. Left out, two that suit the model.
        precision: `auto`, `fp32` or `bf16`.
        target: A label by name or index, or two to set against each other. Left out, the predicted one.
        level: `token`, `word` or `sentence`.
        seed: For the methods that sample.
        device: `auto`, `cpu`, `cuda` or `mps`.

    Returns:
        A row for each text and method. A method that the model cannot run is left out, with a logged warning.
    """
    _check(precision=(precision, Precision), device=(device, Device), level=(level, Level))
    rows, names = rows_of(texts), None if methods is None else [methods] if isinstance(methods, str) else list(methods)
    if not rows or (names is not None and not group_methods(names)):
        raise PlantedError("There is nothing to do. Give at least one text and one method.")
    with opened(model, device) as subject, bar(len(rows), "texts") as shown:
        explainer, parts = Explainer(subject, names or usual_methods(subject), seed, precision, target, level), []
        for start in range(0, len(rows), CHUNK):
            parts.append(explainer.explain(chunk := rows[start : start + CHUNK], start))
            shown.update(len(chunk))
    record = record_of(table := join(parts))
    for name, reason in record["skipped"].items():
        log.warning("skipped %s: %s", name, reason)
    for name, doubt in doubts([table]).items():
        log.warning("do not rely on %s for %d of %d text(s). It is %s.", name, doubt.texts, len(rows), doubt.reason)
    if record["truncated"]:
        log.warning("cut %d text(s) to the number of tokens that the model takes", record["truncated"])
    return with_record(table, record | {"seed": seed, "level": level, "device": where(subject), "versions": versions()})


def show(table: Any) -> View:
    """Heat maps of what `explain` returned, also as a DataFrame or a Parquet file. `save(path)` writes a page."""
    if isinstance(table, str | os.PathLike):
        if not Path(table).is_file():
            raise PlantedError(f"There is no file {table}. Give what planted.explain returns, or its Parquet file.")
        table = read_table(Path(table))
    return View(pa.Table.from_pandas(table) if hasattr(table, "iloc") else table)


def _check(**options: tuple[Any, Any]) -> None:
    for name, (value, valid) in options.items():
        if value not in get_args(valid):
            raise PlantedError(f"'{value}' is no {name}. {suggest(str(value), get_args(valid))}")
