"""A job: one call of a stage function, which makes one artifact."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planted.errors import PlantedError
from planted.pipeline.paths import Kind, content, files_of, state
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

_LIBRARIES = ("planted", "torch", "transformers", "tokenizers", "captum", "datasets", "numpy", "pyarrow")
STATE = ".state"
PLAN = f"{STATE}/plan.json"  # the jobs of the run that is going on, or that did not finish
ANSWERS = f"{STATE}/answers"  # that networks gave to audits
REPORT_WRITER = "run"  # the verb under which a report folder's ledger lists its files
OUTCOMES = f"{STATE}/outcomes"  # a note from each job of that run


@dataclass(frozen=True)
class Job:
    rule: str
    stage: str  # module:function, which takes the job
    results: str
    output: str  # like the inputs, relative to `results`
    settings: dict[str, Any]  # whatever decides the result, beside the inputs. The output's name holds their hash.
    inputs: dict[str, str]
    code: str  # a fingerprint of the stage's source
    context: dict[str, Any] = field(default_factory=dict)  # where and on what to run: paths, device, threads
    modules: list[str] = field(default_factory=list)  # those that the stage loads by name
    reads: list[tuple[Kind, str, str]] = field(default_factory=list)  # the user's files, with the planned content
    seen: dict[str, Any] = field(default_factory=dict)  # further files of theirs, as the job met them
    package: str = ""  # the state of planted's files when the job was planned
    forced: bool = False
    group: str | None = None  # of cluster jobs that share an allocation

    @property
    def path(self) -> Path:
        return Path(self.results, self.output)

    @property
    def is_stamp(self) -> bool:
        """Its output is a file that holds the code's fingerprint, beside files that keep their names."""
        return self.path.name.startswith(".stamp")

    @property
    def runs_model(self) -> bool:
        return "model" in self.context

    @property
    def outcome(self) -> Path:
        return Path(self.results, OUTCOMES, digest(self.output))

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    def input(self, name: str) -> Path:
        return Path(self.results, self.inputs[name])

    def has(self, name: str) -> bool:
        return name in self.inputs or name in self.context

    def source(self, name: str = "source") -> Path:
        """An input, or the user's own file or folder of that name in the context."""
        return self.input(name) if name in self.inputs else Path(self.context[name])

    def optional(self, name: str) -> Path | None:
        return self.source(name) if self.has(name) else None

    def artifacts(self, name: str) -> list[Artifact]:
        """The inputs `name`, `name-0`, ..."""
        return [Artifact(self.input(key)) for key in self.inputs if key.partition("-")[0] == name]

    def facts(self, name: str) -> Record:
        return read_record(self.input(name))

    @property
    def scratch(self) -> Path:
        """For unfinished work. It lies outside the output, which Snakemake deletes before it runs a job again."""
        return Path(self.results, STATE, "work", digest(self.output))

    def record(self, **facts: Any) -> Record:
        """How the artifact was made. Stages that run a model give their own device and precision."""
        return {
            "stage": self.rule,
            "settings": self.settings,
            "inputs": self.inputs,
            "seed": self.settings.get("seed"),
            "code": self.code,
            "versions": versions(),
            "device": "cpu",
            "precision": None,
            **facts,
        } | ({"seen": dict(self.seen)} if self.seen else {})

    def as_copy(self, record: Record) -> Record:
        return record | {"stage": self.rule, "settings": self.settings, "inputs": self.inputs, "code": self.code}

    @cached_property
    def contents(self) -> list[Any]:
        """Of the inputs, which are checked for damage on the way."""
        paths = [self.input(name) for name in sorted(self.inputs)]
        return [check_folder(path)["files"] if path.is_dir() else file_digest(path) for path in paths]

    def check_reads(self) -> None:
        """The user's files must have the content that the output's name was made from, and keep it until the end."""
        for kind, name, planned in self.reads:
            with suppress(OSError):
                # A function's files are sought only once, since it may change where Python looks for modules.
                files = self._states[name][0] if kind == "function" and name in self._states else files_of(kind, name)
                now = files, state(files)
                if name not in self._states and content(kind, name) == planned:
                    self._states[name] = now
                if self._states.get(name) == now:
                    continue
            raise PlantedError(f"{name} has changed since this run began. Run again.")

    @cached_property
    def _states(self) -> dict[str, Any]:
        return {}

    def write_table(self, table: "pa.Table", **facts: Any) -> None:
        self.check_reads()
        write_table(self.path, table, self.record(**facts))

    @contextmanager
    def write_folder(self, **facts: Any) -> Iterator[Path]:
        with write_folder(self.path, self.record(**facts)) as folder:
            yield folder
            self.check_reads()


def read_plan(path: Path) -> dict[str, Job]:
    """By their outputs' paths."""
    return {name: Job(**fields) for name, fields in json.loads(path.read_bytes()).items()}


def makers(code: str, libraries: dict[str, str]) -> dict[str, str]:
    """What makes a result outdated when it changes. A CPU and a CUDA build of one version count as the same."""
    named = [name for name in ("torch", "transformers") if name in libraries]
    return {"code": code} | {name: libraries[name].partition("+")[0] for name in named}


def log_path(results: Path, output: str) -> Path:
    return results / "logs" / f"{output.removesuffix('.parquet')}.log"


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:  # a conda environment runs planted from its source
            continue
    return found
