"""What all parts of the config have in common."""

import re
from collections import Counter
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from planted.errors import suggest

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=80)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)


def as_name(text: str) -> str:
    """Returns the nearest thing to `text` that can name a folder."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:80] or "mine"


def refuse_repeats(values: list[Any], what: str) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the {what} '{value}' is there {count} times. Keep one, or make them differ.")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return data
