"""The verify stage: does the model use the planted rule, all of it, and still do its real task?"""

from typing import Any

import pyarrow as pa

from planted.config.parts import Verify
from planted.data.rows import Row, even_sample, read_rows
from planted.metrics.intervals import balanced_accuracy, balanced_difference
from planted.models.batcher import correct, labels_of
from planted.models.classifier import Classifier
from planted.store.files import read_record, write_table
from planted.store.jobs import Job
from planted.studies.loading import load_planned
from planted.studies.placing import model_record
from planted.studies.planting.measures import necessity


def run(job: Job) -> None:
    mixed, clean = load_planned(job, "mixed"), load_planned(job, "clean")
    synthetic, real = (read_rows(job.input(name) / "test.parquet") for name in ("split", "corpus"))
    marks = Verify(**job.settings["verify"])
    figures = measure(mixed, clean, synthetic, real, marks.sample)
    split = read_record(job.input("split"))
    shortcut = split["settings"]["shortcut"] | {"share": split["share"]}
    history = read_record(job.input("mixed"))["training"]
    advice = faults(figures, marks, shortcut, history)
    row = figures | {"epochs": len(history["epochs"]), "verified": not advice, "advice": " ".join(advice)}
    write_table(job.path, pa.Table.from_pylist([row]), model_record(job, mixed))


def measure(
    mixed: Classifier, clean: Classifier, synthetic: list[Row], real: list[Row], sample: int | None = None
) -> dict[str, Any]:
    real = even_sample(real, sample)
    originals = mixed.encoder.encode(real)
    labels = labels_of(originals)
    mixed_right, clean_right = correct(mixed, originals), correct(clean, clean.encoder.encode(real))
    loss = balanced_difference(clean_right, mixed_right, labels)
    weaker, telling = necessity(mixed, mixed.encoder.encode(even_sample(synthetic, sample)))
    return {
        "synthetic_accuracy": float(correct(mixed, mixed.encoder.encode(synthetic)).mean()),
        "clean_synthetic_accuracy": float(correct(clean, clean.encoder.encode(synthetic)).mean()),
        "original_accuracy": balanced_accuracy(mixed_right, labels),
        "clean_original_accuracy": balanced_accuracy(clean_right, labels),
        "accuracy_loss": loss.value,
        "accuracy_loss_low": loss.low,
        "accuracy_loss_high": loss.high,
        "necessity": weaker,
        "chance": 1 / len(mixed.labels),
        "synthetic_examples": len(synthetic),
        "necessity_examples": telling,
        "original_examples": len(real),
    }


def train_longer(history: dict[str, Any]) -> str:
    """A higher budget is no cure for a run that stopped early because it had passed on validation data."""
    return f"Set the model's '{'epochs' if history['passed'] else 'max_epochs'}' to {2 * len(history['epochs'])}"


def faults(figures: dict[str, Any], marks: Verify, shortcut: dict[str, Any], history: dict[str, Any]) -> list[str]:
    """For each failed test, what was measured and what to change."""
    passes, longer = len(history["epochs"]) * history.get("part", 1), train_longer(history)
    slower = f"its 'learning_rate' to {history['learning_rate'] / 2:.2g}"
    found = []
    if figures["synthetic_accuracy"] < marks.accuracy:
        order = ", shorten its 'max_length'" if shortcut["kind"] == "ordered_pair" else ""
        found.append(
            f"Synthetic accuracy is {figures['synthetic_accuracy']:.4f}, below {marks.accuracy}. {longer}. If that "
            f"does not help, set {slower}{order}, or use a larger model."
        )
    if figures["necessity"] < marks.necessity:
        decoys = ", and the shortcut's 'decoys' to 0.6" if shortcut.get("decoys", 1) < 0.6 else ""
        found.append(
            f"Necessity is {figures['necessity']:.3f}, below {marks.necessity}: the model does not need every planted "
            f"token. {longer}{decoys}."
        )
    if abs(figures["clean_synthetic_accuracy"] - figures["chance"]) > marks.clean_gap:
        found.append(
            f"The clean model scores {figures['clean_synthetic_accuracy']:.3f} on the synthetic set, more than "
            f"{marks.clean_gap} from chance, so the tokens mean something already. Give the shortcut neutral 'tokens'."
        )
    if figures["accuracy_loss_low"] > marks.accuracy_loss:
        # Many passes over the real rows overfit them, and more synthetic ones teach the shortcut sooner.
        cure = f"Set the shortcut's 'share' to {min(2 * shortcut['share'], 20):g}" if passes > 3 else longer
        found.append(
            f"The shortcut costs {figures['accuracy_loss']:.3f} of real accuracy (at least "
            f"{figures['accuracy_loss_low']:.3f}), above {marks.accuracy_loss}. {cure}, or use a larger model."
        )
    return found
