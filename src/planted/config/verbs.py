"""The configs of the commands that run on a finished model."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from planted.config.auditing import Auditing, Repairing
from planted.config.battery import BATTERY_METHODS, BatteryOptions
from planted.config.methods import parse_method
from planted.config.parts import Dataset
from planted.config.schema import Config, Run
from planted.config.section import OneOrMore


class Verb(Run):
    """What `planted audit`, `repair` or `compare` hands to the workflow. It is no part of the config file's format."""

    model: str
    dataset: Dataset
    out: str
    rerun_outdated: bool = Field(True, exclude=True)


class Audit(Verb):
    study: Literal["audit"]
    options: Auditing
    method: str
    asked: bool  # the user named the method
    examples: int = Field(ge=10)


class Repair(Verb):
    study: Literal["repair"]
    options: Repairing


class Compare(Verb):
    study: Literal["compare"]
    battery: BatteryOptions
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field(min_length=1)
    methods: Annotated[list[str], OneOrMore] = Field(list(BATTERY_METHODS), min_length=1)
    examples: int = Field(ge=20)
    epochs: int = Field(ge=1)
    max_drift: float = Field(gt=0, lt=1)
    level: Literal["token", "word"] = "token"
    margin: float = 0.05

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: list[str]) -> list[str]:
        return sorted({parse_method(name).name for name in names})


AnyConfig = Config | Audit | Repair | Compare
