"""The corpus stages, which read, clean and split a data set."""

from collections import Counter
from collections.abc import Mapping, Sized

from planted.annotations.annotated import read_annotated
from planted.annotations.rationales import write_instances
from planted.auditing.sample import counted_rows
from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.data.rows import write_splits
from planted.data.split import complete_splits, train_validation_test
from planted.pipeline.jobs import Job
from planted.progress import log, warn_of, warn_of_dropped
from planted.store.files import Record

_SPLIT_ORDER = ("train", "validation", "test")


def plain(job: Job) -> None:
    """Stores a labelled data set as train, validation and test splits."""
    dataset = Dataset(**job.context["dataset"])
    corpus = read_corpus(dataset, job.optional("fetched"))
    warn_of(dataset.name, corpus.warnings)
    summary = corpus.summary()
    splits = complete_splits(corpus, dataset)
    facts = _report_splits(job, dataset, corpus.dropped, splits)
    with job.write_folder(labels=corpus.labels, summary=summary, **facts) as folder:
        write_splits(folder, splits.items())


def annotated(job: Job) -> None:
    """Stores a data set that has human rationales: each split's rows, and beside them their words and rationales."""
    dataset = Dataset(**job.context["dataset"])
    corpus = read_annotated(dataset, job.optional("fetched"))
    facts = _report_splits(job, dataset, corpus.dropped, corpus.splits)
    with job.write_folder(**facts, **corpus.summary()) as folder:
        rows_by_split = ((name, corpus.rows(name)) for name in corpus.splits)
        write_splits(folder, rows_by_split)
        for name, instances in corpus.splits.items():
            write_instances(folder / f"{name}.rationales.parquet", instances)


def for_audit(job: Job) -> None:
    """Stores the rows that an audit counts, with their places in the user's file."""
    dataset = Dataset(**job.context["dataset"])
    corpus = read_corpus(dataset, need_labels=False, by_place=True)
    warn_of(dataset.name, corpus.warnings)
    warn_of_dropped(corpus.dropped)
    rows = counted_rows(corpus.by_place, dataset.split_seed)
    with job.write_folder(labels=corpus.labels, summary=corpus.summary(), places=list(rows)) as folder:
        write_splits(folder, [("rows", rows.values())])


def for_repair(job: Job) -> None:
    """Stores the data of a repair or a comparison, whose rows need no labels, as train, validation and test splits."""
    dataset = Dataset(**job.context["dataset"])
    corpus = read_corpus(dataset, need_labels=False)
    warn_of(dataset.name, corpus.warnings)
    splits = train_validation_test(corpus, dataset)
    facts = _report_splits(job, dataset, corpus.dropped, splits)
    with job.write_folder(labels=corpus.labels, summary=corpus.summary(), **facts) as folder:
        write_splits(folder, splits.items())


def _report_splits(job: Job, dataset: Dataset, dropped: Counter[str], splits: Mapping[str, Sized]) -> Record:
    """Logs the dropped rows and the splits' sizes, and returns the facts that every corpus has in its record."""
    warn_of_dropped(dropped)
    sizes = {name: len(splits[name]) for name in _SPLIT_ORDER if name in splits}
    log.info("%s rows", ", ".join(f"{size:,} {name}" for name, size in sizes.items()))
    revision = job.facts("fetched")["revision"] if dataset.hub else None
    return {"seed": dataset.split_seed, "sizes": sizes, "revision": revision}
