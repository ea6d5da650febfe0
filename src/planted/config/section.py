"""What all parts of the config have in common."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from planted.errors import suggest

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
_MAX_NAME_LENGTH = 80


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=_MAX_NAME_LENGTH)]
OneOrMore = BeforeValidator(_as_list)  # lets a single value stand for a list of one


def as_name(text: str) -> str:
    """Returns the nearest thing to `text` that can name a folder."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")
    return name[:_MAX_NAME_LENGTH] or "mine"


def refuse_repeats(values: list[Any], what: str) -> None:
    """Raises a validation error if a value is there twice. `what` says what the values are, such as "seed"."""
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the {what} '{value}' is there {count} times. Keep one, or make them differ.")


class Section(BaseModel):
    """A part of the config. It cannot be changed, and refuses a key that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    # The keys that artifacts' names cover even at their defaults. Stored names rest on this, so it never changes.
    ALWAYS_HASHED: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return data

    def hashed_settings(self, exclude: Collection[str] = ()) -> dict[str, Any]:
        """Returns the keys that go into an artifact's name: those that differ from their defaults, and ALWAYS_HASHED.

        A key that a later release adds therefore renames no artifact, whatever its default is.
        """
        settings = {}
        for key, value in self.model_dump(exclude=set(exclude)).items():
            is_default = getattr(self, key) == type(self).model_fields[key].default
            if key in self.ALWAYS_HASHED or not is_default:
                settings[key] = value
        return settings
