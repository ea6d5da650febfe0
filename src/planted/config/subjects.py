"""What a user can say about their model, beside where it is."""

from pydantic import Field

from planted.config.section import Section

Threshold = (
    float | dict[str, float]
)  # one for the second of two classes or for every label, or one for each named label


class ModelOptions(Section):
    threshold: Threshold | None = None
    revision: str | None = Field(None, min_length=1)


class ModelFacts(ModelOptions):
    """What a result says of the model that it is about. Its `revision` is a commit."""

    name: str

    @property
    def description(self) -> str:
        parts = [self.name]
        if self.revision:
            parts.append(f"at revision {self.revision}")
        if isinstance(self.threshold, dict):
            parts.append(
                "with a threshold of " + ", ".join(f"{cut:g} for {name}" for name, cut in self.threshold.items())
            )
        elif self.threshold is not None:
            parts.append(f"with a threshold of {self.threshold:g}")
        return " ".join(parts)
