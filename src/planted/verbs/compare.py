"""The work of `compare`, which the command and the Python function share."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from planted.comparing import compare as comparison
from planted.comparing.compare import CompareResult
from planted.comparing.sizing import Sizes, Wishes, default_planting, fit_to_budget, seconds_per_token
from planted.comparing.teaching import copyable, why_no_copy
from planted.config.battery import PlantingChoice
from planted.config.load import check
from planted.config.sizes import EXAMPLES, SEEDS
from planted.config.verbs import Compare
from planted.data.rows import Row
from planted.data.split import train_validation_test
from planted.errors import PlantedError
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.subject import Subject
from planted.pipeline.jobs import versions
from planted.progress import bar, log_wait
from planted.report.page import Shell
from planted.verbs.request import DataRequest, ModelRequest, Workflow, check_choice


@dataclass(frozen=True)
class CompareRequest:
    """A comparison as the user asked for it. `planted.compare` describes the fields."""

    model: ModelRequest
    data: DataRequest
    methods: str | Iterable[str] | None
    plant: str
    wishes: Wishes
    epochs: int
    max_drift: float

    def __post_init__(self) -> None:
        check_choice("plant", self.plant, PlantingChoice)
        for name, value in asdict(self.wishes).items():
            if value is not None and value < 1:
                raise PlantedError(f"'{name}' must be at least 1, and is {value}.")

    def config(self, subject: Subject, for_workflow: bool) -> Compare:
        """Returns the request as a checked config, with usual sizes in place of those that the budget is to set.

        `for_workflow` says that jobs will load the model again.
        """
        wishes = self.wishes
        battery = {"words": wishes.words, "lessons": wishes.lessons, "trials": wishes.trials}
        settings = self.model.settings(subject, for_workflow)
        settings |= {
            "study": "compare",
            "name": "compare",
            "dataset": self.data.dataset(),
            "seeds": self._seeds(wishes.seeds or SEEDS),
            "examples": wishes.examples or EXAMPLES,
            "epochs": self.epochs,
            "max_drift": self.max_drift,
            "battery": {name: value for name, value in battery.items() if value},
        }
        if self.plant != "auto":
            settings["plant"] = self.plant
        elif isinstance(subject, Classifier):
            settings["plant"] = default_planting(subject)
        if self.methods is not None:
            settings["methods"] = self.methods
        return check(Compare, settings, "the options")

    def sized(self, config: Compare, sizes: Sizes) -> Compare:
        """Returns the config with the sizes that the budget buys."""
        battery = {"words": sizes.words, "lessons": sizes.lessons, "trials": sizes.trials}
        changes = {
            "seeds": self._seeds(sizes.seeds),
            "examples": sizes.examples,
            "battery": config.battery.model_copy(update=battery),
            "real_texts": sizes.real_texts,
            "real_text_methods": list(sizes.real_text_methods),
            "cut_share": sizes.cut_share,
            "uncut_budget": sizes.uncut_budget,
        }
        return config.model_copy(update=changes)

    def _seeds(self, count: int) -> list[int]:
        return list(range(self.data.seed, self.data.seed + count))


def compare(request: CompareRequest, workflow: Workflow | None = None) -> CompareResult:
    """Plants rules in the model and compares the methods on them, in this process or by a `workflow`.

    For a model that cannot be trained, the result says why, and names no method.
    """
    result = _compare(request, workflow)
    result.inputs = request.data.files()
    return result


def _compare(request: CompareRequest, workflow: Workflow | None) -> CompareResult:
    corpus = request.data.read(request.data.dataset())  # first, so that faulty data is refused before a model loads
    with request.model.open(for_workflow=workflow is not None) as subject:
        config = request.config(subject, for_workflow=workflow is not None)
        reason = why_no_copy(subject)
        if reason:
            return _result_without_verdict(subject, config, reason)
        model = frozen(copyable(subject))
        splits = train_validation_test(corpus, config.dataset)
        sizes = fit_to_budget(model, splits["test"], config.methods, config.plant, request.wishes)
        config = request.sized(config, sizes)
        _announce(model, splits["test"], sizes)
        if workflow is None:
            corpus_record = {"summary": corpus.summary(), "sizes": {name: len(rows) for name, rows in splits.items()}}
            with bar(None, "passes"):
                return comparison.compare(model, splits, corpus_record, config, versions())
    del subject, model, corpus, splits  # the jobs need the memory
    run = workflow(config)
    files = {name: run.text(name) for name in CompareResult.pages}
    tables = {name: run.table(name) for name in CompareResult.table_names}
    return CompareResult(files, tables)


def _announce(model: Classifier, rows: Sequence[Row], sizes: Sizes) -> None:
    """Says what will be done, and how long that takes at the speed that the model has here."""
    seconds = sizes.tokens * seconds_per_token(model, rows, sizes.words)
    lengths = f"cut to {sizes.words} words" if sizes.cut_share else "at their own lengths"
    message = "About %s on this machine's %s: %d seeds, each with up to %d texts, %s."
    log_wait(seconds, message, "CPU" if model.device.type == "cpu" else "GPU", sizes.seeds, sizes.examples, lengths)


def _result_without_verdict(subject: Subject, config: Compare, reason: str) -> CompareResult:
    """Returns the result for a model that cannot be copied and trained, with a page that gives the `reason`."""
    shell = Shell("planted.comparing", versions=versions(), model=config.model_facts)
    return comparison.without_copies(config.model_name, subject.architecture, reason, shell)
