"""Integrated gradients (IG), as a right Riemann sum, so that the points of 100 steps are among those of 1,000.

A point is a position on the straight path from the baseline, at 0, to the example's embeddings, at 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, baseline_embeddings, gradient_passes
from planted.models.batcher import run_packed
from planted.models.subjects.classifier import Batch

# Adaptive IG doubles its steps from FIRST_STEPS until the completeness error is under the tolerance.
TOLERANCE = 0.05
FIRST_STEPS = 8
MAX_STEPS = 1024
_MIN_CHANGE = 1e-6  # keeps the completeness error finite where the output is the same at the baseline


class RiemannSum(NamedTuple):
    """An output, and the points of the path at which to add up its gradient."""

    output: str
    points: Sequence[Fraction]


def integrated_gradients(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Computes IG for settings that share a baseline, evaluating the points that they have in common once."""
    baseline = methods[0].options["baseline"]
    changes = _output_changes(task, baseline)
    sums = [RiemannSum(method.options["output"], _path_points(int(method.options["steps"]))) for method in methods]
    all_totals = _sum_along_path(task, baseline, np.arange(len(task.examples)), sums)

    results: dict[str, list[Salience]] = {}
    for method, riemann_sum, totals in zip(methods, sums, all_totals, strict=True):
        steps = len(riemann_sum.points)
        results[method.name] = []
        for example, total, change in zip(task.examples, totals, changes[riemann_sum.output], strict=True):
            results[method.name].append(_to_salience(total[: len(example)], steps, change))
    return results


def adaptive_ig(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Computes IG with as many steps as each example needs, for settings that share a baseline."""
    changes = _output_changes(task, methods[0].options["baseline"])
    results = {}
    for method in methods:
        results[method.name] = _double_steps_until_complete(task, method, changes[method.options["output"]])
    return results


def _double_steps_until_complete(task: Task, method: Method, changes: np.ndarray) -> list[Salience]:
    """Doubles each example's IG steps until its completeness error is under the tolerance, or MAX_STEPS is reached.

    `changes` has each example's output less the output at its baseline.
    """
    tolerance = float(method.options.get("tolerance", TOLERANCE))
    totals = np.zeros((len(task.examples), task.max_length))
    saliences: dict[int, Salience] = {}
    unconverged = list(range(len(task.examples)))
    steps = FIRST_STEPS
    while unconverged and steps <= MAX_STEPS:
        new_points = _path_points(steps)
        if steps > FIRST_STEPS:
            new_points = new_points[::2]  # the other points are in the totals already
        riemann_sum = RiemannSum(method.options["output"], new_points)
        totals += _sum_along_path(task, method.options["baseline"], np.array(unconverged), [riemann_sum])[0]

        still_unconverged = []
        for index in unconverged:
            length = len(task.examples[index])
            saliences[index] = _to_salience(totals[index, :length], steps, changes[index])
            if (saliences[index].completeness_error or 0) >= tolerance:
                still_unconverged.append(index)
        unconverged = still_unconverged
        steps *= 2
    return list(saliences.values())


def _path_points(steps: int) -> list[Fraction]:
    """Returns the right ends of `steps` equal intervals from 0 to 1, as exact fractions."""
    return [Fraction(step, steps) for step in range(1, steps + 1)]


def _to_salience(total: np.ndarray, steps: int, output_change: float) -> Salience:
    """Turns each token's sum over the path into its IG score, and adds the completeness error.

    That error says by what share of the output's change the scores fail to add up to it.
    """
    scores = total / steps
    error = abs(scores.sum() - output_change) / max(abs(output_change), _MIN_CHANGE)
    return Salience(scores, passes=steps, backward=steps, completeness_error=float(error))


def _sum_along_path(task: Task, baseline: str, indices: np.ndarray, sums: Sequence[RiemannSum]) -> np.ndarray:
    """Returns (sum, example, token) totals of (embedding - baseline) . gradient, over each sum's points.

    Only the examples at `indices` are computed, and the others get zeros. A point that several sums share is evaluated
    once, with a backward pass only for the outputs that need it.
    """
    outputs_by_point: defaultdict[Fraction, set[str]] = defaultdict(set)
    for riemann_sum in sums:
        for point in riemann_sum.points:
            outputs_by_point[point].add(riemann_sum.output)
    points_by_outputs: defaultdict[tuple[str, ...], list[Fraction]] = defaultdict(list)
    for point in sorted(outputs_by_point):
        outputs = tuple(sorted(outputs_by_point[point]))
        points_by_outputs[outputs].append(point)

    totals = np.zeros((len(sums), len(task.examples), task.max_length))
    for outputs, points in points_by_outputs.items():
        _add_points(totals, task, baseline, indices, sums, outputs, points)
    return totals


def _add_points(
    totals: np.ndarray,
    task: Task,
    baseline: str,
    indices: np.ndarray,
    sums: Sequence[RiemannSum],
    outputs: Sequence[str],
    points: Sequence[Fraction],
) -> None:
    """Takes the gradients of `outputs` at these points of the path, for the examples at `indices`.

    Each point's (embedding - baseline) . gradient is added to the (sum, example, token) `totals` of the sums that
    include that point.
    """
    owners = np.repeat(indices, len(points))  # each example has one pass for each point, in turn
    alphas = np.array(points, dtype=np.float32)
    includes_point = np.zeros((len(sums), len(points)), dtype=bool)
    for sum_index, riemann_sum in enumerate(sums):
        included = set(riemann_sum.points)
        includes_point[sum_index] = [point in included for point in points]

    def interpolate(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
        alpha = torch.from_numpy(alphas[passes % len(points)]).to(embeds.device)
        start = baseline_embeddings(task.model, baseline, embeds, batch)
        return torch.lerp(start, embeds, alpha[:, None, None])

    def collect(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
        direction = embeds - baseline_embeddings(task.model, baseline, embeds, batch)
        scores = {}
        for output, gradient in gradients.items():
            scores[output] = (gradient * direction).sum(dim=-1).cpu().numpy()
        width = embeds.shape[1]
        for sum_index, riemann_sum in enumerate(sums):
            counted = includes_point[sum_index, passes % len(points)]
            if counted.any():
                np.add.at(totals[sum_index, :, :width], owners[passes[counted]], scores[riemann_sum.output][counted])

    gradient_passes(task, owners, outputs, collect, interpolate)


def _output_changes(task: Task, baseline: str) -> dict[str, np.ndarray]:
    """Returns, for the `logit` and the `prob`, its value at each example less its value at the baseline."""
    model = task.model
    all_indices = np.arange(len(task.examples))
    baseline_logits = np.empty_like(task.logits)

    @torch.no_grad()
    def run_batch(indices: np.ndarray) -> None:
        batch = task.batch(indices)
        embeds = baseline_embeddings(model, baseline, model.embeddings(batch.ids), batch)
        baseline_logits[indices] = model.logits(embeds, batch).cpu().numpy()

    run_packed(model, task.lengths(all_indices), run_batch)
    changes = {}
    for output in ("logit", "prob"):
        at_example = task.value(task.logits, all_indices, output)
        at_baseline = task.value(baseline_logits, all_indices, output)
        changes[output] = at_example - at_baseline
    return changes
