"""Evaluating a model of images."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from planted.methods.passes import target_output
from planted.studies.guided.cfmnist import GREY, SIZE, ImageSet
from planted.studies.guided.evaluation import Evaluation, ExplainedExample
from planted.studies.guided.image_methods import image_maps
from planted.studies.guided.image_network import ImageNetwork


class ImageEvaluation(Evaluation):
    """An image classifier on its test sets, which are given by the names of their accuracies."""

    measures_cue_ratio = False
    model: ImageNetwork

    def __init__(self, model: ImageNetwork, test_sets: dict[str, ImageSet], methods: list[str]) -> None:
        self.model = model.requires_grad_(False)
        self._methods = methods
        self._images = test_sets["accuracy"]
        self.predicted = {metric: model.predict(images.pixels).argmax(axis=1) for metric, images in test_sets.items()}
        self.labels = self._images.labels
        self.cue_classes = self._images.cues.tolist()
        self.explainable_ids = list(range(len(self.labels)))

    def explain(self, example_ids: list[int]) -> Iterator[ExplainedExample]:
        """Yields these test images with each method's scores of their pixels, row after row."""
        pixels = self._images.pixels[example_ids]
        targets = self.predicted["accuracy"][example_ids]
        maps_by_method = {method: image_maps(self.model, method, pixels, targets) for method in self._methods}
        for index, example_id in enumerate(example_ids):
            flat_maps = {method: maps[index].ravel() for method, maps in maps_by_method.items()}
            rationale = self._images.masks[example_id].ravel()
            yield ExplainedExample(flat_maps, rationale, partial(self._probabilities_keeping, example_id))

    def _probabilities_keeping(self, example_id: int, keep_masks: np.ndarray) -> np.ndarray:
        """Returns the predicted class's probability for one image, with the pixels outside each mask turned grey."""
        is_kept = keep_masks.reshape(-1, SIZE, SIZE, 1)
        variants = np.where(is_kept, self._images.pixels[example_id], GREY)
        target = self.predicted["accuracy"][example_id]
        return target_output(self.model.predict(variants), target, "prob")
