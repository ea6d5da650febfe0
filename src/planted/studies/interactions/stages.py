"""The stages of the interaction study. Each loads a job's inputs, calls a plain function, and stores the result."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from planted.annotations.rationales import to_instances
from planted.data.rows import read_rows, read_splits, require_pairs, write_splits
from planted.methods.passes import Task
from planted.models.precision import frozen
from planted.models.subjects.subject import Unsupported
from planted.models.training.defaults import usual_plantings
from planted.pipeline.jobs import Job
from planted.progress import log
from planted.stages.measure import Measurement
from planted.stages.models import classifier, store_table
from planted.stages.train import plantings, recipe, store_model, untrained
from planted.store.files import PARQUET_OPTIONS
from planted.studies.interactions import extract, relations, spanex
from planted.studies.interactions.alignment import count_lost_relations, highlighted_words
from planted.studies.interactions.method_names import parse_pair_method
from planted.studies.interactions.perturb import mask_explanations
from planted.studies.interactions.records import EXTRACTED_SCHEMA, MASKING_SCHEMA
from planted.studies.interactions.training import train_relations
from planted.studies.interactions.verification import verify_relations


def read_spanex(job: Job) -> None:
    """Stores a SpanEx file as a corpus that has only a test split, beside the table of its relations."""
    path = job.input("fetched") / "file" if job.has("fetched") else job.source("file").expanduser()
    dropped = Counter[str]()
    labels, rows, relations_table = spanex.read_spanex(path, dropped)
    sizes = {"train": 0, "validation": 0, "test": len(rows)}
    with job.write_folder(labels=labels, sizes=sizes, dropped=dict(dropped)) as folder:
        write_splits(folder, [("test", rows), ("validation", [])])
        pq.write_table(relations_table, folder / "relations.parquet", **PARQUET_OPTIONS)
    for reason, count in dropped.items():
        log.warning("left out %d relation(s): %s", count, reason)


def plant(job: Job) -> None:
    """Stores the corpus's splits with the relations planted in them."""
    labels = job.facts("corpus")["labels"]
    classes = len(labels)
    base_rows = {}
    for split, rows in read_splits(job.input("corpus")).items():
        base_rows[split] = relations.sentence_pairs(rows, classes, split)
    planting_count = usual_plantings(len(base_rows["train"]))
    new_tokens = relations.planted_tokens(classes)
    with job.write_folder(labels=labels, new_tokens=new_tokens, plantings=planting_count) as folder:
        write_splits(folder, relations.planted_splits(base_rows, classes, planting_count, job.seed))


def train(job: Job) -> None:
    """Trains a model on the planted relations, and stores it."""
    model = untrained(job)
    validation_rows = read_rows(job.input("split") / "validation.parquet")
    min_share = job.settings["verify"]["holds"]
    history = train_relations(model, plantings(job), validation_rows, min_share, recipe(job, model))
    store_model(job, model, training=history)


def verify(job: Job) -> None:
    """Stores the test rows that may be explained, with the figures for each kind of relation in the table's record."""
    model = frozen(classifier(job, "mixed"))
    test_rows = read_rows(job.input("split") / "test.parquet")
    verifications, usable_rows = verify_relations(model, test_rows, job.settings["verify"]["holds"])
    kinds = {}
    for verification in verifications:
        kinds[verification.kind] = {**verification.figures, "verified": verification.verified}
    store_table(job, model, usable_rows, kinds=kinds)


def extract_pairs(job: Job) -> None:
    """Stores one method's span pairs for each example. A method that the model cannot serve is noted as skipped."""
    measurement = Measurement(job)
    method = parse_pair_method(job.settings["pairs"])
    if measurement.rows:
        require_pairs(measurement.rows[0])
    splits = {}
    if job.has("training"):
        splits = read_splits(job.input("training"), ("validation", "test"))
    layer = job.settings.get("layer", -1)

    skipped = {}
    try:
        extractor = extract.load_extractor(method, measurement.model, splits, layer, job.seed)

        def table_rows(task: Task) -> list[dict[str, Any]]:
            return [vars(extract.extract_pairs(task, method, extractor))]

        table = measurement.table(EXTRACTED_SCHEMA, table_rows)
    except Unsupported as reason:
        table = EXTRACTED_SCHEMA.empty_table()
        skipped[method.name] = str(reason)
    measurement.store(table, skipped=skipped)


def mask_pairs(job: Job) -> None:
    """Stores what masking does to the prediction, for the methods' pairs, SpanEx's pairs and the baselines."""
    measurement = Measurement(job)
    [corpus] = job.artifacts("rows")
    marked_relations = spanex.relations_by_example(corpus)
    method_tables = [artifact.table(["example_id", "method", "spans"]) for artifact in job.artifacts("pairs")]
    extracted = pa.concat_tables(method_tables)
    has_highlights = "share" in corpus.record
    instances = to_instances(corpus, "test", len(measurement.rows)) if has_highlights else []

    def table_rows(task: Task) -> list[dict[str, Any]]:
        highlighted = highlighted_words(task.examples[0], instances[task.ids[0]]) if instances else None
        results = mask_explanations(task, extracted, marked_relations, corpus.record["labels"], highlighted)
        return [vars(result) for result in results]

    table = measurement.table(MASKING_SCHEMA, table_rows)
    examples = measurement.model.encoder.encode(measurement.rows)
    lost_relations = count_lost_relations(examples, marked_relations)
    truncated = sum(example.truncated for example in examples)
    measurement.store(table, lost_relations=lost_relations, truncated=truncated)
