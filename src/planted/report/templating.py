"""Filling in templates. Whatever they are given stays text."""

from typing import Any

import jinja2

# For and against, as red, green and blue. With any common colour blindness these two stay apart.
COLOURS = (56, 150, 220), (230, 159, 0)
STRONGEST = 0.8  # the opacity of the largest score


def tint(share: float) -> tuple[int, ...]:
    """The colour, on white, of a score from -1 to 1."""
    return tuple(round(255 + STRONGEST * abs(share) * (part - 255)) for part in COLOURS[share < 0])


def render(template: str, package: str = "planted.report", **values: Any) -> str:
    """The package's `templates` are used, beside the shared ones."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, "planted.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"tint": tint, "colours": COLOURS, "strongest": STRONGEST}
    return environment.get_template(template).render(**values)
