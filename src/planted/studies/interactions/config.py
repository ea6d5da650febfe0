"""The options of `study: interactions`."""

from typing import Any, Literal

from pydantic import Field, field_validator

from planted.config.section import Section


class Interactions(Section):
    """The options of `study: interactions`."""

    planted: bool = Field(True, description="Plant relations between two spans, and score the methods against them.")
    rule: Literal["spans"] = Field(
        "spans", description="What is planted. The only choice is `spans`: three relations between two spans."
    )
    perturbation: bool = Field(
        False, description="Also score them by masking, on the real test pairs. A data set with `spanex` always is."
    )
    layer: int = Field(
        -1, description="Whose attention `louvain` reads: from 1 for the first, or from -1 for the last."
    )
    holds: float = Field(
        0.9, ge=0, le=1, description="The least share of examples on which a planted relation must be seen to hold."
    )

    @field_validator("rule", mode="before")
    @classmethod
    def _refuse_removed_rule(cls, rule: Any) -> Any:
        """Refuses `pair`, and reads null as the default, since the configs that earlier releases saved all have it."""
        if rule == "pair":
            raise ValueError(
                "the rule 'pair' was removed, since its verification favoured occlusion. Delete the key 'rule' to "
                "plant relations between spans, which trains new models. The stored results of 'pair' still open, "
                "but give the experiment a new 'name' if you want to keep their report."
            )
        if rule is None:
            return "spans"
        return rule

    @field_validator("layer")
    @classmethod
    def _refuse_layer_zero(cls, layer: int) -> int:
        if layer == 0:
            raise ValueError("layers count from 1, or back from -1. Change it.")
        return layer
