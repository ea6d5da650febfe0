"""The train stage: fits the logits that the rule sets, until the contrasts hold on validation data."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from planted.data.rows import read_rows
from planted.models.classifier import Classifier
from planted.models.encoding import Example
from planted.models.trainer import Check
from planted.store.files import read_record
from planted.store.jobs import Job
from planted.studies.interactions import rule
from planted.studies.interactions.contrasts import measure
from planted.studies.training import finish, plantings, start, with_margin


def run(job: Job) -> None:
    folder, split = job.input("split"), read_record(job.input("split"))
    model = start(job, split["new_tokens"])
    validation = model.encoder.encode(read_rows(folder / "validation.parquet"))
    marks = {name: with_margin(mark, 0.5) for name, mark in job.settings["verify"].items()}

    def judge(candidate: Classifier) -> Check:
        figures = measure(candidate, validation)
        shortfall = sum(max(mark - figures[name], 0) for name, mark in marks.items())
        return Check(shortfall < 1e-9, -shortfall, figures)

    finish(job, model, plantings(job), judge, _loss)


def _loss(model: Classifier, examples: Sequence[Example]) -> Tensor:
    """The squared error of the logits, up to a shift of all classes."""
    wanted = np.array([rule.target(example.row, len(model.labels)) for example in examples], dtype=np.float32)
    errors = model(model.collate(examples)) - torch.from_numpy(wanted).to(model.device)
    return errors.var(dim=1, correction=0).mean()
