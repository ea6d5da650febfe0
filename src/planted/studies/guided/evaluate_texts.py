"""The evaluation stage for texts."""

from typing import Any

import numpy as np

from planted.data.plant import indicator_of
from planted.data.rows import Row, read_rows
from planted.methods.passes import Task, masked_passes, target_output
from planted.methods.run import Explainer
from planted.models.batcher import labels_of, predict
from planted.models.classifier import Classifier
from planted.store.jobs import Job
from planted.studies.guided.evaluation import ALONE, SETS, Rows, copied, explanation_rows, finish, gallery_examples
from planted.studies.loading import load_planned


def run(job: Job) -> None:
    if copied(job):
        return
    model, split = load_planned(job), job.input("rows")
    explainer = Explainer(model, job.settings["methods"], job.settings["seed"], "fp32")
    sets = {metric: model.encoder.encode(read_rows(split / f"{name}.parquet")) for metric, name in SETS.items()}
    test, logits = sets["accuracy"], {metric: predict(model, own) for metric, own in sets.items()}
    cues = [example.planted[~example.special] >= 0 for example in test]
    targets = logits["accuracy"].argmax(axis=1)
    everyone = Task(model, test, logits["accuracy"], targets, job.settings["seed"], range(len(test)))
    for metric, keep_cues in zip(ALONE, (False, True), strict=True):  # by deletion, which no objective trains on
        logits[metric] = np.concatenate(masked_passes(everyone, [(own == keep_cues)[None] for own in cues], "erase"))
    facts: dict[str, Any] = {"skipped": explainer.saliences(everyone.among([0]))[1]["skipped"], "tokens": {}}

    def explained(numbers: list[int], scored: list[bool]) -> Rows:
        task = everyone.among(numbers)
        found, _ = explainer.saliences(task)
        for at, (number, part) in enumerate(zip(numbers, task.runs(1), strict=True)):

            def curves(keep: np.ndarray, part: Task = part) -> np.ndarray:
                return target_output(masked_passes(part, [keep], "erase")[0], part.targets[0], "prob")

            own = {name: each[at].scores[~test[number].special] for name, each in found.items()}
            yield from explanation_rows(number, own, ~cues[number], curves if scored[at] else None, True)

    guided = [number for number, own in enumerate(cues) if own.any()]
    planted = [_planted_class(example.row, model) for example in test]
    predicted = {metric: own.argmax(axis=1) for metric, own in logits.items()}
    for number in gallery_examples(labels_of(test), planted, guided):
        tokens = np.array(model.encoder.tokens(test[number]))[~test[number].special]
        facts["tokens"][number] = list(zip(tokens.tolist(), cues[number].tolist(), strict=True))
    finish(job, model, predicted, labels_of(test), planted, guided, explained, **facts)


def _planted_class(row: Row, model: Classifier) -> int | None:
    words = [row.texts[span.segment][span.start : span.end] for span in row.spans]
    return next((label for label in range(len(model.labels)) if words == [indicator_of(label)]), None)
