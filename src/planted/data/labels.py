"""Labels that differ only in case, spacing or the way a number is written are one label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from planted.errors import PlantedError, suggest

MAX_CLASSES = 1000
NUMBER = re.compile(r"[+-]?\d+(?:\.\d+|,0{1,2})?(?:[eE][+-]\d\d?)?")
_MARKER = re.compile(
    r"na|n/a|n\.a\.|nan|nat|null|undefined|<na>|<null>|\(null\)|\\n|#n/a|#[a-z/0]+[!?]|[?\u2013\u2014-]", re.IGNORECASE
)


def is_marker(name: str) -> bool:
    """Whether it is what a spreadsheet, a database or a data frame writes for a missing value."""
    return bool(_MARKER.fullmatch(name))


def written(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).replace("\u200b", "").replace("\u2212", "-").split())


def spell(value: Any) -> str | None:
    """A cell as a label's name, or None where it is empty."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, list | dict):
        raise PlantedError(f"the label {value!r:.60} is not a single value. Give each text one label.")
    if NUMBER.fullmatch(name := written(value)):
        return format(Decimal(name.replace(",", ".")).normalize() + 0, "f")
    return name or None


def whole(value: Any) -> Any:
    """An offset as an int, also where it is written as 7.0 or "7". Anything else stays as it is."""
    name = spell(value) if isinstance(value, str | float) else None
    return int(name) if name and re.fullmatch(r"-?\d+", name) else value


def class_names(spellings: Counter[str], declared: list[str] | None) -> list[str]:
    """Each class under its commonest spelling: in the declared order if there is one, else sorted."""
    names: dict[str, str] = {}
    for name, _ in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        names.setdefault(name.casefold(), name)
    if len(names) > MAX_CLASSES:
        raise PlantedError(
            f"there are {len(names):,} different labels, and the limit is {MAX_CLASSES:,}. Check that 'label' names "
            "the right column."
        )
    for key, name in names.items():
        if key.endswith(".") and key[:-1] in names:
            raise PlantedError(f"the labels '{name}' and '{names[key[:-1]]}' may be one. Spell them alike, or apart.")
    order = [str(spell(name)).casefold() for name in declared or ()]
    if set(names) <= set(order):
        return [names[key] for key in sorted(names, key=order.index)]
    numeric = all(map(NUMBER.fullmatch, names))
    return [names[key] for key in (sorted(sorted(names), key=Decimal) if numeric else sorted(names))]


def matched(theirs: Sequence[str], known: Sequence[str], given: Mapping[str, str]) -> tuple[list[int] | None, str]:
    """For each of the data's labels the index of the model's, and how it was found: by `name` or by `number`.

    `given` has the model's name for some of the data's. Numbers that the model does not have as names are a guess.
    """
    for listed, side, valid in (given, "data", theirs), (given.values(), "model", known):
        for name in listed:
            if name.casefold() not in map(str.casefold, valid):
                raise PlantedError(f"The {side} has no label '{name}'. {suggest(name, valid)}")
    renamed = {key.casefold(): name for key, name in given.items()}
    wanted = [renamed.get(label.casefold(), label).casefold() for label in theirs]
    ways = {"name": [name.casefold() for name in known], "number": list(map(str, range(len(known))))}
    for way, names in ways.items():
        if wanted and set(wanted) <= set(names):
            return list(map(names.index, wanted)), way
    if given:
        raise PlantedError(f"The data's labels are {', '.join(theirs)}. Give the model's label for each of them.")
    return None, ""


def below_chance(labels: Sequence[int], predicted: Sequence[int]) -> bool:
    """Whether they agree so much less often than unrelated ones would that the labels are likely in another order."""
    ours, theirs, size = Counter(predicted), Counter(labels), len(labels)
    chance = sum(ours[label] * count for label, count in theirs.items()) / max(size, 1) ** 2
    agreeing = sum(label == other for label, other in zip(labels, predicted, strict=True))
    return agreeing < size * chance - 3 * math.sqrt(size * chance * (1 - chance))
