"""The names of the methods that score pairs of spans."""

import re

from planted.config.methods import Method, custom_method, parse_method
from planted.errors import PlantedError

ENTRY_POINTS = "planted.interactions"
DEFAULT_PAIR_METHODS = (
    "louvain-weight",
    "louvain-mix",
    "louvain-random",
    "occlusion-mask",
    "shapley-mask-8",
    "product-grad-l2-logit",
    "random",
)
_PACKAGE = "planted.studies.interactions.methods"
_FILLER = "(?P<filler>unk|mask|erase)"
# The pattern of each family's names, and its `module:function`. A pattern's named groups become the method's options.
_FAMILIES = {
    "louvain-(?P<head>weight|mix|random)": "communities:louvain",
    f"occlusion-{_FILLER}": "words:occlusion",
    f"shapley-{_FILLER}-(?P<samples>[1-9][0-9]*)": "words:shapley",
    "product-(?P<salience>[^:]+)": "words:product",
    "sieve": "sieve:sieve",
    "random": "words:random",
}


def parse_pair_method(name: str) -> Method:
    """Returns the built-in or user-written method of this name, or raises an error that lists the valid names."""
    for pattern, function in _FAMILIES.items():
        match = re.fullmatch(pattern, name)
        if match is None:
            continue
        options = match.groupdict()
        if "salience" in options:
            parse_method(options["salience"])  # raises if there is no such salience method
        return Method(name, name, f"{_PACKAGE}.{function}", options)

    custom = custom_method(name, ENTRY_POINTS, f"{_PACKAGE}.words:custom")
    if custom:
        return custom
    raise PlantedError(
        f"unknown interaction method '{name}'. The forms are: louvain-{{weight,mix,random}}, "
        "occlusion-{unk,mask,erase}, shapley-{unk,mask,erase}-{samples}, product-{a salience method}, sieve, random, "
        "module:function."
    )
