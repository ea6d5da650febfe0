"""The train stage on mixed data. It never opens a test file."""

from planted.data.rows import even_sample, read_rows
from planted.models.batcher import correct
from planted.models.classifier import Classifier
from planted.models.trainer import Check
from planted.store.files import read_record
from planted.store.jobs import Job
from planted.studies.loading import load_planned
from planted.studies.planting.measures import necessity
from planted.studies.training import finish, plantings, real_accuracy, start, with_margin


def mixed(job: Job) -> None:
    split = read_record(job.input("split"))
    model = start(job, split["new_tokens"])
    model.encoder.require_known(split["tokens"])
    sample = job.settings["verify"].get("sample")
    accuracy = real_accuracy(job, model, sample)
    synthetic = model.encoder.encode(even_sample(read_rows(job.input("split") / "validation.parquet"), sample))
    # Stricter than the pass marks, so that sampling error on the test set seldom undoes a pass.
    least_accuracy = with_margin(job.settings["verify"]["accuracy"], 0.6)
    least_necessity = with_margin(job.settings["verify"]["necessity"], 0.25)
    least_real = _least_real_accuracy(job, sample)

    def judge(candidate: Classifier) -> Check:
        figures = {
            "real": accuracy(candidate),
            "synthetic": float(correct(candidate, synthetic).mean()),
            "necessity": necessity(candidate, synthetic)[0],
        }
        shortfall = 5 * max(least_accuracy - figures["synthetic"], 0) + max(least_necessity - figures["necessity"], 0)
        shortfall += max(least_real - figures["real"], 0)
        passed = shortfall < 1e-9
        return Check(passed, figures["real"] if passed else -shortfall, figures)

    finish(job, model, plantings(job), judge)


def _least_real_accuracy(job: Job, sample: int | None) -> float:
    """Training on mends real accuracy only while it brings fresh rows. On whole epochs it would lower it."""
    rows = read_record(job.input("corpus"))["sizes"]["train"]
    if job.settings["model"].get("epoch_rows", rows) >= rows:
        return 0.0
    clean = load_planned(job, "clean")
    return real_accuracy(job, clean, sample)(clean) - float(job.settings["verify"]["accuracy_loss"])
