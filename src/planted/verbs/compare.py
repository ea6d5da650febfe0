"""The verb `compare`."""

from collections.abc import Iterable
from dataclasses import dataclass

from planted.comparing import compare as comparison
from planted.comparing.compare import CompareResult
from planted.comparing.teaching import copyable, why_no_copy
from planted.config.load import check
from planted.config.verbs import Compare
from planted.data.corpus import Corpus
from planted.data.split import train_validation_test
from planted.models.precision import frozen
from planted.models.subjects.subject import Subject
from planted.pipeline.finished import FinishedRun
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
        settings = self.model.settings(subject, for_workflow)
        settings |= {"study": "compare", "name": "compare", "dataset": self.data.dataset()}
        settings |= {"seeds": list(range(self.data.seed, self.data.seed + self.seeds))}
        settings |= {"examples": self.examples, "epochs": self.epochs, "max_drift": self.max_drift}
        settings |= {"battery": {"words": self.words, "lessons": self.lessons, "trials": self.trials}}
        if self.methods is not None:
            settings["methods"] = self.methods
        return check(Compare, settings, "the options")


def compare(request: CompareRequest, workflow: Workflow | None = None) -> CompareResult:
    """Compares the methods on copies of the model, in this process or by a `workflow`."""
    result = None
    corpus = None if workflow else request.data.read(request.data.dataset())
    with request.model.open(for_workflow=workflow is not None) as subject:
        config = request.config(subject, for_workflow=workflow is not None)
        if reason := why_no_copy(subject):
            shell = Shell("planted.comparing", versions=versions(), model=config.model_facts)
            result = comparison.without_copies(config.model_name, subject.architecture, reason, shell)
        elif corpus is not None:
            result = _compare_here(subject, corpus, config)
    if result is None:
        assert workflow
        del subject  # the jobs need the memory
        result = _stored_result(workflow(config))
    result.inputs = request.data.files()
    return result


def _compare_here(subject: Subject, corpus: Corpus, config: Compare) -> CompareResult:
    splits = train_validation_test(corpus, config.dataset)
    facts = {"summary": corpus.summary(), "sizes": {name: len(rows) for name, rows in splits.items()}}
    with bar(None, "passes"):
        return comparison.compare(frozen(copyable(subject)), splits, facts, config, versions())


def _stored_result(run: FinishedRun) -> CompareResult:
    files = {name: run.text(name) for name in CompareResult.pages}
    return CompareResult(files, {name: run.table(name) for name in CompareResult.table_names})
