"""The verify stage: does one pair interact, and the other add up?"""

import pyarrow as pa

from planted.data.rows import read_rows
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of
from planted.store.files import read_record, write_table
from planted.store.jobs import Job
from planted.studies.interactions.contrasts import measure
from planted.studies.loading import load_planned
from planted.studies.placing import model_record
from planted.studies.planting.verify import train_longer


def run(job: Job) -> None:
    model, marks = load_planned(job, "mixed"), job.settings["verify"]
    synthetic, real = (
        model.encoder.encode(read_rows(job.input("split") / f"{name}.parquet")) for name in ("test", "hosts")
    )
    figures = measure(model, synthetic)
    figures["original_accuracy"] = balanced_accuracy(correct(model, real), labels_of(real))
    history = read_record(job.input("mixed"))["training"]
    epochs = len(history["epochs"])
    advice = [f"'{name}' is {figures[name]:.3f}, below {mark}." for name, mark in marks.items() if figures[name] < mark]
    if advice:
        advice.append(f"{train_longer(history)}, or use a larger model.")
    row = figures | {"chance": 1 / len(model.labels), "synthetic_examples": len(synthetic), "epochs": epochs}
    table = pa.Table.from_pylist([row | {"verified": not advice, "advice": " ".join(advice)}])
    write_table(job.path, table, model_record(job, model))
