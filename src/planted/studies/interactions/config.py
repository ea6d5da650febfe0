"""The options of `study: interactions`."""

from typing import Literal

from pydantic import Field, field_validator

from planted.config.section import Section


class Interactions(Section):
    """The options of `study: interactions`."""

    planted: bool = Field(True, description="Plant an interacting pair, and score the methods against it.")
    rule: Literal["pair", "spans"] | None = Field(
        None, description="What is planted: three relations between `spans` or, if left out, one `pair` of words."
    )
    perturbation: bool = Field(
        False, description="Also score them by masking, on the real test pairs. A data set with `spanex` always is."
    )
    layer: int = Field(
        -1, description="Whose attention `louvain` reads: from 1 for the first, or from -1 for the last."
    )
    holds: float = Field(
        0.9, ge=0, le=1, description="The least share of examples on which the planted rule must be seen to hold."
    )

    @field_validator("layer")
    @classmethod
    def _not_zero(cls, layer: int) -> int:
        if not layer:
            raise ValueError("layers count from 1, or back from -1. Change it.")
        return layer
