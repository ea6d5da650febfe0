"""Parses method names, such as `ig-mask-100-logit`, and groups the methods that share their model passes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib.metadata import entry_points
from itertools import product
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote

from planted.errors import PlantedError

ENTRY_POINTS = "planted.methods"
SIEVE_BUDGET = 100
SHORT_TEXT = 40  # words, up to which `auto` deletes each in turn
_AUTO_SEARCH = 50  # passes, a guess for estimates of cost
_AUTO_WORK = 40  # passes over a whole text, a guess for a long one
_ADAPTIVE_IG_STEPS = 256  # a guess, for estimates of cost
_GRADIENT_METHODS = ("grad", "gxi", "ig", "sig-", "smoothgrad", "deeplift", "attention")

# The regular expression for each option in a method's name.
_OPTION_PATTERNS = {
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

_GRADIENT_PROBE = "ig-zero-4-logit"
_MASK_PROBE = "lime-erase-24"

# name pattern: (group, function in planted.methods.tokens, probe). One function computes all methods of a group.
# The probe is a cheap method of the same kind, on which `precision: auto` tries bf16. Methods without one stay in fp32:
# they are cheap, or average no noise away.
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
    "kernelshap-{filler}-{samples}": (
        "kernelshap-{filler}-{samples}",
        "through_captum:kernel_shap",
        _MASK_PROBE,
    ),
    "shapley-{filler}-{samples}": ("shapley-{filler}-{samples}", "through_captum:shapley_sampling", _MASK_PROBE),
    "auto": ("auto", "auto.method:auto", None),
    "sieve": ("sieve", "sieve:sieve", None),
    "sieve-{budget}": ("sieve{budget}", "sieve:sieve", None),
    "random": ("random", "chance:random", None),
}

# What each plain name stands for. IG starts from the first of MASK, UNK and PAD that the model has.
_PLAIN_NAMES = {
    "ig": "ig-mask-50-logit",
    "lime": "lime-erase-1000",
    "shap": "shapley-erase-10",
    "occlusion": "occlusion-erase-logit",
}


@dataclass(frozen=True)
class Method:
    """A parsed method name."""

    name: str
    group: str  # methods of one group share their model passes, and are computed by one call
    function: str  # module:function, which takes a task and the methods of a group
    options: dict[str, str]  # the settings in the name. A user's own method has its module:function under "target".
    probe: str | None = None  # the method on which `precision: auto` tries bf16

    @property
    def module(self) -> str:
        """Returns the name of the module that computes the method."""
        return self.function.partition(":")[0]

    def passes(self, units: int) -> int:
        """Estimates the most model passes that the method takes for a text of so many tokens, words or sentences.

        For adaptive IG and for a user's own method, that is a guess.
        """
        family = _PLAIN_NAMES.get(self.name, self.name).partition("-")[0]
        if family == "auto":
            return 4 * units + _AUTO_SEARCH if units <= SHORT_TEXT else 2 * units + SIEVE_BUDGET + 2 * _AUTO_SEARCH
        repeats = {"ig": _ADAPTIVE_IG_STEPS, "sieve": SIEVE_BUDGET}.get(family, 1)
        for option in ("steps", "samples", "budget"):
            if option in self.options:
                repeats = int(self.options[option])
        is_custom = "target" in self.options
        if is_custom or family in ("sig", "shapley", "occlusion"):
            return repeats * units
        return repeats

    @property
    def takes_gradients(self) -> bool:
        return self.name.startswith(_GRADIENT_METHODS)

    def work(self, tokens: int) -> float:
        """Estimates what a network's usual text of so many tokens costs, in forward passes over the whole of it."""
        if self.name == "auto":  # most of its passes read a word or three
            return min(tokens, _AUTO_WORK)
        return self.passes(tokens) * (2 if self.takes_gradients else 1)

    def load(self) -> Any:
        """Imports and returns the function that computes the method's group."""
        return resolve_name(self.function)


def parse_method(name: str) -> Method:
    """Returns the built-in or user's method with this name. For an unknown name, the error suggests a valid one."""
    named_groups = {option: f"(?P<{option}>{regex})" for option, regex in _OPTION_PATTERNS.items()}
    for pattern, (group, function, probe) in _FAMILIES.items():
        match = re.fullmatch(pattern.format(**named_groups), name)
        if match:
            options = match.groupdict()
            return Method(name, group.format(**options), f"planted.methods.tokens.{function}", options, probe)
    method = custom_method(name, ENTRY_POINTS, "planted.methods.custom:custom")
    if method:
        return method
    if name not in _PLAIN_NAMES:
        raise PlantedError(f"unknown method '{name}'. {_suggestion(name)}")
    method = replace(parse_method(_PLAIN_NAMES[name]), name=name, group=name)
    if name == "ig":
        return replace(method, options=method.options | {"baseline": "blank"})
    return method


def custom_method(name: str, entry_group: str, function: str) -> Method | None:
    """Returns a user's method, or None if the name is neither a `module:function` nor an entry point of `entry_group`.

    `function` is the function of planted that will call the user's.
    """
    if ":" in name:
        target = name
    else:
        registered = list(entry_points(group=entry_group, name=name))
        if not registered:
            return None
        target = registered[0].value
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", target):
        return None
    safe_in_file_names = quote(name.replace(":", "-"), safe="").replace("%", "_")
    return Method(name, f"own-{safe_in_file_names}", function, {"target": target})


def group_methods(names: Iterable[str]) -> dict[str, list[Method]]:
    """Parses the distinct names in alphabetical order, and returns the methods under the names of their groups."""
    groups: dict[str, list[Method]] = {}
    for name in sorted(set(names)):
        method = parse_method(name)
        groups.setdefault(method.group, []).append(method)
    return groups


def _suggestion(unknown_name: str) -> str:
    """Returns a sentence with the nearest valid method name or, if none is near, with the forms of all names."""
    number_in_name = re.search(r"(?<=-)[1-9]\d*", unknown_name)
    count = number_in_name.group() if number_in_name else "100"
    nearest = get_close_matches(unknown_name.lower(), _valid_names(count), n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"

    placeholders = {}
    for option, regex in _OPTION_PATTERNS.items():
        shown = regex.replace("|", ",") if "|" in regex else option
        placeholders[option] = "{" + shown + "}"
    forms = ", ".join(pattern.format(**placeholders) for pattern in _FAMILIES)
    return f"The forms are: {forms}, {', '.join(_PLAIN_NAMES)}, module:function."


def _valid_names(count: str) -> list[str]:
    """Returns every built-in method name that has `count` as its steps, samples or budget, and a tolerance of 0.01."""
    names = list(_PLAIN_NAMES)
    for pattern in _FAMILIES:
        options = re.findall(r"{(\w+)}", pattern)
        choices = [_example_values(option, count) for option in options]
        for values in product(*choices):
            names.append(pattern.format(**dict(zip(options, values, strict=True))))
    return names


def _example_values(option: str, count: str) -> list[str]:
    """Returns all values of an option that is a choice of words, and one example for an option that is a number."""
    regex = _OPTION_PATTERNS[option]
    if "|" in regex:
        return regex.split("|")
    return ["0.01"] if option == "tolerance" else [count]
