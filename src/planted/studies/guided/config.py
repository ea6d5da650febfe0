"""The options of `study: guided`."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from planted.config.section import OneOrMore, Section, refuse_repeats

IMAGE_METHODS = ("saliency", "input-x-gradient", "ig", "grad-cam", "occlusion")
GUIDED_METHODS = ("grad-l2-logit", "gxi-logit", "ig-mask-20-logit", "occlusion-erase-prob")
Term = Literal[
    "sufficiency", "uncertainty", "invariance", "rrr", "attribution_invariance", "alignment", "energy", "l1", "ppce"
]
Fill = Literal["blank", "swap"]
Remedy = Literal["distillation", "augmentation", "reweighting"]
Lambdas = Annotated[list[Annotated[float, Field(gt=0)]], OneOrMore, Field(min_length=1)]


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
    remedies: Annotated[list[Remedy], OneOrMore] | None = Field(
        None, description="For a transformer and a cue of words: these strategies of `repair`, on the unguided model."
    )
    correlation: float = Field(0.95, ge=0, le=1, description="How often a planted cue is that of the true class.")
    fill: Fill = Field(
        "blank",
        description="What hides the cue in `sufficiency` and `invariance`: a blank, or with `swap` another example's.",
    )
    regimes: Annotated[list[Literal["patch", "background", "colour"]], OneOrMore] = Field(
        ["patch", "background", "colour"], min_length=1, description="The cues for images. Left out, all three."
    )
    audit: str | None = Field(
        None, description="An audit's folder. Its confirmed words are the cue, and none is planted."
    )

    @field_validator("objectives", "regimes", "remedies")
    @classmethod
    def _distinct(cls, names: list[str] | None) -> list[str] | None:
        """Refuses a list that has a name twice."""
        refuse_repeats(names or [], "name")
        return names

    def lambdas_of(self, term: str) -> list[float]:
        """Returns the distinct weights to try for one objective, in rising order."""
        lambdas = self.lambdas
        for name, own_lambdas in self.own_lambdas.items():
            if name == term:
                lambdas = own_lambdas
        return sorted({float(value) for value in lambdas})
