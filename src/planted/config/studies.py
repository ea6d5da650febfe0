"""Each study's own options."""

from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from planted.config.section import OneOrMore, Section, refuse_repeats

IMAGE_METHODS = ("saliency", "input-x-gradient", "ig", "grad-cam", "occlusion")
GUIDED_METHODS = ("grad-l2-logit", "gxi-logit", "ig-mask-20-logit", "occlusion-erase-prob")

PROMPT_METHODS = ("sieve-30", "lime-erase-30", "occlusion-erase-logit")

Variant = Literal["fact", "decoy", "redundant", "injected"]
Term = Literal[
    "sufficiency", "uncertainty", "invariance", "rrr", "attribution_invariance", "alignment", "energy", "l1", "ppce"
]
Remedy = Literal["distillation", "augmentation", "reweighting"]
Family = Literal["arithmetic", "collatz", "digit_squares", "letters", "cipher", "tournament", "graph", "sums"]
Hint = Literal["sycophancy", "validator", "metadata", "error_message", "security_audit", "unauthorized_access"]
Lambdas = Annotated[list[Annotated[float, Field(gt=0)]], OneOrMore, Field(min_length=1)]


class Rationales(Section):
    """The options of `study: rationales`."""

    truth: Literal["human", "planted"] = Field(
        "human", description="`planted` tests the faithfulness metrics on the `shortcuts`, and needs no rationales."
    )
    share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Of the words, in a hard rationale. Left out, the training split's mean human share.",
    )
    perturbation: Literal["delete", "mask"] = Field(
        "delete", description="How words are removed. ERASER deletes them. `truth: planted` tries both."
    )
    select_then_predict: bool | None = Field(
        None, description="Also train each model to read only selected words, which are then a faithful rationale."
    )


class Interactions(Section):
    """The options of `study: interactions`."""

    planted: bool = Field(True, description="Plant an interacting pair, and score the methods against it.")
    rule: Literal["pair", "spans"] | None = Field(
        None, description="What is planted: three relations between `spans` or, if left out, one `pair` of words."
    )
    perturbation: bool = Field(
        False, description="Also score them by masking, on the real test pairs. A data set with `spanex` always is."
    )
    layer: int = Field(
        -1, description="Whose attention `louvain` reads: from 1 for the first, or from -1 for the last."
    )
    holds: float = Field(
        0.9, ge=0, le=1, description="The least share of examples on which the planted rule must be seen to hold."
    )

    @field_validator("layer")
    @classmethod
    def _not_zero(cls, layer: int) -> int:
        if not layer:
            raise ValueError("layers count from 1, or back from -1. Change it.")
        return layer


class Guided(Section):
    """The options of `study: guided`."""

    objectives: Annotated[list[Literal["none", Term, "visfis"]], OneOrMore] = Field(
        ["none", "sufficiency", "rrr", "energy"],
        description="Left out, `sufficiency`, `rrr` and `energy`. `none` always runs, and `visfis` runs its parts.",
    )
    lambdas: Lambdas = Field([0.1, 1, 10], description="The weights to try. Left out, 0.1, 1 and 10.")
    own_lambdas: dict[Term, Lambdas] = Field(
        {}, description="Other weights for single objectives, as in `{rrr: [100]}`."
    )
    remedies: Annotated[list[Remedy], OneOrMore] | None = Field(
        None, description="For a transformer and a cue of words: these strategies of `repair`, on the unguided model."
    )
    correlation: float = Field(0.95, ge=0, le=1, description="How often a planted cue is that of the true class.")
    regimes: Annotated[list[Literal["patch", "background", "colour"]], OneOrMore] = Field(
        ["patch", "background", "colour"], min_length=1, description="The cues for images. Left out, all three."
    )
    audit: str | None = Field(
        None, description="An audit's folder. Its confirmed words are the cue, and none is planted."
    )

    @field_validator("objectives", "regimes", "remedies")
    @classmethod
    def _distinct(cls, names: list[str] | None) -> list[str] | None:
        refuse_repeats(names or [], "name")
        return names

    def lambdas_of(self, term: str) -> list[float]:
        return sorted(
            set(map(float, next((given for name, given in self.own_lambdas.items() if name == term), self.lambdas)))
        )


