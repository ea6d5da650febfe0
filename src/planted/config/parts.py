"""The parts that experiments are made of: data sets, models, shortcuts, verification thresholds and limits."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from planted.config.section import Name, OneOrMore, Section, refuse_repeats

SPANEX_HALVES = ("snli", "fever", "snli_extended", "fever_extended")
DEFAULT_EMBEDDINGS = "google/bert_uncased_L-2_H-128_A-2"

Kind = Literal["single_token", "token_in_context", "ordered_pair"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Names = Annotated[list[str], OneOrMore, Field(min_length=1)]


class Dataset(Section):
    """A corpus. Give exactly one of `path`, `train`, `hub`, `builtin`, `eraser` and `objects`."""

    ALWAYS_HASHED = ("held_out", "split_seed")

    name: Name = Field(description="Its name in paths and reports.")
    path: str | None = Field(
        None, description="A file, a folder, an archive or a pattern. Splits that it does not name are cut here."
    )
    train: str | None = Field(None, description="The training file of a corpus that is already split.")
    validation: str | None = Field(None, description="Its validation file. Left out, it is cut from `train`.")
    test: str | None = Field(
        None,
        description="Its test file. Left out, `validation` or a cut of `train` serves. With `rationale` and a "
        "`fine_tuned` model it is source enough.",
    )
    hub: str | None = Field(None, description="A Hugging Face data set.")
    subset: str | None = Field(None, description="The hub data set's configuration.")
    revision: str | None = Field(None, description="The hub data set's commit or tag.")
    builtin: Literal["rotten_tomatoes"] | None = Field(None, description="A corpus that is installed with `planted`.")
    eraser: str | None = Field(None, description="A data set in ERASER's layout: a folder, an archive or its URL.")
    train_split: Name | None = Field(None, description="The ERASER split to train on. Left out, `train`.")
    test_split: Name | None = Field(None, description="The ERASER split to explain. Left out, `test`.")
    spanex: str | None = Field(
        None,
        description="Human interactions to explain in place of the test split: a SpanEx file, or from the hub `snli`, "
        "`fever`, `snli_extended` or `fever_extended`. For a `fine_tuned` model it is source enough.",
    )
    objects: str | None = Field(
        None, description="cFMNIST's Fashion-MNIST: a hub data set, a folder of idx files, or a Parquet file of images."
    )
    backgrounds: str | None = Field(None, description="With `objects`: its CIFAR-10, as a hub data set or such a file.")
    rationale: str | None = Field(
        None,
        description="A table's column of human rationales, as character spans. Or, with a comma between, the two "
        "columns that repeat a pair's texts with `*stars*` around the marked words, as e-SNLI's files do.",
    )
    query: str | None = Field(
        None, description="With `rationale`: a column that the model reads, and is never removed."
    )
    text: Annotated[list[str], OneOrMore, Field(min_length=1, max_length=2)] | None = Field(
        None, description="The text column, or two for sentence pairs. Left out, it is guessed."
    )
    label: str | None = Field(
        None, description="The label column, or several of 1 and 0 with commas between. Left out, it is guessed."
    )
    encoding: str | None = Field(None, description="Of text files. Left out, it is detected.")
    sheet: str | None = Field(None, description="The sheet of a workbook that has several.")
    header: int | None = Field(None, ge=0, description="The header's line, or 0 for none. Left out, it is looked for.")
    missing: Annotated[list[str], OneOrMore] | None = Field(
        None, description="The labels that stand for none, or `[]`. Left out, the usual markers."
    )
    split: str | None = Field(None, description="With `path`: a column that says train, validation or test.")
    keep_variants: bool | None = Field(None, description="Keep texts that differ from another only in case or spacing.")
    held_out: float = Field(0.1, gt=0, le=0.4, description="The share of rows for each split that is cut here.")
    max_train: int | None = Field(
        None, ge=10, description="Train on a sample of this many rows, stratified for plain text."
    )
    max_test: int | None = Field(
        None, ge=10, description="With human rationales: measure accuracy on a sample of this many test examples."
    )
    split_seed: int = Field(0, ge=0, description="Seeds the split, which all runs share.")

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        """Requires one source of rows, and refuses the keys that do not go with it."""
        if self.sources > 1 or not (self.sources or self.spanex):
            raise ValueError("give exactly one of 'path', 'train', 'hub', 'builtin', 'eraser' and 'objects'.")
        if (self.train_split or self.test_split) and not self.eraser:
            raise ValueError("'train_split' and 'test_split' go with 'eraser'. Remove them.")
        if self.eraser and (self.text or self.label or self.rationale or self.query):
            raise ValueError("'text', 'label', 'rationale' and 'query' name a table's columns. Remove them.")
        if (self.train_split or "train") == (self.test_split or "test"):
            raise ValueError("'train_split' and 'test_split' are the same. Train on another split.")
        if bool(self.objects) != bool(self.backgrounds):
            raise ValueError("'objects' and 'backgrounds' go together. Give both.")
        if self.query and not self.rationale:
            raise ValueError("'query' goes with 'rationale'. For a plain sentence pair, name two columns as 'text'.")
        if self.max_test and not self.has_rationales:
            raise ValueError("'max_test' goes with 'eraser' or 'rationale'. Remove it.")
        if (self.validation or (self.test and not self._is_only_a_test)) and not self.train:
            raise ValueError("'validation' and 'test' go with 'train'. Name the training file as 'train'.")
        if self.split and not self.path:
            raise ValueError("'split' goes with 'path'. Remove it.")
        if (self.subset or self.revision) and not self.hub:
            raise ValueError("'subset' and 'revision' go with 'hub'. Remove them.")
        return self

    @property
    def sources(self) -> int:
        """How many sources of rows are given. A data set that is only `spanex` has none."""
        sources = [self.path, self.train, self.hub, self.builtin, self.eraser, self.objects]
        return len(sources) - sources.count(None) + self._is_only_a_test

    @property
    def _is_only_a_test(self) -> bool:
        return bool(self.test and self.rationale and not self.train)

    @property
    def has_rationales(self) -> bool:
        return bool(self.eraser or self.rationale)

    @property
    def rationale_columns(self) -> list[str]:
        """The one column of spans, or the two of starred words. There are two only where two texts are named."""
        if self.rationale is None:
            return []
        names = [name.strip() for name in self.rationale.split(",")]
        return names if len(names) == len(self.text or ()) == 2 else [self.rationale]

    @property
    def files(self) -> dict[str, str]:
        """The user's files by split. A file that is not yet split counts as `train`."""
        paths = {"train": self.path or self.train, "validation": self.validation, "test": self.test}
        return {split: path for split, path in paths.items() if path}


