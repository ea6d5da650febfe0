"""The corpus stages: read, clean and split."""

from collections import Counter
from collections.abc import Callable, Mapping, Sized
from functools import partial

from planted.annotations.annotated import read_annotated
from planted.annotations.rationales import write_instances
from planted.config.parts import Dataset
from planted.data.corpus import Corpus, read_corpus
from planted.data.rows import Row, write_splits
from planted.data.split import complete_splits, search_and_test, train_validation_test
from planted.pipeline.jobs import Job
from planted.progress import log, warn_of, warn_of_dropped
from planted.store.files import Record


def plain(job: Job) -> None:
    dataset = Dataset(**job.context["dataset"])
    corpus = read_corpus(dataset, job.optional("fetched"))
    warn_of(dataset.name, corpus.warnings)
    summary, splits = corpus.summary(), complete_splits(corpus, dataset)
    facts = _finish_reading(job, dataset, corpus.dropped, splits)
    with job.write_folder(labels=corpus.labels, summary=summary, **facts) as folder:
        write_splits(folder, splits.items())


def annotated(job: Job) -> None:
    """Beside each split's rows it stores their words and human rationales."""
    dataset = Dataset(**job.context["dataset"])
    corpus = read_annotated(dataset, job.optional("fetched"))
    facts = _finish_reading(job, dataset, corpus.dropped, corpus.splits)
    with job.write_folder(**facts, **corpus.summary()) as folder:
        write_splits(folder, ((name, corpus.rows(name)) for name in corpus.splits))
        for name, instances in corpus.splits.items():
            write_instances(folder / f"{name}.rationales.parquet", instances)


def for_audit(job: Job) -> None:
    _unlabelled(job, partial(search_and_test, most=job.settings["examples"]))


def for_repair(job: Job) -> None:
    _unlabelled(job, train_validation_test)


def _unlabelled(job: Job, split: Callable[[Corpus, Dataset], dict[str, list[Row]]]) -> None:
    """Its rows need no labels."""
    dataset = Dataset(**job.context["dataset"])
    corpus = read_corpus(dataset, need_labels=False)
    warn_of(dataset.name, corpus.warnings)
    facts = _finish_reading(job, dataset, corpus.dropped, splits := split(corpus, dataset))
    with job.write_folder(labels=corpus.labels, summary=corpus.summary(), **facts) as folder:
        write_splits(folder, splits.items())


def _finish_reading(job: Job, dataset: Dataset, dropped: Counter[str], splits: Mapping[str, Sized]) -> Record:
    warn_of_dropped(dropped)
    sizes = {name: len(splits[name]) for name in ("search", "train", "validation", "test") if name in splits}
    log.info("%s rows", ", ".join(f"{size:,} {name}" for name, size in sizes.items()))
    revision = job.facts("fetched")["revision"] if dataset.hub else None
    return {"seed": dataset.split_seed, "sizes": sizes, "revision": revision}
