"""A job: one call of a stage function, which makes one artifact."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from planted.errors import PlantedError
from planted.pipeline.paths import FileState, Kind, content, file_states, files_of
from planted.store.files import (
    Artifact,
    Record,
    check_folder,
    digest,
    file_digest,
    read_record,
    write_folder,
    write_table,
)

if TYPE_CHECKING:
    import pyarrow as pa

# These paths lie under the results folder.
STATE = ".state"
PLAN = f"{STATE}/plan.json"  # the jobs of the run that is going on, or that did not finish
OUTCOMES = f"{STATE}/outcomes"  # how far each job of that run has come
ANSWERS = f"{STATE}/answers"  # the predictions that audits have cached

REPORT_WRITER = "run"  # the verb under which a report folder's ledger lists its files
_LIBRARIES = ("planted", "torch", "transformers", "tokenizers", "captum", "datasets", "numpy", "pyarrow")


class PlannedRead(NamedTuple):
    """A file, folder or function of the user's, with the hash that its content had when the job was planned."""

    kind: Kind
    name: str
    content: str


@dataclass(frozen=True)
class Outcome:
    """How far a job has come. One field is set once the job has begun."""

    started: float | None = None  # while it runs: when it began, by `time.time`
    seconds: float | None = None  # once it has finished: how long it took
    refused: str | None = None  # once it has failed in a way that another try would not mend: why


@dataclass(frozen=True)
class Job:
    """All that a stage needs to make one artifact. The stage reads its inputs and writes its output through it."""

    rule: str
    stage: str  # module:function, which takes the job
    results: str
    output: str  # like the inputs, relative to `results`
    settings: dict[str, Any]  # whatever decides the result, beside the inputs. The output's name holds their hash.
    inputs: dict[str, str]
    code: str  # a fingerprint of the stage's source
    context: dict[str, Any] = field(default_factory=dict)  # where and on what to run: paths, device, threads
    modules: list[str] = field(default_factory=list)  # those that the stage loads by name
    reads: list[PlannedRead] = field(default_factory=list)
    seen: dict[str, Any] = field(default_factory=dict)  # further paths that the job met, with their kind and content
    package: str = ""  # the state of planted's files when the job was planned
    forced: bool = False  # the user asked for it to run again
    group: str | None = None  # of cluster jobs that share an allocation

    @property
    def path(self) -> Path:
        return Path(self.results, self.output)

    @property
    def is_stamp(self) -> bool:
        """Whether the output is only a file with the code's fingerprint, beside results whose names hold no hash."""
        return self.path.name.startswith(".stamp")

    @property
    def runs_model(self) -> bool:
        return "model" in self.context

    @property
    def outcome(self) -> Path:
        """The file in which the running job tells the monitor how far it has come."""
        return Path(self.results, OUTCOMES, digest(self.output))

    @property
    def scratch(self) -> Path:
        """The folder for unfinished work. It lies outside the output, which Snakemake deletes before another try."""
        return Path(self.results, STATE, "work", digest(self.output))

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    def input(self, name: str) -> Path:
        return Path(self.results, self.inputs[name])

    def has(self, name: str) -> bool:
        """Says whether the job has an input of this name, or such an entry in its context."""
        return name in self.inputs or name in self.context

    def source(self, name: str = "source") -> Path:
        """Returns the path of the input `name`, or else of the user's own file or folder that the context names so."""
        if name in self.inputs:
            return self.input(name)
        return Path(self.context[name])

    def optional(self, name: str) -> Path | None:
        """Returns `source(name)`, or None if the job has no such thing."""
        return self.source(name) if self.has(name) else None

    def artifacts(self, name: str) -> list[Artifact]:
        """Opens the inputs `name`, `name-0`, `name-1` and so on."""
        return [Artifact(self.input(key)) for key in self.inputs if key.partition("-")[0] == name]

    def facts(self, name: str) -> Record:
        """Returns the record of the input `name`."""
        return read_record(self.input(name))

    def record(self, **facts: Any) -> Record:
        """Returns the output's record, with these facts. Stages that run a model give their device and precision."""
        record = {
            "stage": self.rule,
            "settings": self.settings,
            "inputs": self.inputs,
            "seed": self.settings.get("seed"),
            "code": self.code,
            "versions": versions(),
            "device": "cpu",
            "precision": None,
            **facts,
        }
        if self.seen:
            record["seen"] = dict(self.seen)
        return record

    def as_copy(self, record: Record) -> Record:
        """Returns another artifact's record as this job's own, for an output that copies that artifact."""
        return record | {"stage": self.rule, "settings": self.settings, "inputs": self.inputs, "code": self.code}

    @cached_property
    def input_checksums(self) -> dict[str, Any]:
        """The checksum of each input, or those of a folder's files, in the order of the names. Damage is an error."""
        checksums = {}
        for name in sorted(self.inputs):
            path = self.input(name)
            checksums[name] = check_folder(path)["files"] if path.is_dir() else file_digest(path)
        return checksums

    def check_reads(self) -> None:
        """Raises an error unless the user's files still have the content that the output's name was made from."""
        for read in self.reads:
            try:
                unchanged = self._is_unchanged(read)
            except OSError:
                unchanged = False
            if not unchanged:
                raise PlantedError(f"{read.name} has changed since this run began. Run again.")

    def _is_unchanged(self, read: PlannedRead) -> bool:
        """Compares the content with the plan on the first call, and after that only the files' sizes and dates."""
        first_states = self._first_states.get(read.name)
        if first_states is None:
            states = file_states(files_of(read.kind, read.name))
            if content(read.kind, read.name) != read.content:
                return False
            self._first_states[read.name] = states
            return True
        if read.kind == "function":  # its files are sought only once, since it may change where Python finds modules
            return file_states(first_states) == first_states
        return file_states(files_of(read.kind, read.name)) == first_states

    @cached_property
    def _first_states(self) -> dict[str, dict[Path, FileState]]:
        """The files behind each read, as they were when their content was checked."""
        return {}

    def write_table(self, table: "pa.Table", **facts: Any) -> None:
        """Stores a table as the job's output, with these facts in its record."""
        self.check_reads()
        write_table(self.path, table, self.record(**facts))

    @contextmanager
    def write_folder(self, **facts: Any) -> Iterator[Path]:
        """Yields an empty folder to fill, which becomes the job's output, with these facts in its record."""
        with write_folder(self.path, self.record(**facts)) as folder:
            yield folder
            self.check_reads()


def read_plan(path: Path) -> dict[str, Job]:
    """Returns the jobs of a stored plan, by the paths of their outputs."""
    jobs = {}
    for output_path, fields in json.loads(path.read_bytes()).items():
        fields["reads"] = [PlannedRead(*read) for read in fields["reads"]]
        jobs[output_path] = Job(**fields)
    return jobs


def provenance(code: str, libraries: dict[str, str]) -> dict[str, str]:
    """Returns what makes a result outdated when it changes: the code, and the versions of torch and transformers.

    A CPU and a CUDA build of one version count as the same.
    """
    parts = {"code": code}
    for library in "torch", "transformers":
        if library in libraries:
            parts[library] = libraries[library].partition("+")[0]
    return parts


def log_path(results: Path, output: str) -> Path:
    """Returns the log file of the job that makes `output`."""
    return results / "logs" / f"{output.removesuffix('.parquet')}.log"


@cache
def versions() -> dict[str, str]:
    """Returns the versions of Python and of the installed libraries that bear on results."""
    installed = {"python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            installed[library] = version(library)
        except PackageNotFoundError:  # a conda environment runs planted from its source
            continue
    return installed
