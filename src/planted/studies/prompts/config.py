"""The options of `study: prompts`."""

from typing import Annotated, Literal, get_args

from pydantic import Field, field_validator

from planted.config.section import OneOrMore, Section, refuse_repeats

PROMPT_METHODS = ("auto", "lime-erase-30", "occlusion-erase-logit")
Variant = Literal["fact", "decoy", "redundant", "injected", "paraphrased", "two_steps"]


class Prompts(Section):
    """The options of `study: prompts`. It takes no `datasets`, and its `models` are causal language models."""

    passages: str = Field("rajpurkar/squad", description="A hub data set, or a file, of real passages.")
    subset: str | None = Field(None, description="The hub data set's configuration.")
    column: str = Field("context", description="The column that holds them.")
    sentences: int = Field(8, ge=2, description="Real sentences in a context.")
    variants: Annotated[list[Variant], OneOrMore] = Field(
        list(get_args(Variant)), min_length=1, description="What is planted. Left out, all six."
    )

    @field_validator("variants")
    @classmethod
    def _refuse_repeated_variants(cls, names: list[str]) -> list[str]:
        refuse_repeats(names, "variant")
        return names
