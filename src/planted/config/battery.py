"""The options of the battery: several kinds of rule in one model, planted in ordinary words."""

from typing import Annotated, Literal

from pydantic import Field

from planted.config.section import OneOrMore, Section
from planted.config.sizes import EXAMPLES, LESSONS, SEEDS, TRIALS, WORDS

BatteryKind = Literal[
    "single_token", "token_in_context", "ordered_pair", "any_of", "vote", "dormant", "weak", "phrase", "across", "match"
]
Planting = Literal["adapter", "embeddings", "weights"]  # what is trained, when `compare` teaches a finished model
PlantingChoice = Literal["auto", Planting]
BATTERY_METHODS = (
    "auto",
    "grad-l2-logit",
    "gxi-logit",
    "ig-mask-32-logit",
    "ig-zero-32-logit",
    "lime-unk-100",
    "lime-unk-300",
    "occlusion-erase-logit",
)
BATTERY_DEFAULTS = {"seeds": list(range(SEEDS)), "methods": list(BATTERY_METHODS), "examples": EXAMPLES}
_EARLY_SIZES = (32, 128, 512, 2048)  # texts of each seed, after which a race may drop methods


class BatteryOptions(Section):
    """Several kinds of rule in one model, in ordinary words. `battery: true` takes these defaults."""

    kinds: Annotated[list[BatteryKind], OneOrMore, Field(min_length=1)] | None = Field(
        None,
        description="Left out, all that suit the data. `across` and `match` need sentence pairs. With few kinds "
        "the word list may be unbeatable, and then there is no verdict.",
    )
    words: int = Field(WORDS, ge=4, description="Texts are cut to this many words before anything is planted.")
    lessons: int = Field(
        LESSONS, ge=32, description="Planted rows in an epoch. A quarter as many real ones go with them."
    )
    trials: int = Field(TRIALS, ge=20, description="Test texts of each kind on which the truth table is checked.")
    holds: float = Field(0.15, gt=0, le=1, description="A kind is verified if its table holds on this share of them.")
    race: bool = Field(True, description="Drop beaten methods early. False explains all `examples` with every method.")


def interim_sizes(examples: int, battery: BatteryOptions | None) -> list[int]:
    """Returns the numbers of a seed's texts after which the methods are compared. The last is all `examples`.

    Without a race there is only that one. An earlier analysis takes place only if at least as many texts are to come.
    """
    if battery is None or not battery.race:
        return [examples]
    early_sizes = [size for size in _EARLY_SIZES if 2 * size <= examples]
    return [*early_sizes, examples]
