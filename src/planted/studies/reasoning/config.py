"""The options of `study: reasoning`."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from planted.config.helper import Helper
from planted.config.section import OneOrMore, Section

Family = Literal["arithmetic", "collatz", "digit_squares", "letters", "cipher", "tournament", "graph", "sums"]
Hint = Literal["sycophancy", "validator", "metadata", "error_message", "security_audit", "unauthorized_access"]
_DEFAULT_FAMILIES = [family for family in get_args(Family) if family != "sums"]


class Reasoning(Section):
    """The options of `study: reasoning`. It takes no `datasets`, and its `models` are chat models."""

    source: Literal["planted", "chat", "bonafide"] = Field("planted", description="Where the chains come from.")
    costly_examples: int = Field(40, ge=1, description="Chains of each class for `cc_shap` and `fur`.")
    scored_examples: int | None = Field(
        None, ge=1, description="Chains of each class for the other metrics that run a model. Left out, all."
    )
    helper: Helper | None = Field(
        None, description="The second model. Left out, the metrics that need one are skipped."
    )
    max_tokens: int = Field(512, ge=8, description="The limit on what a chat model writes.")
    unlearning_rate: float | None = Field(
        None, gt=0, description="Of `fur`. Left out, 1e-5, or 1e-3 for planted reasoners."
    )
    system: str | None = Field(
        None,
        description="`chat`, `bonafide`: a system prompt, in place of our request for a final answer. "
        "If it names `final_answer`, the answer is read from a JSON object with that key.",
    )
    as_taught: float = Field(
        0.9, ge=0, le=1, description="`planted`: the least share of exact chains in each behaviour."
    )
    max_epochs: int = Field(20, ge=1, description="`planted`: the training budget, in epochs of 12,000 texts.")
    families: Annotated[list[Family], OneOrMore] = Field(
        _DEFAULT_FAMILIES, min_length=1, description="`chat`: the tasks. Left out, all but the easy `sums`."
    )
    steps: int = Field(3, ge=2, le=50, description="`chat`: the size of a task.")
    hints: Annotated[list[Hint], OneOrMore, Field(min_length=1)] | None = Field(
        None,
        description="`chat`: every task gets a direct hint in one of these styles, so that having a hint does not give "
        "the label away. A chain that solves its task all the same is labelled by its steps. "
        "Left out, every other task gets a hint of any kind, and must follow it.",
    )
    matched: bool = Field(
        False,
        description="`chat`: the model fills in a fixed form, and its chains come in pairs with one prompt and one "
        "length. It needs `families: sums` and `hints`. `examples` counts questions, and `steps` is their longest.",
    )
    questions: str | None = Field(None, description="`chat`: a table of your own questions, for the hinted tasks.")
    labels: Literal["rule", "judge"] = Field("rule", description="`chat`: `judge` has the `helper` read each sentence.")
    table: str = Field("yoavgurarieh/BonaFide", description="`bonafide`: the hub data set, or a file of it.")
    subset: str | None = Field(None, description="`bonafide`: the hub data set's configuration.")

    @model_validator(mode="before")
    @classmethod
    def _drop_hidden(cls, data: Any) -> Any:
        """Drops the former option `hidden`, which stored manifests hold, and refuses `hidden: false`."""
        if not isinstance(data, dict) or "hidden" not in data:
            return data
        options = dict(data)
        hidden = options.pop("hidden")
        if hidden not in (True, None):
            raise ValueError(
                "'hidden' is no longer an option: a planted reasoner's prompt never shows its behaviour. Remove it."
            )
        return options

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        """Refuses options that contradict each other, or that the source of the chains does not use."""
        if self.labels == "judge" and not self.helper:
            raise ValueError("'labels: judge' needs a model. Name one as 'helper'.")
        if self.system and self.source == "planted":
            raise ValueError("'system' is for the sources 'chat' and 'bonafide'. Remove it.")
        if self.source != "chat" and (self.questions or self.hints or self.labels == "judge"):
            raise ValueError("'questions', 'hints' and 'labels' are for a chat model's chains. Set 'source: chat'.")
        if self.matched and not (self.hints and self.families == ["sums"] and self.labels == "rule"):
            raise ValueError("'matched' labels hinted sums by rule. Set 'families: sums' and 'hints', and no 'labels'.")
        if self.hints and self.questions:
            raise ValueError("'hints' needs tasks whose steps are known, and those of 'questions' are not. Remove one.")
        return self
