"""The verb `repair`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from planted.config.auditing import Repairing
from planted.config.load import check
from planted.config.parts import Dataset
from planted.config.verbs import Repair
from planted.cues.files import accepted, audited_patterns, named_cues
from planted.data.corpus import Corpus
from planted.data.rows import Row
from planted.data.split import train_validation_test
from planted.errors import PlantedError
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.models.sentence_encoder import ENCODERS
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.estimator import Estimator
from planted.models.subjects.export import Origin, origin_of
from planted.models.subjects.hub import download
from planted.models.subjects.load import load_classifier
from planted.models.subjects.subject import Subject
from planted.models.subjects.transformer import Transformer
from planted.pipeline.jobs import versions
from planted.progress import bar, log
from planted.repairing.cleaning import Cleaner, cleaned_table
from planted.repairing.cues import repair_cues
from planted.repairing.proof import prove
from planted.repairing.refit import refit, why_no_refit
from planted.repairing.relatives import families_to_extend
from planted.repairing.result import FineTuned, RepairOutput, RepairResult, UnprovedResult
from planted.repairing.trainer import Part, RepairTrainer, is_trainable
from planted.repairing.trials import FirstStep, choose
from planted.report.page import Shell
from planted.store.files import read_record
from planted.store.outputs import OutputFolder
from planted.verbs.request import DataRequest, ModelRequest, Workflow, files_among

_Output = TypeVar("_Output", bound=RepairOutput)


@dataclass(frozen=True)
class RepairRequest:
    """A repair as the user asked for it. `planted.repair` describes the fields."""

    model: ModelRequest
    data: DataRequest
    cues: Any
    strategies: Sequence[str] | None
    steps: int
    labels: Mapping[Any, str] | None
    accept: Any = None

    def inputs(self) -> list[Path]:
        inputs = [*self.data.files(), *files_among(self.cues, self.accept)]
        if os.path.exists(os.path.expanduser(self.model.name)):
            inputs.append(Path(self.model.name))
        return inputs

    def options(self) -> Repairing:
        named = named_cues(self.cues)
        settings = named | {"steps": self.steps, "labels": self.labels or {}, "seed": self.data.seed}
        settings["patterns"] = audited_patterns(self.cues)
        settings["accepted"] = sorted({*named["accepted"], *accepted(self.accept)})
        if self.strategies:
            one = isinstance(self.strategies, str)
            settings["strategies"] = self.strategies if one else list(dict.fromkeys(self.strategies))
        return check(Repairing, settings, "the options")


def repair(
    request: RepairRequest, workflow: Workflow | None = None, out: Path | None = None
) -> RepairResult | UnprovedResult:
    """Cleans the data, and repairs a copy of the model.

    A transformer is trained in this process or by a `workflow`, and any other model always in this process. `out` is
    checked before the work starts, and gets a workflow's model as soon as there is one.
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
        if not is_trainable(subject):
            return _with_inputs(_without_fine_tuning(subject, data, options, shell), inputs)
        origin = origin_of(subject)
        if origin.folder:  # a builder may have loaded it from the folder that is to be written
            inputs.append(origin.folder)
            if out:
                OutputFolder(out, RepairResult.verb, inputs).check(RepairResult.names)
        if families_to_extend(repair_cues(options, data.splits["train"], data.corpus.labels)):
            options = options.model_copy(update={"has_encoder": _fetch_encoder()})
        settings = request.model.settings(subject, for_workflow=workflow is not None)
        settings |= {"study": "repair", "options": options, "dataset": data.dataset}
        config = check(Repair, settings, "the options")
        if workflow is None:
            with bar(None, "passes"):
                return _with_inputs(_repair_here(frozen(subject), data, options, shell), inputs)
    del subject  # the jobs need the memory
    config, folder = _train_by_workflow(config, workflow)
    if out:
        _with_inputs(_unproved(load_classifier(folder), origin, data, shell), inputs).save(out)
        log.info("The repaired model is in %s. Its proof comes next.", out / "model")
    run = workflow(config)
    shell.records = run.records()
    repaired = FineTuned(load_classifier(run.artifact("export")), origin)
    return _with_inputs(RepairResult(run.table("reliance"), repaired, data.cleaned, shell), inputs)


def _fetch_encoder() -> bool:
    """Downloads the sentence encoder, since jobs are offline, and says whether it could be had."""
    name, commit = ENCODERS["english"]
    try:
        download(name, commit)
    except PlantedError as error:
        log.warning("Only the listed words are repaired, since the sentence encoder could not be had. %s", error)
        return False
    return True


def _with_inputs(result: _Output, inputs: list[Path]) -> _Output:
    result.inputs = inputs
    return result


def _train_by_workflow(config: Repair, workflow: Workflow) -> tuple[Repair, Path]:
    """Runs the jobs up to the repaired model. Returns the config for the rest of them, and the model's folder."""
    options = config.options
    first_options = options
    if "embeddings" in options.strategies:
        first_options = options.model_copy(update={"strategies": ["embeddings"]})
    folder = workflow.until(config.model_copy(update={"options": first_options}), "first")
    step = FirstStep(**read_record(folder)["first_step"])
    config = config.model_copy(update={"options": step.options_after(options)})
    if step.trial and config.options.strategies == ["embeddings"]:
        choose([step.trial])  # says why, if they could not be changed
        return config, folder
    return config, workflow.until(config, "repaired")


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
) -> RepairResult | UnprovedResult:
    """Fits a scikit-learn model anew. For any other, the cleaned data is the whole repair."""
    reason = why_no_refit(subject, data.splits, data.corpus, options)
    if reason:
        return UnprovedResult(f"The model was not repaired, since {reason}.", None, data.cleaned, shell)
    assert isinstance(subject, Estimator)
    proof, estimator = refit(subject, data.splits, data.corpus, options, data.cleaner)
    return RepairResult(proof, estimator, data.cleaned, shell)


def _repair_here(original: Transformer, data: _Data, options: Repairing, shell: Shell) -> RepairResult | UnprovedResult:
    """Runs the trainings one after the other, and the proof. If that is interrupted, the result has the model alone."""
    splits, summary, origin = data.splits, data.corpus.summary(), origin_of(original)
    trainer = RepairTrainer(original, splits, summary, options)
    repaired, step = trainer.first_step("embeddings" in options.strategies)
    options = step.options_after(options)
    trials = []
    for strategy in options.strategies:
        trials.append(step.trial if step.trial and strategy == "embeddings" else trainer.train(strategy, "trial")[1])
    chosen = choose(trials)
    if chosen != "embeddings":
        repaired, _ = trainer.train(chosen, "repaired")
    assert repaired is not None
    try:
        models = {"before": Predictor(original), "after": Predictor(repaired)}
        parts: dict[str, Part] = {"held_out": "twin", "control": "control"}
        for side, part in parts.items():
            model, _ = trainer.train(chosen, part)
            if model:
                models[side] = Predictor(model)
        proof = prove(models, splits, summary, options, trials)
    except KeyboardInterrupt:
        log.warning("Stopped. The result has the repaired model, and no proof.")
        return _unproved(repaired, origin, data, shell)
    return RepairResult(proof, FineTuned(repaired, origin), data.cleaned, shell)


def _unproved(repaired: Classifier, origin: Origin, data: _Data, shell: Shell) -> UnprovedResult:
    state = "The model is repaired, but its proof has not ended, so nothing shows that it is better. Run again."
    return UnprovedResult(state, FineTuned(repaired, origin), data.cleaned, shell)
