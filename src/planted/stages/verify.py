"""The stages that test what a model relies on: a planted shortcut, or an audit's candidates."""

import pyarrow as pa

from planted.auditing.findings import SCHEMA, findings
from planted.config.parts import Shortcut, Verify
from planted.data.rows import read_rows
from planted.errors import PlantedError
from planted.pipeline.jobs import Job
from planted.shortcuts.verification import faults, measure, outcome
from planted.stages.models import classifier, store_table
from planted.store.files import read_table


def shortcut(job: Job) -> None:
    mixed, clean = classifier(job, "mixed"), classifier(job, "clean")
    synthetic, real = (read_rows(job.input(name) / "test.parquet") for name in ("split", "corpus"))
    marks, split, history = Verify(**job.settings["verify"]), job.facts("split"), job.facts("mixed")["training"]
    figures = measure(mixed, clean, synthetic, real, marks.sample)
    advice = faults(figures, marks, Shortcut(**split["settings"]["shortcut"] | {"share": split["share"]}), history)
    store_table(job, mixed, outcome(figures, history, advice))


def candidates(job: Job) -> None:
    for method, reason in job.facts("attributions")["skipped"].items():
        raise PlantedError(f"The method {method} cannot run here: {reason}. Name another with --method.")
    model, settings, attributions = classifier(job), job.settings, read_table(job.input("attributions"))
    rows, labels = read_rows(job.input("corpus") / "test.parquet"), job.facts("corpus")["labels"]
    found = findings(model, attributions, rows, labels, settings["accepted"], settings["trials"], job.seed)
    store_table(job, model, pa.Table.from_pylist(found, SCHEMA), labels=model.labels)
