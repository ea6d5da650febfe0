"""The verb `diff`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from planted.auditing.diff.result import DiffResult
from planted.auditing.diff.run import run_diff
from planted.config.auditing import Auditing
from planted.config.load import check
from planted.cues.files import named_cues
from planted.models.precision import frozen
from planted.models.predictor import Predictor
from planted.pipeline.jobs import versions
from planted.progress import log
from planted.report.page import Shell
from planted.verbs.request import DataRequest, ModelRequest, answers_folder, files_among


@dataclass(frozen=True)
class DiffRequest:
    """A diff as the user asked for it. `planted.diff` describes the fields."""

    old: ModelRequest
    new: ModelRequest
    data: DataRequest
    cues: Any
    budget: int | None
    labels: Mapping[Any, str] | None

    def inputs(self) -> list[Path]:
        return [*self.data.files(), *files_among(self.cues, self.old.source, self.new.source)]

    def options(self) -> Auditing:
        cues = named_cues(self.cues)
        settings = {"labels": self.labels or {}, "budget": self.budget, "seed": self.data.seed}
        return check(Auditing, cues | settings | {"only": bool(cues["families"] or cues["own"])}, "the options")


def diff(request: DiffRequest) -> DiffResult:
    """Compares the two models on all rows of the data. Both are loaded before either starts."""
    options = request.options()
    data = replace(request.data, reading={"keep_variants": True, **request.data.reading, "split": None})
    are_checkpoints = request.old.is_checkpoint and request.new.is_checkpoint  # slow to load, so the data is read first
    corpus = data.read(data.dataset(), by_place=True) if are_checkpoints else None
    with ExitStack() as stack:
        old, new = (stack.enter_context(model.open()) for model in (request.old, request.new))
        corpus = corpus or data.read(data.dataset(new.text_columns or old.text_columns), by_place=True)
        before, after = (stack.enter_context(Predictor(frozen(subject), answers_folder())) for subject in (old, new))
        facts = request.old.facts(old), request.new.facts(new)
        found = run_diff(before, after, facts, corpus.by_place, corpus.summary(), options, data.name or "the table")
    result = DiffResult(found, Shell("planted.auditing", versions=versions()))
    result.inputs = request.inputs()
    for note in result.notes:
        log.warning("%s", note)
    return result
