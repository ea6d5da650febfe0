"""Each study's own options."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from planted.config.section import OneOrMore, Section, refuse_repeats

IMAGE_METHODS = ("saliency", "input-x-gradient", "ig", "grad-cam", "occlusion")
GUIDED_METHODS = ("grad-l2-logit", "gxi-logit", "ig-mask-20-logit", "occlusion-erase-prob")

Term = Literal[
    "sufficiency", "uncertainty", "invariance", "rrr", "attribution_invariance", "alignment", "energy", "l1", "ppce"
]
Lambdas = Annotated[list[Annotated[float, Field(gt=0)]], OneOrMore, Field(min_length=1)]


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


class Guided(Section):
    """The options of `study: guided`."""

    objectives: Annotated[list[Literal["none", Term, "visfis"]], OneOrMore] = Field(
        ["none", "sufficiency", "rrr", "energy"],
        description="Left out, `sufficiency`, `rrr` and `energy`. `none` always runs, and `visfis` runs its parts.",
    )
    lambdas: Lambdas = Field([0.1, 1, 10], description="The weights to try. Left out, 0.1, 1 and 10.")
    own_lambdas: dict[Term, Lambdas] = Field(
        {}, description="Other weights for single objectives, as in `{rrr: [100]}`."
    )
    correlation: float = Field(0.95, ge=0, le=1, description="How often a planted cue is that of the true class.")
    regimes: Annotated[list[Literal["patch", "background", "colour"]], OneOrMore] = Field(
        ["patch", "background", "colour"], min_length=1, description="The cues for images. Left out, all three."
    )
    audit: str | None = Field(
        None, description="An audit's folder. Its confirmed words are the cue, and none is planted."
    )

    @field_validator("objectives", "regimes")
    @classmethod
    def _distinct(cls, names: list[str]) -> list[str]:
        refuse_repeats(names, "name")
        return names

    def lambdas_of(self, term: str) -> list[float]:
        return sorted(
            set(map(float, next((own for name, own in self.own_lambdas.items() if name == term), self.lambdas)))
        )