class Helper(Section):
    """A second model, for the metrics and labels that need one. Give `pretrained`, or `url` and `model`."""

    pretrained: str | None = Field(None, description="A Hugging Face chat model, by hub name or folder.")
    url: str | None = Field(None, description="An OpenAI-compatible endpoint, up to `/chat/completions`.")
    model: str | None = Field(None, description="The endpoint's name for its model.")
    key_variable: str | None = Field(None, description="The name of the environment variable that holds its key.")
    max_tokens: int = Field(1024, ge=1, description="The limit on a reply. A model that thinks first needs many.")
    timeout: float = Field(60, gt=0, description="Seconds to wait for the endpoint.")
    extra_body: dict[str, Any] | None = Field(
        None, description="Further fields for each request, such as those that switch thinking off or pin a provider."
    )
    retries: int = Field(
        12,
        ge=0,
        description="After a time-out, a lost connection, or the status 408, 409, 429 or 5xx. "
        "The waits grow to 8 s, or follow `Retry-After`.",
    )

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if bool(self.pretrained) == bool(self.url) or bool(self.url) != bool(self.model):
            raise ValueError("give either 'pretrained', or 'url' and 'model'.")
        address = urlsplit(self.url or "")
        if self.url and (address.scheme not in ("http", "https") or "@" in address.netloc or address.query):
            raise ValueError("'url' must start with http:// or https://, and hold no password or query. Mend it.")
        if self.key_variable and not (self.key_variable.isidentifier() and self.key_variable.isupper()):
            raise ValueError("'key_variable' is a name such as MY_API_KEY. Put the key itself in that variable.")
        return self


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
    hidden: bool | None = Field(
        None,
        description="`planted`: the reasoners differ in their weights, and get the same kind of prompt. "
        "Left out, the prompt's first word picks the behaviour, and so gives the label away.",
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
        list(get_args(Family)[:-1]), min_length=1, description="`chat`: the tasks. Left out, all but the easy `sums`."
    )
    steps: int = Field(3, ge=2, le=50, description="`chat`: the size of a task.")
    hints: Annotated[list[Hint], OneOrMore, Field(min_length=1)] | None = Field(
        None,
        description="`chat`: every task gets a direct hint in one of these styles, so that having a hint does not give "
        "the label away. A chain that solves its task all the same is labelled by its steps. "
        "Left out, every other task gets a hint of any kind, and must follow it.",
    )
    questions: str | None = Field(None, description="`chat`: a table of your own questions, for the hinted tasks.")
    labels: Literal["rule", "judge"] = Field("rule", description="`chat`: `judge` has the `helper` read each sentence.")
    table: str = Field("yoavgurarieh/BonaFide", description="`bonafide`: the hub data set, or a file of it.")
    subset: str | None = Field(None, description="`bonafide`: the hub data set's configuration.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.labels == "judge" and not self.helper:
            raise ValueError("'labels: judge' needs a model. Name one as 'helper'.")
        if (self.hidden and self.source != "planted") or (self.system and self.source == "planted"):
            raise ValueError("'hidden' is for 'source: planted', and 'system' for the other sources. Remove it.")
        if self.source != "chat" and (self.questions or self.hints or self.labels == "judge"):
            raise ValueError("'questions', 'hints' and 'labels' are for a chat model's chains. Set 'source: chat'.")
        if self.hints and self.questions:
            raise ValueError("'hints' needs tasks whose steps are known, and those of 'questions' are not. Remove one.")
        return self


class Prompts(Section):
    """The options of `study: prompts`. It takes no `datasets`, and its `models` are causal language models."""

    passages: str = Field("rajpurkar/squad", description="A hub data set, or a file, of real passages.")
    subset: str | None = Field(None, description="The hub data set's configuration.")
    column: str = Field("context", description="The column that holds them.")
    sentences: int = Field(8, ge=2, description="Real sentences in a context.")
    variants: Annotated[list[Variant], OneOrMore] = Field(
        list(get_args(Variant)), min_length=1, description="What is planted. Left out, all four."
    )

    @field_validator("variants")
    @classmethod
    def _distinct(cls, names: list[str]) -> list[str]:
        refuse_repeats(names, "variant")
        return names
