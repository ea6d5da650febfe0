"""Method names: what each means, and which share their model passes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote

from planted.errors import PlantedError

ENTRY_POINTS = "planted.methods"
SIEVE_BUDGET = 100
_PARTS = {
    "reduction": "l1|l2|mean",
    "output": "logit|prob",
    "baseline": "zero|unk|mask|pad",
    "filler": "unk|mask|erase",
    "view": "last|rollout|gradient",
    "steps": "[1-9][0-9]*",
    "samples": "[1-9][0-9]*",
    "budget": "[1-9][0-9]+",
    "tolerance": r"0\.0*[1-9][0-9]*",
}

_GRADIENT_PROBE, _MASK_PROBE = "ig-zero-4-logit", "lime-erase-24"

# name pattern: (group, function in planted.methods.tokens, probe). One function computes all methods of a group.
# `precision: auto` tries bf16 on the probe. Methods without one stay in fp32: they are cheap, or average no noise away.
_FAMILIES: dict[str, tuple[str, str, str | None]] = {
    "grad-{reduction}-{output}": ("gradient", "gradient:gradients", None),
    "gxi-{output}": ("gradient", "gradient:gradients", None),
    "ig-{baseline}-{steps}-{output}": ("ig-{baseline}", "integrated:integrated_gradients", _GRADIENT_PROBE),
    "ig-{baseline}-adaptive-{output}": ("ig-{baseline}-adaptive", "integrated:adaptive_ig", None),
    "ig-{baseline}-adaptive{tolerance}-{output}": ("ig-{baseline}-adaptive", "integrated:adaptive_ig", None),
    "sig-{baseline}-{steps}-{output}": ("sig-{baseline}-{steps}", "sequential:sequential_ig", _GRADIENT_PROBE),
    "smoothgrad-{samples}-{output}": ("smoothgrad-{samples}", "smoothgrad:smoothgrad", _GRADIENT_PROBE),
    "lime-{filler}-{samples}": ("lime-{filler}", "lime:lime", _MASK_PROBE),
    "occlusion-{filler}-{output}": ("occlusion-{filler}", "occlusion:occlusion", None),
    "attention-{view}": ("attention", "attention:attention", None),
    "deeplift-{baseline}-{output}": ("deeplift-{baseline}-{output}", "through_captum:deeplift", None),
    "gradientshap-{baseline}-{samples}-{output}": (
        "gradientshap-{baseline}-{samples}-{output}",
        "through_captum:gradient_shap",
        _GRADIENT_PROBE,
    ),
    "kernelshap-{filler}-{samples}": ("kernelshap-{filler}-{samples}", "through_captum:kernel_shap", _MASK_PROBE),
    "shapley-{filler}-{samples}": ("shapley-{filler}-{samples}", "through_captum:shapley_sampling", _MASK_PROBE),
    "sieve": ("sieve", "sieve:sieve", None),
    "sieve-{budget}": ("sieve{budget}", "sieve:sieve", None),
    "random": ("random", "chance:random", None),
}


@dataclass(frozen=True)
class Method:
    name: str
    group: str
    function: str  # module:function, which takes a task and the methods of a group
    options: dict[str, str]
    probe: str | None = None

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]

    def passes(self, units: int) -> int:
        """The most that it takes for a text of so many units, or a guess for a user's own."""
        family = self.name.partition("-")[0]
        usual = {"ig": 256, "sieve": SIEVE_BUDGET}.get(family, 1)
        draws = int(self.options.get("steps") or self.options.get("samples") or self.options.get("budget") or usual)
        return draws * (units if family in ("sig", "shapley", "occlusion") or "target" in self.options else 1)

    def load(self) -> Any:
        return resolve_name(self.function)


def parse_method(name: str) -> Method:
    groups = {part: f"(?P<{part}>{choices})" for part, choices in _PARTS.items()}
    for pattern, (group, function, probe) in _FAMILIES.items():
        if match := re.fullmatch(pattern.format(**groups), name):
            options = match.groupdict()
            return Method(name, group.format(**options), f"planted.methods.tokens.{function}", options, probe)
    if custom := custom_method(name, ENTRY_POINTS, "planted.methods.custom:custom"):
        return custom
    raise PlantedError(f"unknown method '{name}'. {_hint(name)}")


def custom_method(name: str, entry_group: str, function: str) -> Method | None:
    """A user's `module:function`, or an entry point's name. `function` is ours, and calls theirs."""
    targets = [name] if ":" in name else [point.value for point in entry_points(group=entry_group, name=name)]
    if not (targets and re.fullmatch(r"\w+(\.\w+)*:\w+", targets[0])):
        return None
    group = "own-" + quote(name.replace(":", "-"), safe="").replace("%", "_")
    return Method(name, group, function, {"target": targets[0]})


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
