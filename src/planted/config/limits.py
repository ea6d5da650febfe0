"""Limits: the parts of an experiment's grid that get fewer examples, or none."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import Field

from planted.config.section import OneOrMore, Section

Names = Annotated[list[str], OneOrMore, Field(min_length=1)]


class Limit(Section):
    """Fewer examples for whatever matches all the keys given. Where several limits match, the lowest holds."""

    examples: int = Field(ge=0, description="0 leaves the methods out. A run that has no method left is not trained.")
    datasets: Names | None = Field(None, description="By name.")
    shortcuts: Names | None = Field(None, description="By name.")
    models: Names | None = Field(None, description="By name.")
    seeds: Annotated[list[int], OneOrMore, Field(min_length=1)] | None = Field(None, description="By number.")
    methods: Names | None = Field(None, description="By name, in which `*` stands for anything.")
    placebo: bool | None = Field(None, description="True matches the placebo's test set alone, and false the rest.")

    def matches(self, case: Mapping[str, Any]) -> bool:
        """`case` has a dataset, shortcut, model, seed and method, and says whether the placebo is probed."""
        named = {"dataset": self.datasets, "shortcut": self.shortcuts, "model": self.models, "seed": self.seeds}
        return (
            all(names is None or case[key] in names for key, names in named.items())
            and any(fnmatchcase(case["method"], pattern) for pattern in self.methods or ["*"])
            and self.placebo in (None, case["placebo"])
        )
