"""What the score stages of all studies share: the tables of an experiment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from planted.metrics.classification import classification_scores
from planted.store.files import (
    FORMAT,
    read_table,
    record_of,
    remove_stamps,
    write_json,
    write_table,
    write_text,
)
from planted.store.jobs import Job, versions

Rows = list[dict[str, Any]]

TEXT, REAL, COUNT = pa.string(), pa.float64(), pa.int64()
RUN = {"dataset": TEXT, "shortcut": TEXT, "model": TEXT, "seed": COUNT}


def long_form(**keys: pa.DataType) -> dict[str, pa.DataType]:
    """The columns of a study's main table, with keys of its own."""
    return RUN | {"method": TEXT, **keys, "metric": TEXT, "value": REAL, "low": REAL, "high": REAL, "n": COUNT}


def grouped(rows: Iterable[dict[str, Any]], *keys: str) -> dict[tuple[Any, ...], Rows]:
    groups: defaultdict[tuple[Any, ...], Rows] = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return dict(groups)


def pooled_and_single(by_seed: dict[int, Any]) -> Iterator[tuple[int | None, list[Any]]]:
    """All seeds together, under the seed None, and then each on its own."""
    yield None, list(by_seed.values())
    yield from ((seed, [values]) for seed, values in by_seed.items())


def verification_row(root: Path, run: dict[str, Any]) -> dict[str, Any]:
    return {key: run[key] for key in RUN} | read_table(root / run["verification"]).to_pylist()[0]


def accuracy_rows(root: Path, runs: Rows) -> Iterator[dict[str, Any]]:
    """From the `predictions` of one model's runs."""
    predictions = {run["seed"]: read_table(root / run["predictions"]) for run in runs}
    for seed, tables in pooled_and_single(predictions):
        pairs = [(table["label"].to_numpy(), table["predicted"].to_numpy()) for table in tables]
        for metric, found in classification_scores(pairs, len(record_of(tables[0])["labels"])).items():
            yield {"seed": seed, "metric": metric, **found._asdict()}


def write_tables(job: Job, tables: dict[str, Rows], schemas: dict[str, dict[str, pa.DataType]]) -> None:
    """Ends a score stage. A table without a schema takes its columns from its first row."""
    folder = job.path.parent
    remove_stamps(folder)
    record = job.record(settings=job.settings["config"], inputs={})
    for name, rows in tables.items():
        schema = pa.schema(schemas[name]) if name in schemas else None
        write_table(folder / f"{name}.parquet", pa.Table.from_pylist(rows, schema), record)
    write_manifest(job)


def write_manifest(job: Job) -> None:
    """Ends the job whose settings are the manifest."""
    write_json(job.path.parent / "manifest.json", {"format": FORMAT, **job.settings, "versions": versions()})
    write_text(job.path, "")
