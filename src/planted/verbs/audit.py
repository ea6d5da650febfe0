"""The verb `audit`."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from platformdirs import user_cache_path

from planted.auditing.result import AuditResult
from planted.auditing.run import run_audit
from planted.comparing.stored_verdict import method_of
from planted.config.auditing import Auditing
from planted.config.load import check
from planted.config.methods import parse_method
from planted.config.verbs import Audit
from planted.cues.files import accepted, named_cues
from planted.data.corpus import Corpus
from planted.data.split import search_and_test
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.subject import Subject
from planted.pipeline.bundled import usual_results
from planted.pipeline.jobs import ANSWERS, versions
from planted.progress import bar, log
from planted.report.page import Shell
from planted.verbs.request import DataRequest, ModelRequest, Workflow, files_among

DEFAULT_METHOD = "grad-l2-logit"


@dataclass(frozen=True)
class AuditRequest:
    """An audit as the user asked for it. `planted.audit` describes the fields."""

    model: ModelRequest
    data: DataRequest
    cues: Any
    only: bool
    method: Any
    accept: Any
    limit: float
    labels: Mapping[Any, str] | None
    examples: int
    trials: int
    screen: int
    results: Path | None

    def inputs(self) -> list[Path]:
        return [*self.data.files(), *files_among(self.cues, self.accept, self.method, self.model.source)]

    def options(self) -> Auditing:
        settings = named_cues(self.cues) | {"accepted": accepted(self.accept), "labels": self.labels or {}}
        settings |= {"only": self.only, "limit": self.limit, "trials": self.trials, "screen": self.screen}
        return check(Auditing, settings | {"seed": self.data.seed}, "the options")


def audit(request: AuditRequest, workflow: Workflow | None = None) -> AuditResult:
    """Audits the model in this process or, with a `workflow`, in one of its jobs."""
    options = request.options()
    data = replace(request.data, reading={"keep_variants": True, **request.data.reading})
    method = parse_method(method_of(request.method)).name if request.method else None

    def config_for(subject: Subject | None) -> Audit:
        settings = request.model.settings(subject, for_workflow=False)
        settings |= {"study": "audit", "options": options, "examples": max(request.examples, 10)}
        settings |= {"dataset": data.dataset(subject.text_columns if subject else None)}
        settings |= {"method": method or _recommended_method(request, subject), "asked": method is not None}
        return check(Audit, settings, "the options")

    if workflow is None:
        corpus = data.read(data.dataset()) if request.model.is_checkpoint else None
        with request.model.open() as subject:
            config = config_for(subject)
            corpus = corpus or data.read(config.dataset)
            table = _audit_here(subject, corpus, config, _answers_folder(request.results))
    elif not request.model.is_checkpoint:  # it may load only on the cluster
        table = workflow(config_for(None)).table("findings")
    else:
        with request.model.open(for_workflow=True) as subject:
            config = config_for(subject)
        table = workflow(config).table("findings")
    result = AuditResult(table, Shell("planted.auditing", versions=versions()))
    result.inputs = request.inputs()
    return result


def _audit_here(subject: Subject, corpus: Corpus, config: Audit, cache: Path) -> pa.Table:
    splits = search_and_test(corpus, config.dataset, config.examples)
    with Predictor(frozen(subject), cache) as predictor, bar(None, "passes"):
        return run_audit(predictor, splits, corpus.summary(), config)


def _answers_folder(results: Path | None) -> Path:
    """Returns where a network's answers are kept."""
    if results:
        return results.expanduser() / ANSWERS
    return Path(os.environ.get("PLANTED_CACHE") or user_cache_path("planted"), "answers")


def _recommended_method(request: AuditRequest, subject: Subject | None) -> str:
    """Returns the method that the latest finished experiment recommends for the model's architecture."""
    if request.only or not isinstance(subject, Classifier):
        return DEFAULT_METHOD
    results = request.results or usual_results()
    method, reason = choose_method(subject.architecture, results)
    log.info("Method: %s, %s.", method, reason)
    return method


def choose_method(architecture: str, results: Path) -> tuple[str, str]:
    """Returns the method for an architecture, and why it was chosen."""
    verdicts = sorted(results.glob("reports/*/verdict.json"), key=lambda file: -file.stat().st_mtime)
    for file in verdicts:
        for cell in json.loads(file.read_bytes()):
            if cell["architecture"] == architecture and cell["method"]:
                source = f"'{file.parent.name}' recommends for {architecture} ({cell['model']} on {cell['dataset']})"
                return cell["method"], f"which the experiment {source}"
    reason = f"a default that is unvalidated: no finished run in {results} recommends one for {architecture}"
    return DEFAULT_METHOD, reason
