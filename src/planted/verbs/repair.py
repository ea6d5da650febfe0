"""The verb `repair`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from planted.config.auditing import Repairing
from planted.config.load import check
from planted.config.parts import Dataset
from planted.config.verbs import Repair
from planted.cues.files import audited_patterns, named_cues
from planted.data.corpus import Corpus
from planted.data.rows import Row
from planted.data.split import train_validation_test
from planted.errors import PlantedError
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.estimator import Estimator
from planted.models.subjects.export import origin_of
from planted.models.subjects.load import load_classifier
from planted.models.subjects.subject import Subject
from planted.pipeline.jobs import versions
from planted.progress import bar
from planted.repairing.cleaning import Cleaner, cleaned_table
from planted.repairing.cues import repair_cues
from planted.repairing.proof import prove
from planted.repairing.refit import refit, why_no_refit
from planted.repairing.result import CleaningResult, FineTuned, RepairResult
from planted.repairing.trainer import RepairTrainer, choose, is_trainable
from planted.report.page import Shell
from planted.store.outputs import OutputFolder
from planted.verbs.request import DataRequest, ModelRequest, Workflow, files_among


@dataclass(frozen=True)
class RepairRequest:
    """A repair as the user asked for it. `planted.repair` describes the fields."""

    model: ModelRequest
    data: DataRequest
    cues: Any
    strategies: Sequence[str] | None
    steps: int
    labels: Mapping[Any, str] | None

    def inputs(self) -> list[Path]:
        inputs = [*self.data.files(), *files_among(self.cues)]
        if os.path.exists(os.path.expanduser(self.model.name)):
            inputs.append(Path(self.model.name))
        return inputs

    def options(self) -> Repairing:
        settings = named_cues(self.cues) | {"steps": self.steps, "labels": self.labels or {}, "seed": self.data.seed}
        settings["patterns"] = audited_patterns(self.cues)
        if self.strategies:
            one = isinstance(self.strategies, str)
            settings["strategies"] = self.strategies if one else list(dict.fromkeys(self.strategies))
        return check(Repairing, settings, "the options")


def repair(
    request: RepairRequest, workflow: Workflow | None = None, out: Path | None = None
) -> RepairResult | CleaningResult:
    """Cleans the data, and repairs a copy of the model. `out` is checked before the work starts.

    A transformer is trained in this process or by a `workflow`, and any other model always in this process.
    """
    options = request.options()
    shell = Shell("planted.repairing", versions=versions())
    inputs = request.inputs()
    if out:
        OutputFolder(out, RepairResult.verb, inputs).check(RepairResult.names)
    data = _read(request, options, None) if request.model.is_checkpoint else None  # a checkpoint is slow to load
    with request.model.open(for_workflow=workflow is not None) as subject:
        data = data or _read(request, options, subject.text_columns)
        shell.model = request.model.facts(subject)
        origin = origin_of(subject) if is_trainable(subject) else None
        if origin and origin.folder:  # a builder may have loaded it from the folder that is to be written
            inputs.append(origin.folder)
            if out:
                OutputFolder(out, RepairResult.verb, inputs).check(RepairResult.names)
        if not is_trainable(subject):
            result = _without_fine_tuning(subject, data, options, shell)
            result.inputs = inputs
            return result
        settings = request.model.settings(subject, for_workflow=workflow is not None)
        config = check(
            Repair, settings | {"study": "repair", "options": options, "dataset": data.dataset}, "the options"
        )
        if workflow is None:
            proof, repaired = _repair_here(frozen(subject), data, options)
    if workflow is not None:
        del subject  # the jobs need the memory
        run = workflow(config)
        proof, repaired = run.table("reliance"), load_classifier(run.artifact("export"))
        shell.records = run.records()
    assert origin is not None
    result = RepairResult(proof, FineTuned(repaired, origin), data.cleaned, shell)
    result.inputs = inputs
    return result


class _Data(NamedTuple):
    dataset: Dataset
    corpus: Corpus
    splits: dict[str, list[Row]]
    cleaner: Cleaner
    cleaned: pa.Table  # the user's table without the cues


def _read(request: RepairRequest, options: Repairing, model_columns: list[str] | None) -> _Data:
    """Reads, splits and cleans the data."""
    dataset = request.data.dataset(model_columns)
    corpus = request.data.read(dataset)
    splits = train_validation_test(corpus, dataset)
    cues = repair_cues(options, splits["train"], corpus.labels)
    if not cues:
        raise PlantedError("None of the audit's patterns is in this data. Give the data that was audited.")
    cleaner = Cleaner(cues)
    cleaned = cleaned_table(request.data.sheets(dataset), corpus.text_columns, cleaner)
    return _Data(dataset, corpus, splits, cleaner, cleaned)


def _without_fine_tuning(
    subject: Subject, data: _Data, options: Repairing, shell: Shell
) -> RepairResult | CleaningResult:
    """Fits a scikit-learn model anew. For any other, the cleaned data is the whole repair."""
    reason = why_no_refit(subject, data.splits, data.corpus, options)
    if reason:
        return CleaningResult(data.cleaned, reason, shell)
    assert isinstance(subject, Estimator)
    proof, estimator = refit(subject, data.splits, data.corpus, options, data.cleaner)
    return RepairResult(proof, estimator, data.cleaned, shell)


def _repair_here(original: Classifier, data: _Data, options: Repairing) -> tuple[pa.Table, Classifier]:
    """Runs the trainings one after the other, and returns the proof and the repaired model."""
    splits, summary = data.splits, data.corpus.summary()
    with bar(None, "passes"):
        trainer = RepairTrainer(original, splits, summary, options)
        trials = [trainer.train(strategy, "trial")[1] for strategy in options.strategies]
        strategy = choose(trials)
        repaired = trainer.train(strategy, "repaired")[0]
        assert repaired
        models = {"before": original, "after": repaired}
        if held_out := trainer.train(strategy, "twin")[0]:
            models["held_out"] = held_out
        if control := trainer.train(strategy, "control")[0]:
            models["control"] = control
        predictors = {side: Predictor(model) for side, model in models.items()}
        return prove(predictors, splits, summary, options, trials), repaired
