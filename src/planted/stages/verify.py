"""The verify stage for shortcuts."""

from planted.comparing.verification import faults, measure, outcome
from planted.config.parts import Shortcut, Verify
from planted.data.rows import read_rows
from planted.pipeline.jobs import Job
from planted.stages.models import classifier, store_table


def shortcut(job: Job) -> None:
    mixed, clean = classifier(job, "mixed"), classifier(job, "clean")
    synthetic, real = (read_rows(job.input(name) / "test.parquet") for name in ("split", "corpus"))
    marks, split, history = Verify(**job.settings["verify"]), job.facts("split"), job.facts("mixed")["training"]
    figures = measure(mixed, clean, synthetic, real, marks.sample)
    advice = faults(figures, marks, Shortcut(**split["settings"]["shortcut"] | {"share": split["share"]}), history)
    store_table(job, mixed, outcome(figures, history, advice))
