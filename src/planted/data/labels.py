"""Naming and matching labels. Those that differ only in case, spacing or the way a number is written are one label."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from planted.errors import PlantedError, suggest

MAX_CLASSES = 1000
NUMBER = re.compile(r"[+-]?\d+(?:\.\d+|,0{1,2})?(?:[eE][+-]\d\d?)?")  # such as 1, -0.5, 1,0 or 2e+03
_INTEGER = re.compile(r"-?\d+")
_MISSING_MARKER = re.compile(
    r"na|n/a|n\.a\.|nan|nat|null|undefined|<na>|<null>|\(null\)|\\n|#n/a|#[a-z/0]+[!?]|[?\u2013\u2014-]", re.IGNORECASE
)
_ZERO_WIDTH_SPACE = "\u200b"
_MINUS_SIGN = "\u2212"
_STANDARD_DEVIATIONS_BELOW_CHANCE = 3


def is_marker(name: str) -> bool:
    """Says whether a name is what a spreadsheet, a database or a data frame writes for a missing value."""
    return bool(_MISSING_MARKER.fullmatch(name))


def is_empty(cell: Any) -> bool:
    """Says whether a cell is None or NaN."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def written(value: Any) -> str:
    """Returns a value as a string in Unicode's NFKC form, with single spaces and an ASCII minus sign."""
    text = unicodedata.normalize("NFKC", str(value))
    text = text.replace(_ZERO_WIDTH_SPACE, "").replace(_MINUS_SIGN, "-")
    return " ".join(text.split())


def spell(value: Any) -> str | None:
    """Returns a cell as a label's name, or None if it is empty. A number has one spelling: 1.0 and "+1" give "1"."""
    if is_empty(value):
        return None
    if isinstance(value, list | dict):
        raise PlantedError(f"the label {value!r:.60} is not a single value. Give each text one label.")
    name = written(value)
    if NUMBER.fullmatch(name):
        number = Decimal(name.replace(",", ".")).normalize()
        return format(number + 0, "f")  # adding 0 turns -0 into 0
    return name or None


def whole(value: Any) -> Any:
    """Returns an int for a whole number that is written as 7.0 or "7". Anything else is returned as it is."""
    if isinstance(value, str | float):
        name = spell(value)
        if name and _INTEGER.fullmatch(name):
            return int(name)
    return value


def class_names(spellings: Counter[str], declared: list[str] | None) -> list[str]:
    """Returns each class under its commonest spelling, given how often each spelling occurs.

    The classes are in the `declared` order if that has them all. Otherwise they are sorted, numbers by value.
    """
    name_of_key: dict[str, str] = {}
    for name in sorted(spellings, key=lambda name: (-spellings[name], name)):
        name_of_key.setdefault(name.casefold(), name)
    _refuse_doubtful_classes(name_of_key)

    keys = sorted(name_of_key)
    declared_keys = [str(spell(name)).casefold() for name in declared or ()]
    if set(keys) <= set(declared_keys):
        keys.sort(key=declared_keys.index)
    elif all(NUMBER.fullmatch(key) for key in keys):
        keys.sort(key=Decimal)
    return [name_of_key[key] for key in keys]


def _refuse_doubtful_classes(name_of_key: dict[str, str]) -> None:
    """Refuses too many classes, and two that differ only by a final full stop. The keys are the case-folded names."""
    if len(name_of_key) > MAX_CLASSES:
        raise PlantedError(
            f"there are {len(name_of_key):,} different labels, and the limit is {MAX_CLASSES:,}. Check that 'label' "
            "names the right column."
        )
    for key, name in name_of_key.items():
        if key.endswith(".") and key[:-1] in name_of_key:
            other = name_of_key[key[:-1]]
            raise PlantedError(f"the labels '{name}' and '{other}' may be one. Spell them alike, or apart.")


def matched(theirs: Sequence[str], known: Sequence[str], given: Mapping[str, str]) -> tuple[list[int] | None, str]:
    """Matches the data's labels, `theirs`, to the model's, `known`.

    Returns the index of the model's label for each of the data's, and how they were matched: by `name`, or by `number`
    if the data's labels are indices that the model does not have as names, which is a guess. Returns None and "" if
    they do not match. `given` holds the model's name for some of the data's labels.
    """
    _require_labels(given.keys(), theirs, "data")
    _require_labels(given.values(), known, "model")
    renamed = {label.casefold(): name for label, name in given.items()}
    wanted = [renamed.get(label.casefold(), label).casefold() for label in theirs]

    model_names = [name.casefold() for name in known]
    model_numbers = [str(index) for index in range(len(known))]
    for way, candidates in (("name", model_names), ("number", model_numbers)):
        if wanted and set(wanted) <= set(candidates):
            return [candidates.index(label) for label in wanted], way
    if given:
        raise PlantedError(f"The data's labels are {', '.join(theirs)}. Give the model's label for each of them.")
    return None, ""


def _require_labels(names: Iterable[str], labels: Sequence[str], owner: str) -> None:
    """Refuses a name that is none of the labels, in any case. `owner` says whose labels they are."""
    keys = {label.casefold() for label in labels}
    for name in names:
        if name.casefold() not in keys:
            raise PlantedError(f"The {owner} has no label '{name}'. {suggest(name, labels)}")


def below_chance(labels: Sequence[int], predicted: Sequence[int]) -> bool:
    """Says whether predictions agree with the labels far less often than unrelated ones would.

    The data and the model then probably have their labels in different orders.
    """
    size = len(labels)
    predicted_counts = Counter(predicted)
    agreeing_pairs = sum(predicted_counts[label] * count for label, count in Counter(labels).items())
    chance = agreeing_pairs / max(size, 1) ** 2
    expected = size * chance
    standard_deviation = math.sqrt(size * chance * (1 - chance))
    agreeing = sum(label == prediction for label, prediction in zip(labels, predicted, strict=True))
    return agreeing < expected - _STANDARD_DEVIATIONS_BELOW_CHANCE * standard_deviation
