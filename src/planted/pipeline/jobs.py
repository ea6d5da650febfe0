"""A job: one call of a stage function, which makes one artifact."""

import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planted.store.files import Artifact, Record, digest, read_record, write_folder, write_table

if TYPE_CHECKING:
    import pyarrow as pa

_LIBRARIES = ("planted", "torch", "transformers", "tokenizers", "captum", "datasets", "numpy", "pyarrow")
STATE = ".state"
PLAN = f"{STATE}/plan.json"  # the jobs of the run that is going on, or that did not finish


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

    @property
    def path(self) -> Path:
        return Path(self.results, self.output)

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
        }

    def as_copy(self, record: Record) -> Record:
        return record | {"settings": self.settings, "inputs": self.inputs}

    def write_table(self, table: "pa.Table", **facts: Any) -> None:
        write_table(self.path, table, self.record(**facts))

    def write_folder(self, **facts: Any) -> AbstractContextManager[Path]:
        return write_folder(self.path, self.record(**facts))


def log_path(results: Path, output: str) -> Path:
    return results / "logs" / f"{output.removesuffix('.parquet')}.log"


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:  # a conda environment runs planted from its source
            continue
    return found
