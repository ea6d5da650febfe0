"""The names of methods that score pairs of spans."""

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
_FILLER = "(?P<filler>unk|mask|erase)"
_FAMILIES = {
    "louvain-(?P<head>weight|mix|random)": "communities:louvain",
    f"occlusion-{_FILLER}": "words:occlusion",
    f"shapley-{_FILLER}-(?P<samples>[1-9][0-9]*)": "words:shapley",
    "product-(?P<salience>[^:]+)": "words:product",
    "sieve": "sieve:sieve",
    "random": "words:random",
}


def parse_pair_method(name: str) -> Method:
    for pattern, function in _FAMILIES.items():
        if match := re.fullmatch(pattern, name):
            if salience := match.groupdict().get("salience"):
                parse_method(salience)
            return Method(name, name, f"planted.studies.interactions.methods.{function}", match.groupdict())
    if custom := custom_method(name, ENTRY_POINTS, "planted.studies.interactions.methods.words:custom"):
        return custom
    raise PlantedError(
        f"unknown interaction method '{name}'. The forms are: louvain-{{weight,mix,random}}, "
        "occlusion-{unk,mask,erase}, shapley-{unk,mask,erase}-{samples}, product-{a salience method}, sieve, random, "
        "module:function."
    )
