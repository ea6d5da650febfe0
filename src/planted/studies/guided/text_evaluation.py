"""Evaluating a model of texts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from planted.data.rows import Row
from planted.methods.passes import Task, masked_passes, target_output
from planted.methods.run import Explainer
from planted.models.batcher import labels_of, predict
from planted.models.subjects.classifier import Classifier
from planted.studies.guided.cues import planted_class
from planted.studies.guided.evaluation import Evaluation, ExplainedExample


class TextEvaluation(Evaluation):
    """A text classifier on its test sets, which are given by the names of their accuracies."""

    measures_cue_ratio = True
    model: Classifier

    def __init__(self, model: Classifier, test_sets: dict[str, list[Row]], methods: list[str], seed: int) -> None:
        self.model = model
        self._explainer = Explainer(model, methods, seed, "fp32")
        encoded_sets = {metric: model.encoder.encode(rows) for metric, rows in test_sets.items()}
        logits = {metric: predict(model, examples) for metric, examples in encoded_sets.items()}

        self._examples = encoded_sets["accuracy"]
        targets = logits["accuracy"].argmax(axis=1)
        self._task = Task(model, self._examples, logits["accuracy"], targets, seed, range(len(self._examples)))
        self._cue_masks = [example.planted[~example.special] >= 0 for example in self._examples]
        logits["foreground_accuracy"] = self._logits_keeping([~is_cue for is_cue in self._cue_masks])
        logits["shortcut_accuracy"] = self._logits_keeping(self._cue_masks)

        # Explaining one example shows which methods this model does not support.
        _, facts = self._explainer.saliences(self._task.among([0]))
        self._skipped_methods = facts["skipped"]

        self.predicted = {metric: values.argmax(axis=1) for metric, values in logits.items()}
        self.labels = labels_of(self._examples)
        self.cue_classes = [planted_class(example.row, len(model.labels)) for example in self._examples]
        self.explainable_ids = [number for number, is_cue in enumerate(self._cue_masks) if is_cue.any()]

    def _logits_keeping(self, keep_masks: list[np.ndarray]) -> np.ndarray:
        """Returns the logits of each test example with only the tokens in its mask.

        The other tokens are deleted and not masked, since no objective trains on deletions.
        """
        one_variant_each = [mask[None] for mask in keep_masks]
        return np.concatenate(masked_passes(self._task, one_variant_each, "erase"))

    def explain(self, example_ids: list[int]) -> Iterator[ExplainedExample]:
        """Yields these test examples with each method's scores of the tokens that are not special."""
        task = self._task.among(example_ids)
        saliences_by_method, _ = self._explainer.saliences(task)
        for index, example_id in enumerate(example_ids):
            ordinary = ~self._examples[example_id].special
            maps = {method: saliences[index].scores[ordinary] for method, saliences in saliences_by_method.items()}
            rationale = ~self._cue_masks[example_id]
            yield ExplainedExample(maps, rationale, partial(_probabilities_keeping, task.among([index])))

    def summary(self) -> dict[str, Any]:
        """Adds to the facts the skipped methods, and the gallery's tokens, each with whether it is a cue."""
        gallery_tokens = {}
        for example_id in self.gallery_ids():
            example = self._examples[example_id]
            tokens = np.array(self.model.encoder.tokens(example))[~example.special]
            gallery_tokens[example_id] = list(zip(tokens.tolist(), self._cue_masks[example_id].tolist(), strict=True))
        return {"skipped": self._skipped_methods, "tokens": gallery_tokens, **super().summary()}


def _probabilities_keeping(task: Task, keep_masks: np.ndarray) -> np.ndarray:
    """Returns the target class's probability for the task's one example, with the tokens outside each mask deleted."""
    [logits] = masked_passes(task, [keep_masks], "erase")
    return target_output(logits, task.targets[0], "prob")
