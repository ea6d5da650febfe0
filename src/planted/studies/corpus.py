"""The corpus stage: read, clean and split."""

from collections import Counter
from pathlib import Path

from planted.config.parts import Dataset
from planted.data.corpus import Corpus, read_corpus
from planted.data.rows import Row, write_rows
from planted.data.split import complete_splits
from planted.errors import PlantedError
from planted.progress import log
from planted.store.files import file_digest, read_record, write_folder
from planted.store.jobs import Job


def run(job: Job) -> None:
    dataset, corpus = read_planned(job, need_labels=True)
    summary = corpus.summary()
    splits = complete_splits(corpus, dataset)
    sizes = {name: len(splits[name]) for name in ("train", "validation", "test")}
    revision = read_record(job.input("fetched"))["revision"] if dataset.hub else None
    record = job.record(seed=dataset.split_seed, labels=corpus.labels, sizes=sizes, summary=summary, revision=revision)
    with write_folder(job.path, record) as folder:
        for name, rows in splits.items():
            write_rows(folder / f"{name}.parquet", rows)
    log.info("%s rows", ", ".join(f"{size:,} {name}" for name, size in sizes.items()))


def require_training_rows(corpus: Path) -> None:
    if not read_record(corpus)["sizes"]["train"]:
        raise PlantedError(
            "The data set has no train split. Name another as its 'train_split', or give the model as 'fine_tuned'."
        )


def require_pairs(row: Row) -> None:
    if len(row.texts) != 2:
        raise PlantedError("'perturbation' needs sentence pairs. Name two columns as the data set's 'text'.")


def read_planned(job: Job, need_labels: bool) -> tuple[Dataset, Corpus]:
    dataset = Dataset(**job.context["dataset"])
    corpus = read_corpus(dataset, job.input("fetched") if dataset.hub else None, need_labels)
    finish_reading(job, dataset, corpus.dropped)
    return dataset, corpus


def finish_reading(job: Job, dataset: Dataset, dropped: Counter[str]) -> None:
    """The files must still have the content that the job's name was made from."""
    for split, path in dataset.files.items():
        if file_digest(Path(path).expanduser()) != job.settings["files"][split]:
            raise PlantedError(f"{path} has changed since this run began. Run again.")
    for reason, count in (+dropped).items():
        log.warning("left out %d row(s): %s", count, reason)
