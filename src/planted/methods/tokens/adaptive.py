"""Integrated gradients that doubles its steps until the scores add up to the change in the output."""

from collections.abc import Sequence

import numpy as np

from planted.config.methods import Method
from planted.methods.passes import Salience, Task
from planted.methods.tokens.integrated import grid, output_changes, path_sums, result

TOLERANCE = 0.05
FIRST_STEPS, MAX_STEPS = 8, 1024


def adaptive_ig(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    changes = output_changes(task, methods[0].options["baseline"])
    return {method.name: _refine(task, method, changes[method.options["output"]]) for method in methods}


def _refine(task: Task, method: Method, changes: np.ndarray) -> list[Salience]:
    start, output = method.options["baseline"], method.options["output"]
    tolerance = float(method.options.get("tolerance", TOLERANCE))
    unsettled, steps = list(range(len(task.examples))), FIRST_STEPS
    totals = np.zeros((len(unsettled), max(map(len, task.examples))))
    found: dict[int, Salience] = {}
    while unsettled and steps <= MAX_STEPS:
        new_points = grid(steps) if steps == FIRST_STEPS else grid(steps)[::2]  # the others are the last round's
        totals += path_sums(task, start, np.array(unsettled), [(output, new_points)])[0]
        found |= {index: result(task, index, totals[index], steps, changes[index]) for index in unsettled}
        unsettled = [index for index in unsettled if (found[index].completeness_error or 0) >= tolerance]
        steps *= 2
    return list(found.values())
