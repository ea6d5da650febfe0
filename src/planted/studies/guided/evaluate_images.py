"""The evaluation stage for images."""

import numpy as np

from planted.methods.images import image_maps
from planted.methods.passes import target_output
from planted.models.images import load_image_network
from planted.store.jobs import Job
from planted.studies.guided.cfmnist import GREY, read_pictures
from planted.studies.guided.evaluation import ALONE, SETS, Rows, copied, explanation_rows, finish
from planted.studies.placing import claim_device, placed


def run(job: Job) -> None:
    if copied(job):
        return
    model = placed(job, claim_device(job), load_image_network(job.input("source")))
    model.requires_grad_(False)
    sets = {metric: read_pictures(job.input("rows"), name) for metric, name in (SETS | ALONE).items()}
    predicted = {metric: model.predict(own.pixels).argmax(axis=1) for metric, own in sets.items()}
    test = sets["accuracy"]

    def explained(numbers: list[int], scored: list[bool]) -> Rows:
        targets = predicted["accuracy"][numbers]
        maps = {name: image_maps(model, name, test.pixels[numbers], targets) for name in job.settings["methods"]}
        for at, number in enumerate(numbers):

            def curves(keep: np.ndarray, number: int = number, target: int = targets[at]) -> np.ndarray:
                hidden = np.where(keep.reshape(-1, *test.masks.shape[1:], 1), test.pixels[number], GREY)
                return target_output(model.predict(hidden), target, "prob")

            own = {name: each[at].ravel() for name, each in maps.items()}
            yield from explanation_rows(number, own, test.masks[number].ravel(), curves if scored[at] else None, False)

    finish(job, model, predicted, test.labels, test.cues.tolist(), list(range(len(test.labels))), explained)
