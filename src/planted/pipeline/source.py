"""A part of a job's description, which planners put together."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Source:
    """What a job starts from, as the settings, inputs and context that it adds to the job. `a | b` holds both.

    A download is an input. A user's own file is a setting, the hash of its content, with its path in the context.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Source") -> "Source":
        return Source(self.settings | other.settings, self.inputs | other.inputs, self.context | other.context)
