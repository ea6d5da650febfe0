"""Evaluating a guided model of texts or of images."""

from typing import Any

import numpy as np

from planted.cues.insertion import indicator_of
from planted.data.rows import Row
from planted.methods.passes import Task, masked_passes, target_output
from planted.methods.run import Explainer
from planted.models.batcher import labels_of, predict
from planted.models.subjects.classifier import Classifier
from planted.studies.guided.cfmnist import GREY
from planted.studies.guided.evaluation import ALONE, Evaluation, Rows, explanation_rows, gallery_examples
from planted.studies.guided.image_files import Pictures
from planted.studies.guided.image_methods import image_maps
from planted.studies.guided.image_network import ImageNetwork


def evaluate_texts(model: Classifier, rows: dict[str, list[Row]], methods: list[str], seed: int) -> Evaluation:
    explainer = Explainer(model, methods, seed, "fp32")
    sets = {metric: model.encoder.encode(split) for metric, split in rows.items()}
    test, logits = sets["accuracy"], {metric: predict(model, split) for metric, split in sets.items()}
    cues = [example.planted[~example.special] >= 0 for example in test]
    targets = logits["accuracy"].argmax(axis=1)
    everyone = Task(model, test, logits["accuracy"], targets, seed, range(len(test)))
    for metric, keep_cues in zip(ALONE, (False, True), strict=True):  # by deletion, which no objective trains on
        logits[metric] = np.concatenate(
            masked_passes(everyone, [(flags == keep_cues)[None] for flags in cues], "erase")
        )
    facts: dict[str, Any] = {"skipped": explainer.saliences(everyone.among([0]))[1]["skipped"], "tokens": {}}

    def explained(numbers: list[int], scored: list[bool]) -> Rows:
        task = everyone.among(numbers)
        found, _ = explainer.saliences(task)
        for at, (number, part) in enumerate(zip(numbers, task.runs(1), strict=True)):

            def curves(keep: np.ndarray, part: Task = part) -> np.ndarray:
                return target_output(masked_passes(part, [keep], "erase")[0], part.targets[0], "prob")

            maps = {name: each[at].scores[~test[number].special] for name, each in found.items()}
            yield from explanation_rows(number, maps, ~cues[number], curves if scored[at] else None, True)

    guided = [number for number, flags in enumerate(cues) if flags.any()]
    planted = [_planted_class(example.row, model) for example in test]
    predicted = {metric: split.argmax(axis=1) for metric, split in logits.items()}
    for number in gallery_examples(labels_of(test), planted, guided):
        tokens = np.array(model.encoder.tokens(test[number]))[~test[number].special]
        facts["tokens"][number] = list(zip(tokens.tolist(), cues[number].tolist(), strict=True))
    return Evaluation(model, predicted, labels_of(test), planted, guided, explained, facts)


def _planted_class(row: Row, model: Classifier) -> int | None:
    words = [row.texts[span.segment][span.start : span.end] for span in row.spans]
    return next((label for label in range(len(model.labels)) if words == [indicator_of(label)]), None)


def evaluate_images(model: ImageNetwork, sets: dict[str, Pictures], methods: list[str]) -> Evaluation:
    model.requires_grad_(False)
    predicted = {metric: model.predict(part.pixels).argmax(axis=1) for metric, part in sets.items()}
    test = sets["accuracy"]

    def explained(numbers: list[int], scored: list[bool]) -> Rows:
        targets = predicted["accuracy"][numbers]
        maps = {name: image_maps(model, name, test.pixels[numbers], targets) for name in methods}
        for at, number in enumerate(numbers):

            def curves(keep: np.ndarray, number: int = number, target: int = targets[at]) -> np.ndarray:
                hidden = np.where(keep.reshape(-1, *test.masks.shape[1:], 1), test.pixels[number], GREY)
                return target_output(model.predict(hidden), target, "prob")

            flat = {name: each[at].ravel() for name, each in maps.items()}
            yield from explanation_rows(number, flat, test.masks[number].ravel(), curves if scored[at] else None, False)

    return Evaluation(model, predicted, test.labels, test.cues.tolist(), list(range(len(test.labels))), explained, {})
