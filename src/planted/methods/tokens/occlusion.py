"""Occlusion, which is also called leave-one-out."""

from collections.abc import Sequence

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, masked_passes


def occlusion(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Scores each unit by how far the output falls when that unit alone is replaced or erased."""
    masks = [_leave_one_out_masks(example.size) for example in task.examples]
    logits = masked_passes(task, masks, methods[0].options["filler"])
    results: dict[str, list[Salience]] = {method.name: [] for method in methods}
    for index, example in enumerate(task.examples):
        for method in methods:
            outputs = task.value(logits[index], index, method.options["output"])
            drops = outputs[0] - outputs[1:]
            results[method.name].append(Salience(example.spread(drops), passes=len(outputs)))
    return results


def _leave_one_out_masks(size: int) -> np.ndarray:
    """Returns (1 + size, size) keep-masks: the intact text, and then the text without each unit in turn."""
    return ~np.eye(size + 1, size, k=-1, dtype=bool)
