"""Renders Jinja templates with every value escaped, and holds the colours of heat maps."""

from typing import Any

import jinja2

# As red, green and blue. With any common colour blindness these two stay apart.
POSITIVE_COLOUR = (56, 150, 220)
NEGATIVE_COLOUR = (230, 159, 0)
MAX_OPACITY = 0.8  # of the largest score
UNDERLINE_BELOW = -0.1  # lower scores are also underlined, so that their sign shows without colour
_WHITE = 255
_SHARED_PACKAGE = "planted.report"


def tint(share: float) -> tuple[int, ...]:
    """Returns the red, green and blue that shade a score from -1 to 1 on a white page."""
    colour = NEGATIVE_COLOUR if share < 0 else POSITIVE_COLOUR
    opacity = MAX_OPACITY * abs(share)
    return tuple(round(_WHITE + opacity * (channel - _WHITE)) for channel in colour)


def render(template: str, package: str = _SHARED_PACKAGE, **values: Any) -> str:
    """Fills in a template from the package's `templates` folder or the shared one. An undefined name is an error."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(_SHARED_PACKAGE)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "tint": tint,
        "positive_colour": POSITIVE_COLOUR,
        "negative_colour": NEGATIVE_COLOUR,
        "max_opacity": MAX_OPACITY,
        "underline_below": UNDERLINE_BELOW,
    }
    return environment.get_template(template).render(**values)
