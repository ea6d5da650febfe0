"""The stage that verifies a model with one planted shortcut."""

from dataclasses import asdict

from planted.comparing.verification import failed_checks, measure, outcome
from planted.config.parts import Shortcut, Verify
from planted.data.rows import read_rows
from planted.pipeline.jobs import Job
from planted.stages.models import classifier, store_table


def shortcut(job: Job) -> None:
    """Measures the model that learnt the shortcut beside the clean one, and stores the verification as one row."""
    mixed = classifier(job, "mixed")
    clean = classifier(job, "clean")
    synthetic = read_rows(job.input("split") / "test.parquet")
    real = read_rows(job.input("corpus") / "test.parquet")
    thresholds = Verify(**job.settings["verify"])
    figures = measure(mixed, clean, synthetic, real, thresholds.sample)

    split = job.facts("split")
    shortcut_settings = split["settings"]["shortcut"] | {"share": split["share"]}  # the config may leave the share out
    history = job.facts("mixed")["training"]
    advice = failed_checks(figures, thresholds, Shortcut(**shortcut_settings), history)
    store_table(job, mixed, outcome(asdict(figures), history, advice))
