"""The options of an audit and of a repair. They come from the command line or a call, and from no config file."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from planted.config import sizes
from planted.config.section import OneOrMore, Section

BIAS_FAMILIES = ("identity", "names", "places")
FAMILIES = (*BIAS_FAMILIES, "case", "punctuation", "markup", "typos", "length")
PAIR_FAMILIES = ("word_order", "overlap", "one_text")
FOUND = "words"  # the family of the words and phrases that the search finds
FOUND_FAMILIES = (FOUND, "patterns", "regions", "typography")

Strategy = Literal["embeddings", "distillation", "augmentation", "reweighting", "guided"]


class Cues(Section):
    """The cues that the user has named, and what both verbs do with them."""

    families: list[str] = Field([])
    own: dict[str, list[str]] = Field({})  # the user's families, with their terms
    labels: dict[str, str] = Field({})  # the model's label for each of the data's
    accepted: list[str] = Field([])  # cues, or `family:<name>`, to leave out
    limit: float = Field(sizes.LIMIT, gt=0, lt=1)
    seed: int = Field(0, ge=0)

    @property
    def named(self) -> list[str]:
        return [*self.families, *self.own]

    def gate_covers(self, family: str) -> bool:
        """Says whether a gate judges this family: a named one or, if none is named, any."""
        return family in self.named or not self.named

    def accepts(self, family: str, name: str) -> bool:
        """Says whether the user has accepted a cue, or its whole family."""
        return name.lower() in self.accepted or f"family:{family.lower()}" in self.accepted


class Auditing(Cues):
    only: bool = False
    budget: int | None = Field(None, ge=sizes.SMALLEST_BUDGET)  # tokens
    gate: bool = False  # without a budget, go on until the gate is decided
    has_baseline: bool = False  # a cue that is relied on then does not yet decide the gate
    examples: int | None = Field(None, ge=10)
    trials: int | None = Field(None, ge=1)
    screen: int = Field(sizes.SCREEN, ge=0)
    method: str | None = None
    encoder: str = "english"

    @model_validator(mode="after")
    def _has_cues(self) -> Self:
        if self.only and not self.named:
            raise ValueError("'only' tests the named cues, and there are none. Name some as 'cues'.")
        return self


class Relative(Section):
    """A word that belongs to a family without being on its list.

    It is `added` if the original relies on it, and `tied` if the repaired model would treat it unlike its list.
    """

    word: str
    family: str
    like: str  # the name of the nearest term on the list that it fits
    outcome: Literal["added", "tied", "fair", "unused"] = "unused"

    @property
    def is_repaired(self) -> bool:
        return self.outcome in ("added", "tied")


class Repairing(Cues):
    """A repair's first step finds the `relatives`, and which held-out terms that search would have `recovered`."""

    strategies: Annotated[list[Strategy], OneOrMore] = Field(list(get_args(Strategy)), min_length=1)
    steps: int = Field(sizes.STEPS, ge=4)
    patterns: list[tuple[str, int | None]] = Field([])  # that an audit found, each with its text of a pair
    has_encoder: bool = True  # without a sentence encoder, no relatives are looked for
    relatives: list[Relative] = Field([])
    recovered: list[str] = Field([])

    @model_validator(mode="after")
    def _has_cues(self) -> Self:
        if not (self.named or self.patterns):
            raise ValueError("there is no cue to repair. Name a family, a file or an audit that found some as 'cues'.")
        return self