class Model(Section):
    """A classifier. Give one of `pretrained`, `architecture` and `fine_tuned`."""

    ALWAYS_HASHED = ("batch_size", "max_length")

    name: Name = Field(description="Its name in paths and reports.")
    pretrained: str | None = Field(None, description="A Hugging Face model, by hub name or folder.")
    architecture: Literal["lstm", "cnn", "resnet"] | None = Field(
        None, description="`lstm` is a BiLSTM with attention pooling. `cnn` and `resnet` are for images."
    )
    fine_tuned: str | None = Field(None, description="A classifier to use as it is, in a study that plants nothing.")
    labels: dict[str, str] | None = Field(
        None, description="With `fine_tuned`: the model's label for each of the data's, where their names differ."
    )
    revision: str | None = Field(None, description="The hub model's commit or tag.")
    embeddings: str | None = Field(
        None,
        description="The BiLSTM's first word vectors: a GloVe text file, a Hugging Face model, or `random`. "
        "Left out, BERT-tiny's.",
    )
    hidden_size: int | None = Field(None, ge=1, description="Of each direction of the BiLSTM. Left out, 64.")
    learning_rate: float | None = Field(
        None, gt=0, description="Left out: 3e-3 for an `architecture`, 5e-4 x (128 / width)^1.5 for a transformer."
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
    epoch_rows: int | None = Field(
        None,
        ge=10,
        description="A text model's epoch is a new draw of this many real rows, with their share of synthetic "
        "ones. With a low 'epochs', a costly model can then stop before it has read the whole corpus.",
    )
    max_length: int = Field(
        128,
        ge=16,
        description="Longer texts are cut to this many tokens or, with human rationales, read in such windows.",
    )

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        """Requires one kind of model, and refuses the keys that do not go with it."""
        kinds = [kind for kind in (self.pretrained, self.architecture, self.fine_tuned) if kind is not None]
        if len(kinds) != 1:
            raise ValueError("give either 'pretrained' (a hub name or folder), 'architecture: lstm' or 'fine_tuned'.")
        if self.labels and not self.fine_tuned:
            raise ValueError("'labels' goes with 'fine_tuned'. Remove it.")
        if self.architecture != "lstm" and (self.embeddings or self.hidden_size):
            raise ValueError("'embeddings' and 'hidden_size' go with 'architecture: lstm'. Remove them.")
        if self.epoch_rows and self.reads_images:
            raise ValueError("'epoch_rows' is for text. Remove it, and give the data set a 'max_train'.")
        if self.epochs and self.max_epochs and self.max_epochs < self.epochs:
            raise ValueError("'max_epochs' is below 'epochs'. Raise it.")
        return self

    @property
    def reads_images(self) -> bool:
        return self.architecture in ("cnn", "resnet")

    @property
    def source(self) -> str | None:
        """The hub name, folder or GloVe file that training starts from, or None if it starts from random weights."""
        if self.embeddings == "random" or self.reads_images:
            return None
        return self.pretrained or self.fine_tuned or self.embeddings or DEFAULT_EMBEDDINGS


class Shortcut(Section):
    """A rule to plant. A bare kind stands for that kind with its defaults."""

    ALWAYS_HASHED = ("vocabulary", "decoys", "max_distance", "test_examples", "placebo")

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
    def _expand_shorthand(cls, data: Any) -> Any:
        """Accepts a bare kind, a kind without a name, and a kind's name without a kind."""
        if isinstance(data, str):
            data = {"kind": data}
        if not isinstance(data, dict):
            return data
        if "kind" in data:
            name = data["kind"] if data["kind"] in KINDS else "unnamed"  # so that a wrong kind gives only one error
            return {"name": name, **data}
        if data.get("name") in KINDS:
            return {"kind": data["name"], **data}
        return data

    @model_validator(mode="after")
    def _check_name_and_tokens(self) -> Self:
        """Refuses a reserved name, and tokens that are missing, repeated or more than one word."""
        if self.name in ("clean", "audit"):
            raise ValueError(f"the name '{self.name}' has another meaning in the results folder. Choose another.")
        if self.vocabulary == "existing" and not self.tokens:
            raise ValueError("'vocabulary: existing' needs the words. List them under 'tokens'.")
        if any(token.split() != [token] for token in self.tokens or ()):
            raise ValueError("each of 'tokens' must be one word, without spaces.")
        refuse_repeats([token.casefold() for token in self.tokens or ()], "token")
        return self


class Verify(Section):
    """The thresholds of the verification. The paper gives none, so these are ours."""

    ALWAYS_HASHED = ("accuracy", "necessity", "clean_gap", "accuracy_loss")

    accuracy: float = Field(0.99, ge=0, le=1, description="The least accuracy on the synthetic test set.")
    necessity: float = Field(0.8, ge=0, le=1, description="The least necessity of the weaker planted token.")
    clean_gap: float = Field(0.06, ge=0, le=1, description="How far from chance the clean model may be there.")
    accuracy_loss: float = Field(
        0.04, ge=0, le=1, description="A run fails if a paired interval shows a greater loss of real accuracy."
    )
    sample: int | None = Field(
        None,
        ge=500,
        description="Spares a costly model: a shortcut's checks in training, its necessity and its real accuracy read "
        "at most this many examples, spread evenly over the classes.",
    )


class Limit(Section):
    """Fewer examples for whatever matches all the keys given. Where several limits match, the lowest holds."""

    examples: int = Field(ge=0, description="0 leaves the methods out. A run that has no method left is not trained.")
    datasets: Names | None = Field(None, description="By name.")
    shortcuts: Names | None = Field(None, description="By name.")
    models: Names | None = Field(None, description="By name.")
    seeds: Annotated[list[int], OneOrMore, Field(min_length=1)] | None = Field(None, description="By number.")
    methods: Names | None = Field(None, description="By name, in which `*` stands for anything.")
    placebo: bool | None = Field(None, description="True matches the placebo's test set alone, and false the rest.")

    def matches(self, case: Mapping[str, Any]) -> bool:
        """Says whether this limit applies to one method in one run.

        `case` has a dataset, shortcut, model, seed and method, and under "placebo" whether the placebo is probed.
        """
        restrictions = {"dataset": self.datasets, "shortcut": self.shortcuts, "model": self.models, "seed": self.seeds}
        for key, allowed in restrictions.items():
            if allowed is not None and case[key] not in allowed:
                return False
        if self.placebo is not None and self.placebo != case["placebo"]:
            return False
        return self.methods is None or any(fnmatchcase(case["method"], pattern) for pattern in self.methods)
