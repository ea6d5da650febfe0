"""The config model.

An artifact's hash covers the keys that are not null. A key added in a later release must therefore default to null,
or every stored artifact would change its name.
"""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from planted.config.methods import parse_method
from planted.errors import suggest

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
KINDS = ("single_token", "token_in_context", "ordered_pair")
DEFAULT_EMBEDDINGS = "google/bert_uncased_L-2_H-128_A-2"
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

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", max_length=80)]
Kind = Literal["single_token", "token_in_context", "ordered_pair"]
Precision = Literal["auto", "fp32", "bf16"]
Device = Literal["auto", "cpu", "cuda", "mps"]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


def _refuse_repeats(values: list[Any], what: str) -> None:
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


class Dataset(Section):
    """A corpus. Give exactly one of `path`, `train`, `hub` and `builtin`."""

    name: Name = Field(description="Its name in paths and reports.")
    path: str | None = Field(None, description="One file, which is split here.")
    train: str | None = Field(None, description="The training file of a corpus that is already split.")
    validation: str | None = Field(None, description="Its validation file. Left out, it is cut from `train`.")
    test: str | None = Field(None, description="Its test file. Left out, `validation` or a cut of `train` serves.")
    hub: str | None = Field(None, description="A Hugging Face data set.")
    subset: str | None = Field(None, description="The hub data set's configuration.")
    revision: str | None = Field(None, description="The hub data set's commit or tag.")
    builtin: Literal["rotten_tomatoes"] | None = Field(None, description="A corpus that is installed with `planted`.")
    text: Annotated[list[str], OneOrMore, Field(min_length=1, max_length=2)] | None = Field(
        None, description="The text column, or two for sentence pairs. Left out, it is guessed."
    )
    label: str | None = Field(None, description="The label column. Left out, it is guessed.")
    encoding: str | None = Field(None, description="Of text files that are not UTF-8, UTF-16 or cp1252.")
    sheet: str | None = Field(None, description="The sheet of a workbook that has several.")
    held_out: float = Field(0.1, gt=0, le=0.4, description="The share of rows for each split that is cut here.")
    max_train: int | None = Field(None, ge=10, description="Train on a stratified sample of this many rows.")
    split_seed: int = Field(0, ge=0, description="Seeds the split, which all runs share.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.path, self.train, self.hub, self.builtin)) != 1:
            raise ValueError("give exactly one of 'path', 'train', 'hub' and 'builtin'.")
        if (self.validation or self.test) and not self.train:
            raise ValueError("'validation' and 'test' go with 'train'. Name the training file as 'train'.")
        if (self.subset or self.revision) and not self.hub:
            raise ValueError("'subset' and 'revision' go with 'hub'. Remove them.")
        return self

    @property
    def files(self) -> dict[str, str]:
        """The user's files by split. A file that is not yet split counts as `train`."""
        named = {"train": self.path or self.train, "validation": self.validation, "test": self.test}
        return {split: path for split, path in named.items() if path}


class Model(Section):
    """A classifier to train. Give either `pretrained` or `architecture: lstm`."""

    name: Name = Field(description="Its name in paths and reports.")
    pretrained: str | None = Field(None, description="A Hugging Face model, by hub name or folder.")
    architecture: Literal["lstm"] | None = Field(None, description="A BiLSTM with attention pooling.")
    revision: str | None = Field(None, description="The hub model's commit or tag.")
    embeddings: str | None = Field(
        None,
        description="The BiLSTM's first word vectors: a GloVe text file, a Hugging Face model, or `random`. "
        "Left out, BERT-tiny's.",
    )
    hidden_size: int | None = Field(None, ge=1, description="Of each direction of the BiLSTM. Left out, 64.")
    learning_rate: float | None = Field(
        None, gt=0, description="Left out: 3e-3 for the BiLSTM, 5e-4 x (128 / width)^1.5 for a transformer."
    )
    batch_size: int = Field(32, ge=1, description="Examples in a training step.")
    epochs: int | None = Field(
        None, ge=1, description="Every model trains this long. Left out, enough for 20,000 real rows (2 to 20)."
    )
    max_epochs: int | None = Field(
        None,
        ge=1,
        description="The budget of a model whose shortcut has not verified. Left out, enough for 150,000 real rows "
        "(4 to 60).",
    )
    max_length: int = Field(128, ge=16, description="Longer texts are cut to this many tokens.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.pretrained is None) == (self.architecture is None):
            raise ValueError("give either 'pretrained' (a hub name or folder) or 'architecture: lstm'.")
        if self.pretrained and (self.embeddings or self.hidden_size):
            raise ValueError("'embeddings' and 'hidden_size' go with 'architecture: lstm'. Remove them.")
        if self.epochs and self.max_epochs and self.max_epochs < self.epochs:
            raise ValueError("'max_epochs' is below 'epochs'. Raise it.")
        return self

    @property
    def source(self) -> str | None:
        """The hub name, folder or GloVe file that training starts from."""
        return None if self.embeddings == "random" else self.pretrained or self.embeddings or DEFAULT_EMBEDDINGS


class Shortcut(Section):
    """A rule to plant. A bare kind stands for that kind with its defaults."""

    name: Name = Field(description="Its name in paths and reports. Left out, the kind.")
    kind: Kind = Field(description="The rule.")
    tokens: list[str] | None = Field(
        None,
        description="One indicator for each class, in label order; for `token_in_context`, then the context token. "
        "Left out, `[#0]`, `[#1]`, ... and `[#c]`.",
    )
    vocabulary: Literal["new", "existing"] = Field(
        "new", description="`existing` plants `tokens` as ordinary words, with no new vocabulary entries."
    )
    share: float | None = Field(
        None,
        gt=0,
        le=20,
        description="Synthetic examples added for each real one. Left out, 1; for `ordered_pair` in texts of more than "
        "40 words on average, 3.",
    )
    decoys: float = Field(0.6, ge=0, le=1, description="The share of real examples that get one token of a pair.")
    max_distance: int = Field(50, ge=1, description="The most words from one planted token to the other.")
    plantings: int | None = Field(
        None,
        ge=1,
        description="Fresh plantings, used an epoch each in turn. Left out, enough for 150,000 real rows (1 to 60).",
    )
    test_examples: int = Field(2000, ge=2000, description="The size of the synthetic test and validation sets.")
    placebo: bool = Field(False, description="Also plant a new token that has no relation to the label.")

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            data = {"kind": data}
        if isinstance(data, dict) and "kind" in data:
            return {"name": data["kind"] if data["kind"] in KINDS else "unnamed", **data}
        if isinstance(data, dict) and data.get("name") in KINDS:
            return {"kind": data["name"], **data}
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name in ("clean", "audit"):
            raise ValueError(f"the name '{self.name}' has another meaning in the results folder. Choose another.")
        if self.vocabulary == "existing" and not self.tokens:
            raise ValueError("'vocabulary: existing' needs the words. List them under 'tokens'.")
        if any(token.split() != [token] for token in self.tokens or ()):
            raise ValueError("each of 'tokens' must be one word, without spaces.")
        _refuse_repeats([token.casefold() for token in self.tokens or ()], "token")
        return self


class Verify(Section):
    """Pass marks. The paper gives none, so these are ours."""

    accuracy: float = Field(0.99, ge=0, le=1, description="The least accuracy on the synthetic test set.")
    necessity: float = Field(0.8, ge=0, le=1, description="The least necessity of the weaker planted token.")
    clean_gap: float = Field(0.06, ge=0, le=1, description="How far from chance the clean model may be there.")
    accuracy_loss: float = Field(
        0.04, ge=0, le=1, description="A run fails if a paired interval shows a greater loss of real accuracy."
    )


class Run(Section):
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


class Config(Run):
    """An experiment."""

    study: Literal["shortcuts"] = Field("shortcuts", description="The study to run.")
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], OneOrMore] = Field(
        [0], min_length=1, description="Each seed plants, trains and explains anew."
    )
    datasets: list[Dataset] = Field(min_length=1, description="The corpora.")
    models: list[Model] = Field(min_length=1, description="The classifiers.")
    shortcuts: Annotated[list[Shortcut], OneOrMore] = Field(
        [Shortcut(name=kind, kind=kind) for kind in KINDS],
        min_length=1,
        description="The rules to plant. Left out, all three kinds.",
    )
    methods: Annotated[list[str], OneOrMore] = Field(
        list(DEFAULT_METHODS), min_length=1, description="The salience methods. Left out, those of `config.yaml`."
    )
    examples: int = Field(200, ge=1, description="Synthetic test examples that each run explains.")
    level: Literal["token", "word"] = Field("token", description="Rank tokens, or words by the sum of their tokens.")
    margin: float = Field(0.05, gt=0, lt=1, description="A method shown to be this near the best is as good.")
    verify: Verify = Field(Verify(), description="The pass marks.")

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, names: list[str]) -> list[str]:
        for name in names:
            parse_method(name)
        _refuse_repeats(names, "method")
        return sorted(names)

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: list[int]) -> list[int]:
        _refuse_repeats(seeds, "seed")
        return sorted(seeds)

    @field_validator("datasets", "models", "shortcuts")
    @classmethod
    def _distinct_names(cls, entries: list[Any]) -> list[Any]:
        """Also sorts, so that the order in the file changes nothing."""
        _refuse_repeats([entry.name.lower() for entry in entries], "name")
        return sorted(entries, key=lambda entry: (KINDS.index(getattr(entry, "kind", KINDS[0])), entry.name))

    @model_validator(mode="after")
    def _enough_examples(self) -> Self:
        for shortcut in self.shortcuts:
            if self.examples > shortcut.test_examples:
                raise ValueError(
                    f"'examples' is {self.examples}, but shortcut '{shortcut.name}' has {shortcut.test_examples} test "
                    "examples. Lower 'examples', or raise the shortcut's 'test_examples'."
                )
        return self


class Audit(Run):
    """What `planted audit` hands to the workflow. It is no part of the config file's format."""

    study: Literal["audit"]
    model: str
    dataset: Dataset
    out: str
    method: str
    reason: str  # why this method
    accepted: list[str]
    examples: int = Field(ge=10)
    trials: int = Field(ge=1)
    shard_examples: int = 10**9  # how many texts there are to share out is not known before they are read
