"""The stages of the interaction study."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from planted.data.rows import read_rows, read_splits, require_pairs, write_splits
from planted.models.precision import frozen
from planted.models.subjects.subject import Unsupported
from planted.models.training.defaults import usual_plantings
from planted.pipeline.jobs import Job
from planted.progress import log
from planted.stages.measure import Measurement
from planted.stages.models import classifier, store_table
from planted.stages.train import plantings, recipe, store_model, untrained
from planted.store.files import PARQUET_OPTIONS, record_of
from planted.studies.interactions import contrasts, extract, perturb, relations, rule, spanex
from planted.studies.interactions.method_names import parse_pair_method


def read_spanex(job: Job) -> None:
    dropped = Counter[str]()
    path = job.input("fetched") / "file" if job.has("fetched") else job.source("file").expanduser()
    labels, rows, marked = spanex.read_spanex(path, dropped)
    sizes = {"train": 0, "validation": 0, "test": len(rows)}
    with job.write_folder(labels=labels, sizes=sizes, dropped=dict(dropped)) as folder:
        write_splits(folder, [("test", rows), ("validation", [])])
        pq.write_table(marked, folder / "relations.parquet", **PARQUET_OPTIONS)
    for reason, count in dropped.items():
        log.warning("left out %d relation(s): %s", count, reason)


def plant(job: Job) -> None:
    labels = job.facts("corpus")["labels"]
    hosts = {name: rule.hosts_of(rows, len(labels), name) for name, rows in read_splits(job.input("corpus")).items()}
    count, chosen = usual_plantings(len(hosts["train"])), relations if job.settings["rule"] == "spans" else rule
    with job.write_folder(labels=labels, new_tokens=chosen.tokens(len(labels)), plantings=count) as folder:
        write_splits(folder, chosen.planted_splits(hosts, len(labels), count, job.seed))


def train(job: Job) -> None:
    model, validation = untrained(job), read_rows(job.input("split") / "validation.parquet")
    marks = contrasts.Marks(**job.settings["verify"])
    if _has_spans(job):
        history = contrasts.train_relations(model, plantings(job), validation, marks.holds, recipe(job, model))
    else:
        history = contrasts.train(model, plantings(job), validation, marks, recipe(job, model))
    store_model(job, model, training=history)


def verify(job: Job) -> None:
    model, marks = classifier(job, "mixed"), contrasts.Marks(**job.settings["verify"])
    if _has_spans(job):
        found = relations.verified(frozen(model), read_rows(job.input("split") / "test.parquet"), marks.holds)
        return store_table(job, model, found, **record_of(found))
    synthetic, real = (read_rows(job.input("split") / f"{name}.parquet") for name in ("test", "hosts"))
    return store_table(job, model, contrasts.verify(model, synthetic, real, marks, job.facts("mixed")["training"]))


def extract_pairs(job: Job) -> None:
    measurement, method = Measurement(job), parse_pair_method(job.settings["pairs"])
    for row in measurement.rows[:1]:
        require_pairs(row)
    training = read_splits(job.input("training"), ("validation", "test")) if job.has("training") else {}
    try:
        function = extract.prepared(method, measurement.model, training, job.settings.get("layer", -1), job.seed)
        table, skipped = measurement.table(extract.SCHEMA, lambda task: [extract.pairs_row(task, method, function)]), {}
    except Unsupported as reason:
        table, skipped = extract.SCHEMA.empty_table(), {method.name: str(reason)}
    measurement.store(table, skipped=skipped)


def mask_pairs(job: Job) -> None:
    measurement, [corpus] = Measurement(job), job.artifacts("rows")
    extracted = pa.concat_tables([each.table(["example_id", "method", "spans"]) for each in job.artifacts("pairs")])
    labels, marked = corpus.record["labels"], spanex.relations_of(corpus)
    table = measurement.table(perturb.SCHEMA, lambda task: perturb.masked(task, extracted, marked, labels))
    measurement.store(table, **perturb.losses(measurement.model.encoder.encode(measurement.rows), marked))


def _has_spans(job: Job) -> bool:
    return job.facts("split")["settings"]["rule"] == "spans"
