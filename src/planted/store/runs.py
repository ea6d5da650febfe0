"""A run: one data set, shortcut, model and seed of an experiment, with the artifacts that belong to it.

A plan refers to each artifact by its name, as in `Run[str]`. Scoring and reports get it opened, as in `Run[Artifact]`.
A study adds artifacts of its own in a subclass.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

Ref = TypeVar("Ref")
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(kw_only=True)
class Run(Generic[Ref]):
    """What names a run. `Ref` is the type by which a subclass refers to its artifacts."""

    dataset: str
    shortcut: str | None
    model: str
    seed: int

    @property
    def keys(self) -> dict[str, Any]:
        """The columns that name this run in a table."""
        return {"dataset": self.dataset, "shortcut": self.shortcut, "model": self.model, "seed": self.seed}

    def manifest_entry(self) -> dict[str, Any]:
        """Returns the run as a manifest lists it, without the optional artifacts that it lacks."""
        entry = {}
        for run_field in fields(self):
            value = getattr(self, run_field.name)
            is_optional = run_field.default is None
            if value is not None or not is_optional:
                entry[run_field.name] = value
        return entry


@dataclass(kw_only=True)
class PlantedRun(Run[Ref]):
    """A model that was taught one rule, or the battery, and then verified and explained."""

    corpus: Ref
    checkpoint: Ref
    verification: Ref
    attributions: list[Ref] = field(default_factory=list)
    split: Ref | None = None  # this and the next two are for one rule. The battery plants as it trains.
    clean_checkpoint: Ref | None = None
    placebo_attributions: list[Ref] | None = None
    deletion: Ref | None = None  # of `compare`: curves on the user's unedited texts


@dataclass(kw_only=True)
class AuditRun(Run[Ref]):
    findings: Ref


@dataclass(kw_only=True)
class RepairRun(Run[Ref]):
    proof: Ref
    export: Ref  # the repaired model


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Groups items by a key, in the order in which they come."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
