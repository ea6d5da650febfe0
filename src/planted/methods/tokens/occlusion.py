"""Occlusion: how far the output falls when one unit is replaced or erased."""

from collections.abc import Sequence

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, masked_passes


def occlusion(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    sizes = [example.size for example in task.examples]
    masks = [~np.eye(size + 1, size, k=-1, dtype=bool) for size in sizes]  # the intact text, then one unit off in each
    results: dict[str, list[Salience]] = {method.name: [] for method in methods}
    for index, logits in enumerate(masked_passes(task, masks, methods[0].options["filler"])):
        for method in methods:
            outputs = task.value(logits, index, method.options["output"])
            results[method.name].append(Salience(task.examples[index].spread(outputs[0] - outputs[1:]), len(outputs)))
    return results
