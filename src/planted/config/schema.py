"""The config model."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import product
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from planted.config.battery import BATTERY_DEFAULTS, BatteryOptions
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

PROTOCOL_KEYS = ("shortcuts", "limits", "verify")  # those of one rule in each model

_OPTIONAL = (("reasoning", "datasets"), ("reasoning", "models"), ("prompts", "datasets"))
_PARSERS = {"interactions": parse_pair_method, "reasoning": parse_chain_metric}
_STUDY_METHODS = {
    "interactions": DEFAULT_PAIR_METHODS,
    "guided": GUIDED_METHODS,
    "reasoning": tuple(CHAIN_METRICS),
    "prompts": PROMPT_METHODS,
}

Study = Literal["shortcuts", "rationales", "interactions", "guided", "reasoning", "prompts"]  # folders in studies
Precision = Literal["auto", "fp32", "bf16"]
Device = Literal["auto", "cpu", "cuda", "mps"]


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
    return any(dataset.objects for dataset in info.data.get("datasets", ()))


class Config(WorkflowConfig):
    """An experiment."""

    study: Study = Field("shortcuts", description="The study to run. Its own options go under a key of its name.")
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], OneOrMore] = Field(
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
        None, description="For the study `shortcuts`: where to explain fewer examples, or none."
    )
    level: Literal["token", "word"] = Field("token", description="Rank tokens, or words by the sum of their tokens.")
    margin: float = Field(0.05, gt=0, lt=1, description="A method shown to be this near the best is as good.")
    verify: Verify = Field(Verify(), description="The pass marks.")
    rationales: Rationales = Field(Rationales(), description="The options of that study.")
    interactions: Interactions = Field(Interactions(), description="The options of that study.")
    guided: Guided = Field(Guided(), description="The options of that study.")
    reasoning: Reasoning = Field(Reasoning(), description="The options of that study.")
    prompts: Prompts = Field(Prompts(), description="The options of that study.")

    @model_validator(mode="before")
    @classmethod
    def _battery_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("battery") is None:
            return data
        if data["battery"] is False:
            return data | {"battery": None}
        return BATTERY_DEFAULTS | data | ({"battery": {}} if data["battery"] is True else {})

    @model_validator(mode="after")
    def _battery_stands_alone(self) -> Self:
        for key in PROTOCOL_KEYS if self.battery else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"'{key}' does not go with 'battery'. Remove one of the two.")
        if self.battery and not self.plants_shortcuts:
            raise ValueError("this study takes no 'battery'. Remove it.")
        return self

    @field_validator("methods", mode="before")
    @classmethod
    def _usual_methods(cls, names: Any, info: ValidationInfo) -> Any:
        usual = _STUDY_METHODS.get(info.data.get("study", ""), DEFAULT_METHODS)
        return list(IMAGE_METHODS if _has_images(info) else usual) if names is None else names

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: list[str], info: ValidationInfo) -> list[str]:
        study = info.data.get("study")
        if study is None or (study == "guided" and "datasets" not in info.data):
            return names  # another fault leaves it open which names are valid
        for name in names:
            if not _has_images(info):
                _PARSERS.get(study, parse_method)(name)
            elif name not in IMAGE_METHODS:
                raise ValueError(f"'{name}' is no method for images. {suggest(name, IMAGE_METHODS)}")
        refuse_repeats(names, "method")
        return sorted(names)

    @field_validator("datasets", "models")
    @classmethod
    def _required(cls, entries: list[Any], info: ValidationInfo) -> list[Any]:
        if not entries and (info.data.get("study"), info.field_name) not in _OPTIONAL:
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
        """Also sorts, so that the order in the file changes nothing."""
        refuse_repeats([entry.name.lower() for entry in entries], "name")
        return sorted(entries, key=lambda entry: (KINDS.index(getattr(entry, "kind", KINDS[0])), entry.name))

    @property
    def plants_shortcuts(self) -> bool:
        return self.study == "shortcuts" or (self.study == "rationales" and self.rationales.truth == "planted")

    def examples_by_method(self, run: Mapping[str, Any], placebo: bool = False) -> dict[str, int]:
        """The methods that the limits leave to a run, each with its number of examples."""
        counts = {}
        for method in self.methods:
            case = {**run, "method": method, "placebo": placebo}
            counts[method] = min(
                [self.examples, *(limit.examples for limit in self.limits or () if limit.matches(case))]
            )
        return {method: count for method, count in counts.items() if count}

    @property
    def runs(self) -> list[dict[str, Any]]:
        """Each data set, shortcut, model and seed that has a method left."""
        grid = product(self.datasets, self.shortcuts, self.models, self.seeds)
        runs = ({"dataset": d.name, "shortcut": s.name, "model": m.name, "seed": seed} for d, s, m, seed in grid)
        return [run for run in runs if self.examples_by_method(run)]

    @model_validator(mode="after")
    def _limits_apply(self) -> Self:
        if not self.limits:
            return self
        if self.study != "shortcuts":
            raise ValueError("only the study 'shortcuts' takes 'limits'. Remove them.")
        known = {key: [entry.name for entry in getattr(self, key)] for key in ("datasets", "shortcuts", "models")}
        for limit, (key, names) in product(self.limits, (known | {"methods": self.methods}).items()):
            for name in getattr(limit, key) or ():
                if not any(fnmatchcase(other, name) if key == "methods" else other == name for other in names):
                    raise ValueError(f"a limit names '{name}', which is not among the '{key}'. {suggest(name, names)}")
        for limit in self.limits:
            if unknown := set(limit.seeds or ()) - set(self.seeds):
                raise ValueError(
                    f"a limit names the seed {min(unknown)}. Add it to 'seeds', or take it from the limit."
                )
            if limit.placebo and not any(shortcut.placebo for shortcut in self.shortcuts):
                raise ValueError("a limit is for the placebo, but no shortcut has one. Remove that limit.")
        if not self.runs:
            raise ValueError("the 'limits' leave nothing to run. Raise or remove one.")
        return self

    @model_validator(mode="after")
    def _fits_the_study(self) -> Self:
        for study in get_args(Study):
            options = getattr(self, study, None)
            if study != self.study and isinstance(options, Section) and options != type(options)():
                raise ValueError(
                    f"there are options under '{study}', but 'study' is {self.study}. Set 'study: {study}'."
                )
        human = self.study == "rationales" and not self.plants_shortcuts
        for dataset in self.datasets:
            if human and not dataset.has_rationales:
                raise ValueError(
                    f"data set '{dataset.name}' has no rationales. Give 'eraser' or a 'rationale' column, or set "
                    "'rationales: {truth: planted}'."
                )
            if dataset.has_rationales and not human and self.study != "guided":
                raise ValueError(f"data set '{dataset.name}' has human rationales. Set 'study: rationales'.")
        if self.rationales.select_then_predict and not human:
            raise ValueError("'select_then_predict' learns from human rationales. Remove it.")
        as_it_is = (human and not self.rationales.select_then_predict) or (
            self.study == "interactions" and not self.interactions.planted
        )
        for model in self.models:
            if model.fine_tuned and not as_it_is:
                other = ", or set 'interactions: {planted: false}'" if self.study == "interactions" else ""
                raise ValueError(f"this experiment trains '{model.name}'. Write 'pretrained' for 'fine_tuned'{other}.")
        return self

    @model_validator(mode="after")
    def _has_reasoners(self) -> Self:
        source = self.reasoning.source
        if self.study == "prompts" and (self.datasets or not all(model.pretrained for model in self.models)):
            raise ValueError(
                "'prompts' takes 'passages' in place of 'datasets', and models as {name: ..., pretrained: ...}."
            )
        if self.study != "reasoning":
            return self
        if self.datasets or (self.models and source == "planted"):
            raise ValueError("'reasoning' takes no 'datasets', and 'models' only with another 'source'. Remove them.")
        if (source == "chat" and not self.models) or not all(model.pretrained for model in self.models):
            raise ValueError("name each chat model under 'models', as {name: ..., pretrained: ...}.")
        if source == "bonafide" and (len(self.seeds) > 1 or "others" in [model.name for model in self.models]):
            raise ValueError("BonaFide's chains are fixed. Give one seed, and call no model 'others'.")
        return self

    @model_validator(mode="after")
    def _one_kind_of_input(self) -> Self:
        kinds = {bool(dataset.objects) for dataset in self.datasets} | {model.reads_images for model in self.models}
        if len(kinds) > 1:
            raise ValueError("images and text are mixed. Use 'objects' with a cnn or resnet, in a config of their own.")
        if True in kinds and self.study != "guided":
            raise ValueError("only one study takes images. Set 'study: guided'.")
        if self.guided.audit and any(dataset.objects or dataset.has_rationales for dataset in self.datasets):
            raise ValueError("'audit' is for text without rationales of its own. Remove it.")
        if self.guided.remedies and (
            any(dataset.has_rationales for dataset in self.datasets) or any(model.architecture for model in self.models)
        ):
            raise ValueError("'remedies' are for a transformer, and a cue of words. Remove them.")
        return self

    @model_validator(mode="after")
    def _has_pairs_to_score(self) -> Self:
        options, pairs = self.interactions, self.study == "interactions"
        for dataset in self.datasets:
            if dataset.spanex and not pairs:
                raise ValueError(f"data set '{dataset.name}' has human interactions. Set 'study: interactions'.")
            if not dataset.sources and not all(model.fine_tuned for model in self.models):
                raise ValueError(f"SpanEx has nothing to train on. Give data set '{dataset.name}' a 'train' file too.")
            if pairs and not (options.planted or options.perturbation or dataset.spanex):
                raise ValueError(
                    "there is nothing to score. Under 'interactions', turn on 'planted' or 'perturbation'."
                )
            if (
                pairs
                and (options.perturbation or dataset.spanex)
                and (dataset.builtin or len(dataset.text or "ab") < 2)
            ):
                raise ValueError(f"scoring real pairs needs sentence pairs, and '{dataset.name}' has none. Change it.")
        return self

    @model_validator(mode="after")
    def _enough_examples(self) -> Self:
        for shortcut in self.shortcuts if self.plants_shortcuts and not self.battery else ():
            if self.examples > shortcut.test_examples:
                raise ValueError(
                    f"'examples' is {self.examples}, but shortcut '{shortcut.name}' has {shortcut.test_examples} test "
                    "examples. Lower 'examples', or raise the shortcut's 'test_examples'."
                )
        return self
