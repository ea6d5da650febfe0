"""Each study's own options."""

from typing import Literal

from pydantic import Field, field_validator

from planted.config.section import Section


class Rationales(Section):
    """The options of `study: rationales`."""

    truth: Literal["human", "planted"] = Field(
        "human", description="`planted` tests the faithfulness metrics on the `shortcuts`, and needs no rationales."
    )
    share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Of the words, in a hard rationale. Left out, the training split's mean human share.",
    )
    perturbation: Literal["delete", "mask"] = Field(
        "delete", description="How words are removed. ERASER deletes them. `truth: planted` tries both."
    )


class Interactions(Section):
    """The options of `study: interactions`."""

    planted: bool = Field(True, description="Plant an interacting pair, and score the methods against it.")
    perturbation: bool = Field(
        False, description="Also score them by masking, on the real test pairs. A data set with `spanex` always is."
    )
    layer: int = Field(
        -1, description="Whose attention `louvain` reads: from 1 for the first, or from -1 for the last."
    )
    holds: float = Field(
        0.9, ge=0, le=1, description="The least share of examples on which one planted pair interacts and one adds up."
    )

    @field_validator("layer")
    @classmethod
    def _not_zero(cls, layer: int) -> int:
        if not layer:
            raise ValueError("layers count from 1, or back from -1. Change it.")
        return layer
