"""The config model."""

from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from planted.config.battery import BATTERY_DEFAULTS, BatteryOptions
from planted.config.consistency import check_across_keys
from planted.config.methods import parse_method
from planted.config.parts import KINDS, Dataset, Limit, Model, Shortcut, Verify
from planted.config.section import Name, OneOrMore, Section, refuse_repeats
from planted.errors import suggest
from planted.studies.guided.config import GUIDED_METHODS, IMAGE_METHODS, Guided
from planted.studies.interactions.config import Interactions
from planted.studies.interactions.method_names import DEFAULT_PAIR_METHODS, parse_pair_method
from planted.studies.prompts.config import PROMPT_METHODS, Prompts
from planted.studies.rationales.config import Rationales
from planted.studies.reasoning.config import Reasoning
from planted.studies.reasoning.metric_names import CHAIN_METRICS, parse_chain_metric

DEFAULT_METHODS = (
    "grad-l1-logit",
    "grad-l2-logit",
    "grad-l2-prob",
    "grad-mean-logit",
    "gxi-logit",
    "gxi-prob",
    "ig-zero-100-logit",
    "ig-mask-100-logit",
    "lime-unk-100",
    "lime-unk-300",
    "random",
)

_NOT_REQUIRED = {"reasoning": ("datasets", "models"), "prompts": ("datasets",)}
_METHOD_PARSERS = {"interactions": parse_pair_method, "reasoning": parse_chain_metric}
_STUDY_METHODS = {
    "interactions": DEFAULT_PAIR_METHODS,
    "guided": GUIDED_METHODS,
    "reasoning": tuple(CHAIN_METRICS),
    "prompts": PROMPT_METHODS,
}

