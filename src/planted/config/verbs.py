"""The configs of the commands that run on a finished model."""

from pathlib import PurePath
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from planted.config.auditing import Auditing, Repairing
from planted.config.battery import BATTERY_METHODS, BatteryOptions, Planting
from planted.config.methods import parse_method
from planted.config.parts import Dataset
from planted.config.schema import Config, Seed, WorkflowConfig
from planted.config.section import OneOrMore, as_name
from planted.config.subjects import ModelFacts, Threshold


class Verb(WorkflowConfig):
    """What `planted audit`, `repair` or `compare` hands to the workflow. It is no part of the config file's format."""

    study: Literal["audit", "repair", "compare"]
    model: str
    threshold: Threshold | None = None
    revision: str | None = None  # the commit of a model from the hub
    content: str | None = None  # a hash of the loaded weights, where the model's own files do not settle them
    dataset: Dataset
    rerun_outdated: bool = Field(True, exclude=True)

    @property
    def model_name(self) -> str:
        """A short name for the model, which can name a folder."""
        return as_name(PurePath(self.model).name)

    @property
    def runs_one_job_at_a_time(self) -> bool:
        return False

    @property
    def model_facts(self) -> ModelFacts:
        return ModelFacts(name=self.model, revision=self.revision, threshold=self.threshold)


class Audit(Verb):
    """The config of `planted audit`."""

    planner: ClassVar[str] = "planted.pipeline.audit:audit"

    study: Literal["audit"]
    options: Auditing


class Repair(Verb):
    """The config of `planted repair`."""

    planner: ClassVar[str] = "planted.pipeline.audit:repair"

    study: Literal["repair"]
    options: Repairing

    @property
    def runs_one_job_at_a_time(self) -> bool:
        return self.options.strategies == ["embeddings"]


class Compare(Verb):
    """The config of `planted compare`."""

    planner: ClassVar[str] = "planted.studies.shortcuts.plan:add_jobs"

    study: Literal["compare"]
    battery: BatteryOptions
    seeds: list[Seed] = Field(min_length=1)
    methods: Annotated[list[str], OneOrMore] = Field(list(BATTERY_METHODS), min_length=1)
    examples: int = Field(ge=8)
    plant: Planting = "weights"
    epochs: int = Field(ge=1)
    max_drift: float = Field(gt=0, lt=1)
    level: Literal["token", "word"] = "token"
    margin: float = 0.05
    real_texts: int = 0  # for each seed, on which deletion is tried
    real_text_methods: list[str] = Field([])
    cut_share: float | None = None  # of the user's texts, which are longer than the battery's `words`
    uncut_budget: int | None = None  # that would cut none of them

    @property
    def patches(self) -> bool:
        """Whether the rules are planted in the user's frozen network, and not in copies of it."""
        return self.plant != "weights"

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: list[str]) -> list[str]:
        """Refuses an unknown method, and sorts the others without repeats."""
        return sorted({parse_method(name).name for name in names})


AnyConfig = Config | Audit | Repair | Compare
