"""Method names: what each means, and which share their model passes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.metadata import entry_points

from planted.errors import PlantedError

ENTRY_POINTS = "planted.methods"
_PARTS = {
    "reduction": "l1|l2|mean",
    "output": "logit|prob",
    "baseline": "zero|unk|mask|pad",
    "filler": "unk|mask|erase",
    "steps": "[1-9][0-9]*",
    "samples": "[1-9][0-9]*",
}

# name pattern: (group, function under planted.methods). One function computes all methods of a group together.
_FAMILIES = {
    "grad-{reduction}-{output}": ("gradient", "gradient:gradients"),
    "gxi-{output}": ("gradient", "gradient:gradients"),
    "ig-{baseline}-{steps}-{output}": ("ig-{baseline}", "integrated:integrated_gradients"),
    "lime-{filler}-{samples}": ("lime-{filler}", "lime:lime"),
    "random": ("random", "chance:random"),
}


@dataclass(frozen=True)
class Method:
    name: str
    group: str
    function: str  # module:function
    options: dict[str, str] = field(default_factory=dict)
    custom: bool = False


def parse_method(name: str) -> Method:
    groups = {part: f"(?P<{part}>{choices})" for part, choices in _PARTS.items()}
    for pattern, (group, function) in _FAMILIES.items():
        if match := re.fullmatch(pattern.format(**groups), name):
            options = match.groupdict()
            return Method(name, group.format(**options), f"planted.methods.{function}", options)
    functions = [name] if ":" in name else [point.value for point in entry_points(group=ENTRY_POINTS, name=name)]
    if functions and re.fullmatch(r"\w+(\.\w+)*:\w+", functions[0]):
        return Method(name, "own-" + re.sub(r"[^A-Za-z0-9_.]", "-", name), functions[0], custom=True)
    raise PlantedError(f"unknown method '{name}'. {_hint(name)}")


def group_methods(names: Iterable[str]) -> dict[str, list[Method]]:
    groups: dict[str, list[Method]] = {}
    for method in map(parse_method, sorted(set(names))):
        groups.setdefault(method.group, []).append(method)
    return groups


def _hint(name: str) -> str:
    count = next(iter(re.findall(r"(?<=-)[1-9]\d*", name)), "100")
    names = list(_FAMILIES)
    for part, choices in _PARTS.items():
        values = choices.split("|") if "|" in choices else ["0.01" if part == "tolerance" else count]
        names = list(dict.fromkeys(known.replace(f"{{{part}}}", value) for known in names for value in values))
    if near := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean '{near[0]}'?"
    forms = {
        part: "{" + (choices.replace("|", ",") if "|" in choices else part) + "}" for part, choices in _PARTS.items()
    }
    return f"The forms are: {', '.join(pattern.format(**forms) for pattern in _FAMILIES)}, module:function."
