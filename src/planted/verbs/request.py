"""What every verb is asked about: a model, and the texts to try it on."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, get_args

from planted.config.load import check, dataset_at
from planted.config.parts import Dataset
from planted.config.schema import Device
from planted.config.subjects import ModelFacts, ModelOptions
from planted.config.verbs import Verb
from planted.data.corpus import Corpus, read_corpus
from planted.data.frames import columns_for_model, rows_of, sheet_of
from planted.data.sheet import Sheet
from planted.data.sources import read_sheets
from planted.errors import PlantedError, suggest
from planted.models.predictor import content_digest
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.folders import ADAPTER_CONFIG
from planted.models.subjects.load import opened
from planted.models.subjects.subject import Subject
from planted.pipeline.cache import cache_folder
from planted.pipeline.finished import FinishedRun
from planted.pipeline.jobs import ANSWERS
from planted.progress import warn_of, warn_of_dropped
from planted.store.folders import files_at
from planted.store.user_code import names_function, names_pickle


class Workflow(Protocol):
    """Runs a verb's jobs with Snakemake."""

    def __call__(self, config: Verb) -> FinishedRun:
        """Runs all of them."""

    def until(self, config: Verb, part: str) -> Path:
        """Runs the job whose setting `part` is this one, with those that it needs, and returns its output."""


@dataclass(frozen=True)
class ModelRequest:
    """The model as the user gave it."""

    source: Any
    device: str = "auto"
    threshold: Any = None
    revision: str | None = None

    def __post_init__(self) -> None:
        check_choice("device", self.device, Device)

    @property
    def options(self) -> ModelOptions:
        threshold = self.threshold
        if isinstance(threshold, Mapping):  # a class may be a number or a boolean
            threshold = {str(label): value for label, value in threshold.items()}
        return check(ModelOptions, {"threshold": threshold, "revision": self.revision}, "the options")

    @property
    def name(self) -> str:
        """What a report calls the model."""
        if isinstance(self.source, str | os.PathLike):
            return os.fspath(self.source)
        model = self.source[0] if isinstance(self.source, tuple | list) and self.source else self.source
        loaded_from = getattr(getattr(model, "model", model), "name_or_path", None) or getattr(model, "name", None)
        return loaded_from if isinstance(loaded_from, str) else getattr(model, "__name__", type(model).__name__)

    @property
    def is_checkpoint(self) -> bool:
        """Says whether it is a folder or a hub name. Those can take long to load, and read no table by its columns."""
        is_name = isinstance(self.source, str | os.PathLike)
        return is_name and not (names_function(self.name) or names_pickle(self.name))

    def open(self, for_workflow: bool = False) -> AbstractContextManager[Subject]:
        """Loads the model. For a workflow that only checks it, so it stays on the CPU."""
        return opened(self.source, "cpu" if for_workflow else self.device, self.options)

    def facts(self, subject: Subject) -> ModelFacts:
        return ModelFacts(name=self.name, revision=subject.revision, threshold=subject.threshold)

    def settings(self, subject: Subject | None, for_workflow: bool) -> dict[str, Any]:
        """Returns the keys of a verb's config that say which model it is about."""
        settings = {"model": self.name, "device": self.device, "threshold": self.options.threshold}
        if subject is None:
            return settings
        settings |= {"threshold": subject.threshold, "revision": subject.revision}
        if for_workflow and isinstance(subject, Classifier) and not self._is_whole_in(subject):
            settings["content"] = content_digest(subject)
        return settings

    def _is_whole_in(self, subject: Classifier) -> bool:
        """Says whether one folder holds all of the model. A builder or an adapter may load weights from anywhere."""
        folder = getattr(subject, "folder", None)
        return self.is_checkpoint and not (folder and (folder / ADAPTER_CONFIG).exists())


@dataclass(frozen=True)
class DataRequest:
    """The data as the user gave it: a path, a table in memory, or a list of texts."""

    source: Any
    text: str | Sequence[str] | None = None
    label: str | None = None
    seed: int = 0
    reading: Mapping[str, Any] = field(default_factory=dict)  # further keys of a config's data set
    test: str | os.PathLike[str] | None = None  # a file that takes the place of the test split

    @property
    def is_file(self) -> bool:
        return isinstance(self.source, str | os.PathLike)

    @property
    def name(self) -> str | None:
        """The data's path, if it is a file."""
        return os.fspath(self.source) if self.is_file else None

    def files(self) -> list[Path]:
        names = [os.fspath(name) for name in (self.source, self.test) if isinstance(name, str | os.PathLike)]
        return [file for name in names for file in files_at(name).values()]

    def dataset(self, model_columns: list[str] | None = None) -> Dataset:
        """Returns the data's settings. `model_columns` are those of a model that reads a table by name."""
        if self.test and not self.is_file:
            raise PlantedError("A separate test file needs the data as a file too. Give both as paths.")
        options = {"text": self.text, "label": self.label, **self.reading, "split_seed": self.seed}
        dataset = dataset_at(os.fspath(self.source) if self.is_file else "the table", **options)
        if model_columns:
            sheet = next(read_sheets(dataset))[2] if self.is_file else sheet_of(self.source)
            if sheet is not None:
                dataset = dataset.model_copy(update={"text": columns_for_model(sheet, dataset.text, model_columns)})
        if self.test:
            return dataset.model_copy(update={"path": None, "train": dataset.path, "test": os.fspath(self.test)})
        return dataset

    def read(self, dataset: Dataset, by_place: bool = False) -> Corpus:
        given = None if self.is_file else self._sheet()
        corpus = read_corpus(dataset, need_labels=False, given=given, by_place=by_place)
        warn_of(str(dataset.path or dataset.train), corpus.warnings)
        warn_of_dropped(corpus.dropped)
        return corpus

    def sheets(self, dataset: Dataset) -> list[Sheet]:
        """Returns the data's tables as they were read, without a separate test file."""
        if not self.is_file:
            return [self._sheet()]
        return [sheet for split, _, sheet in read_sheets(dataset) if not (self.test and split == "test")]

    def _sheet(self) -> Sheet:
        sheet = sheet_of(self.source)
        if sheet is not None:
            return sheet
        texts = [row.texts for row in rows_of(self.source)]
        if len({len(each) for each in texts}) > 1:
            raise PlantedError("The data mixes single texts with pairs. Give one kind.")
        columns = [list(column) for column in zip(*texts, strict=True)] or [[]]
        return Sheet.of(["text", "text_pair"][: len(columns)], columns)


def answers_folder(results: Path | None = None) -> Path:
    """Returns where a network's answers are kept."""
    return (results.expanduser() if results else cache_folder()) / ANSWERS


def check_choice(name: str, value: Any, choices: Any) -> None:
    """Refuses a value that is not one of a Literal type's."""
    if value not in get_args(choices):
        raise PlantedError(f"'{value}' is no {name}. {suggest(str(value), get_args(choices))}")


def files_among(*given: Any) -> list[Path]:
    """Returns the files that options such as `cues` name. An audit's or a verdict's folder names its JSON file."""
    files: list[Path] = []
    for each in given:
        if isinstance(each, list | tuple | set):
            files += files_among(*each)
        elif isinstance(each, str | os.PathLike):
            path = Path(each).expanduser()
            files += [file for file in (path, path / "audit.json", path / "verdict.json") if os.path.isfile(file)]
    return files
