"""The work of `compare`, which the command and the Python function share."""

from collections.abc import Iterable
from dataclasses import dataclass

from planted.comparing import compare as comparison
from planted.comparing.compare import CompareResult
from planted.comparing.teaching import copyable, why_no_copy
from planted.config.load import check
from planted.config.verbs import Compare
from planted.data.split import train_validation_test
from planted.models.precision import frozen
from planted.models.subjects.subject import Subject
from planted.pipeline.jobs import versions
from planted.progress import bar
from planted.report.page import Shell
from planted.verbs.request import DataRequest, ModelRequest, Workflow


@dataclass(frozen=True)
class CompareRequest:
    """A comparison as the user asked for it. `planted.compare` describes the fields."""

    model: ModelRequest
    data: DataRequest
    methods: str | Iterable[str] | None
    seeds: int
    examples: int
    words: int
    lessons: int
    epochs: int
    trials: int
    max_drift: float

    def config(self, subject: Subject, for_workflow: bool) -> Compare:
        """Returns the request as a checked config. `for_workflow` says that jobs will load the model again."""
        settings = self.model.settings(subject, for_workflow)
        settings |= {
            "study": "compare",
            "name": "compare",
            "dataset": self.data.dataset(),
            "seeds": list(range(self.data.seed, self.data.seed + self.seeds)),
            "examples": self.examples,
            "epochs": self.epochs,
            "max_drift": self.max_drift,
            "battery": {"words": self.words, "lessons": self.lessons, "trials": self.trials},
        }
        if self.methods is not None:
            settings["methods"] = self.methods
        return check(Compare, settings, "the options")


def compare(request: CompareRequest, workflow: Workflow | None = None) -> CompareResult:
    """Compares the methods on copies of the model, in this process or by a `workflow`.

    For a model that cannot be copied and trained, the result says why, and names no method.
    """
    result = _compare_in_process(request) if workflow is None else _compare_by_workflow(request, workflow)
    result.inputs = request.data.files()
    return result


def _compare_in_process(request: CompareRequest) -> CompareResult:
    """Trains and explains all copies of the model here, and caches nothing."""
    corpus = request.data.read(request.data.dataset())  # first, so that faulty data is refused before a model loads
    with request.model.open() as subject:
        config = request.config(subject, for_workflow=False)
        reason = why_no_copy(subject)
        if reason:
            return _result_without_verdict(subject, config, reason)
        splits = train_validation_test(corpus, config.dataset)
        split_sizes = {name: len(rows) for name, rows in splits.items()}
        corpus_record = {"summary": corpus.summary(), "sizes": split_sizes}
        with bar(None, "passes"):
            return comparison.compare(frozen(copyable(subject)), splits, corpus_record, config, versions())


def _compare_by_workflow(request: CompareRequest, workflow: Workflow) -> CompareResult:
    """Checks the model here, has the workflow's jobs train and explain its copies, and reads what they wrote."""
    with request.model.open(for_workflow=True) as subject:
        config = request.config(subject, for_workflow=True)
        reason = why_no_copy(subject)
        if reason:
            return _result_without_verdict(subject, config, reason)
    del subject  # the jobs need the memory
    run = workflow(config)
    files = {name: run.text(name) for name in CompareResult.pages}
    tables = {name: run.table(name) for name in CompareResult.table_names}
    return CompareResult(files, tables)


def _result_without_verdict(subject: Subject, config: Compare, reason: str) -> CompareResult:
    """Returns the result for a model that cannot be copied and trained, with a page that gives the `reason`."""
    shell = Shell("planted.comparing", versions=versions(), model=config.model_facts)
    return comparison.without_copies(config.model_name, subject.architecture, reason, shell)
