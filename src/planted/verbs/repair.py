"""The verb `repair`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from planted.config.auditing import Repairing
from planted.config.load import check
from planted.config.verbs import Repair
from planted.cues.files import named_cues
from planted.data.corpus import Corpus
from planted.data.split import train_validation_test
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.export import origin_of
from planted.models.subjects.load import load_classifier
from planted.pipeline.jobs import versions
from planted.progress import bar
from planted.repairing.proof import prove
from planted.repairing.result import RepairResult
from planted.repairing.trainer import RepairTrainer, choose, trainable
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
        if os.path.isdir(os.path.expanduser(self.model.name)):
            inputs.append(Path(self.model.name))
        return inputs

    def options(self) -> Repairing:
        settings = named_cues(self.cues) | {"steps": self.steps, "labels": self.labels or {}, "seed": self.data.seed}
        if self.strategies:
            one = isinstance(self.strategies, str)
            settings["strategies"] = self.strategies if one else list(dict.fromkeys(self.strategies))
        return check(Repairing, settings, "the options")


def repair(request: RepairRequest, workflow: Workflow | None = None, out: Path | None = None) -> RepairResult:
    """Repairs a copy of the model, in this process or by a `workflow`. `out` is checked before the work starts."""
    options, shell = request.options(), Shell("planted.repairing", versions=versions())
    corpus = None if workflow else request.data.read(request.data.dataset())
    with request.model.open(for_workflow=workflow is not None) as subject:
        original = trainable(subject)
        origin = origin_of(original)
        inputs = request.inputs() + ([origin.folder] if origin.folder else [])
        if out:
            OutputFolder(out, RepairResult.verb, inputs).check(RepairResult.names)
        settings = request.model.settings(original, for_workflow=workflow is not None)
        settings |= {"study": "repair", "options": options, "dataset": request.data.dataset()}
        config = check(Repair, settings, "the options")
        if corpus is not None:
            proof, repaired = _repair_here(frozen(original), corpus, config)
    if workflow is not None:
        del subject, original  # the jobs need the memory
        run = workflow(config)
        proof, repaired = run.table("reliance"), load_classifier(run.artifact("export"))
        shell.records = run.records()
    shell.model = config.model_facts
    result = RepairResult(proof, repaired, origin, shell)
    result.inputs = inputs
    return result


def _repair_here(original: Classifier, corpus: Corpus, config: Repair) -> tuple[pa.Table, Classifier]:
    """Runs the trainings one after the other, and returns the proof and the repaired model."""
    splits, summary = train_validation_test(corpus, config.dataset), corpus.summary()
    with bar(None, "passes"):
        trainer = RepairTrainer(original, splits, summary, config.options)
        trials = [trainer.train(strategy, "trial")[1] for strategy in config.options.strategies]
        strategy = choose(trials)
        repaired = trainer.train(strategy, "repaired")[0]
        assert repaired
        models = {"before": original, "after": repaired}
        if held_out := trainer.train(strategy, "twin")[0]:
            models["held_out"] = held_out
        if control := trainer.train(strategy, "control")[0]:
            models["control"] = control
        predictors = {side: Predictor(model) for side, model in models.items()}
        return prove(predictors, splits, summary, config.options, trials), repaired
