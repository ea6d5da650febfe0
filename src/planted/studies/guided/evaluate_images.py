"""Evaluating a guided model of images."""

import numpy as np

from planted.data.images import Pictures
from planted.methods.images import image_maps
from planted.methods.passes import target_output
from planted.models.images import ImageNetwork
from planted.studies.guided.cfmnist import GREY
from planted.studies.guided.evaluation import Evaluation, Rows, explanation_rows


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