Study = Literal["shortcuts", "rationales", "interactions", "guided", "reasoning", "prompts"]  # folders in studies
Precision = Literal["auto", "fp32", "bf16"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class WorkflowConfig(Section):
    """What every run of the workflow has."""

    name: Name = Field("default", description="Names the report's folder. Left out, the config file's name.")
    results: str = Field("results", min_length=1, description="Where everything is written.")
    precision: Precision = Field("auto", description="Of the model while it is explained.")
    device: Device = Field("auto", description="`auto` takes CUDA, then MPS, then the CPU.")
    threads: int = Field(1, ge=1, description="For each job that runs a model.")
    gpu_jobs: int = Field(1, ge=1, description="Jobs that may share one local GPU. Small models leave most of it idle.")
    token_budget: int | None = Field(
        None, ge=1, description="Tokens in a batch of passes. Left out, it follows the model and the device."
    )
    shard_examples: int = Field(
        500, ge=25, multiple_of=25, description="More `examples` than this are explained in several jobs."
    )
    rerun_outdated: bool = Field(
        False, exclude=True, description="Make again what other code, or another torch or transformers, has made."
    )


def _has_images(info: ValidationInfo) -> bool:
    """Says whether any of the data sets that have been validated so far holds images."""
    return any(dataset.objects for dataset in info.data.get("datasets", ()))


class Config(WorkflowConfig):
    """An experiment."""

    study: Study = Field("shortcuts", description="The study to run. Its own options go under a key of its name.")
    seeds: Annotated[list[Seed], OneOrMore] = Field(
        [0], min_length=1, description="Each seed plants, trains and explains anew."
    )
    datasets: list[Dataset] = Field(
        [], validate_default=True, description="The corpora. Every study but `reasoning` and `prompts` needs one."
    )
    models: list[Model] = Field(
        [], validate_default=True, description="The models. Every study but `reasoning` needs one."
    )
    shortcuts: Annotated[list[Shortcut], OneOrMore] = Field(
        [Shortcut(name=kind, kind=kind) for kind in KINDS],
        min_length=1,
        description="Without a `battery`: the rules to plant, each in a model of its own. Left out, all three kinds.",
    )
    battery: BatteryOptions | None = Field(
        None,
        description="Plant many kinds of rule in each model, in ordinary words. `seeds` then defaults to eight, "
        "`examples` to 512, and `methods` to those of the default experiment.",
    )
    methods: Annotated[list[str], OneOrMore] = Field(
        None,
        validate_default=True,
        min_length=1,
        description="The methods to judge. Left out, those of the `protocol` experiment or, for `interactions`, "
        "`guided`, `reasoning` and `prompts`, of the study's bundled one.",
    )
    examples: int = Field(200, ge=1, description="Test examples that each run explains.")
    limits: list[Limit] | None = Field(
        None,
        description="For the study `shortcuts`, and with human rationales: where to explain fewer examples, or none.",
    )
    level: Literal["token", "word"] = Field("token", description="Rank tokens, or words by the sum of their tokens.")
    margin: float = Field(0.05, gt=0, lt=1, description="A method shown to be this near the best is as good.")
    verify: Verify = Field(Verify(), description="The thresholds of the verification.")
    rationales: Rationales = Field(Rationales(), description="The options of that study.")
    interactions: Interactions = Field(Interactions(), description="The options of that study.")
    guided: Guided = Field(Guided(), description="The options of that study.")
    reasoning: Reasoning = Field(Reasoning(), description="The options of that study.")
    prompts: Prompts = Field(Prompts(), description="The options of that study.")

    @model_validator(mode="before")
    @classmethod
    def _apply_battery_defaults(cls, data: Any) -> Any:
        """Reads `battery: true` and `false`, and gives an experiment with a battery its own default sizes."""
        if not isinstance(data, dict) or data.get("battery") is None:
            return data
        if data["battery"] is False or data["battery"] == "false":  # Snakemake's --config gives the word as text
            return data | {"battery": None}
        if data["battery"] is True or data["battery"] == "true":
            data = data | {"battery": {}}
        return BATTERY_DEFAULTS | data

    @field_validator("methods", mode="before")
    @classmethod
    def _default_methods(cls, names: Any, info: ValidationInfo) -> Any:
        """Gives a config that names no methods those of its study."""
        if names is not None:
            return names
        if _has_images(info):
            return list(IMAGE_METHODS)
        return list(_STUDY_METHODS.get(info.data.get("study", ""), DEFAULT_METHODS))

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: list[str], info: ValidationInfo) -> list[str]:
        """Refuses a method that the study does not know or that is named twice, and sorts the rest."""
        study = info.data.get("study")
        if study is None or (study == "guided" and "datasets" not in info.data):
            return names  # another fault leaves it open which names are valid
        parse = _METHOD_PARSERS.get(study, parse_method)
        for name in names:
            if not _has_images(info):
                parse(name)
            elif name not in IMAGE_METHODS:
                raise ValueError(f"'{name}' is no method for images. {suggest(name, IMAGE_METHODS)}")
        refuse_repeats(names, "method")
        return sorted(names)

    @field_validator("datasets", "models")
    @classmethod
    def _required(cls, entries: list[Any], info: ValidationInfo) -> list[Any]:
        """Refuses an empty list, unless the study does without it."""
        not_required = _NOT_REQUIRED.get(info.data.get("study", ""), ())
        if not entries and info.field_name not in not_required:
            raise ValueError("this key is required, with at least one entry. Add it.")
        return entries

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: list[int]) -> list[int]:
        refuse_repeats(seeds, "seed")
        return sorted(seeds)

    @field_validator("datasets", "models", "shortcuts")
    @classmethod
    def _distinct_names(cls, entries: list[Any]) -> list[Any]:
        """Refuses a repeated name, and sorts the entries, so that their order in the file changes nothing."""
        refuse_repeats([entry.name.lower() for entry in entries], "name")
        by_name = sorted(entries, key=lambda entry: entry.name)
        if entries and isinstance(entries[0], Shortcut):
            return sorted(by_name, key=lambda shortcut: KINDS.index(shortcut.kind))
        return by_name

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        check_across_keys(self)
        return self

    @property
    def planner(self) -> str:
        """The `module:function` that adds this experiment's jobs to a plan."""
        return f"planted.studies.{self.study}.plan:add_jobs"

    @property
    def plants_shortcuts(self) -> bool:
        """Whether the experiment trains models on the `shortcuts` or the `battery`."""
        return self.study == "shortcuts" or (self.study == "rationales" and self.rationales.truth == "planted")

    def examples_by_method(self, run: Mapping[str, Any], placebo: bool = False) -> dict[str, int]:
        """Returns the methods that the limits leave to a run, each with its number of examples."""
        counts = {}
        for method in self.methods:
            case = {**run, "method": method, "placebo": placebo}
            count = self.examples
            for limit in self.limits or ():
                if limit.matches(case):
                    count = min(count, limit.examples)
            if count:
                counts[method] = count
        return counts

    @property
    def runs(self) -> list[dict[str, Any]]:
        """Each combination of data set, shortcut, model and seed to which the limits leave a method."""
        runs = []
        for dataset, shortcut, model, seed in product(self.datasets, self.shortcuts, self.models, self.seeds):
            run = {"dataset": dataset.name, "shortcut": shortcut.name, "model": model.name, "seed": seed}
            if self.examples_by_method(run):
                runs.append(run)
        return runs
