"""Integrated gradients, as a right Riemann sum, so that the points of 100 steps are among those of 1,000."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import torch
from torch import Tensor

from planted.config.methods import Method
from planted.methods.passes import Salience, Task, baseline, gradient_passes
from planted.models.batcher import run_packed
from planted.models.subjects.classifier import Batch

Sum = tuple[str, Sequence[Fraction]]  # an output, and the points of the path at which to add up its gradient
TOLERANCE = 0.05
FIRST_STEPS, MAX_STEPS = 8, 1024


def integrated_gradients(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    start = methods[0].options["baseline"]
    everyone = np.arange(len(task.examples))
    changes = output_changes(task, start)
    settings = [(method.options["output"], int(method.options["steps"])) for method in methods]
    sums = path_sums(task, start, everyone, [(output, grid(steps)) for output, steps in settings])
    return {
        method.name: [result(task, index, total[index], steps, changes[output][index]) for index in everyone.tolist()]
        for method, (output, steps), total in zip(methods, settings, sums, strict=True)
    }


def grid(steps: int) -> list[Fraction]:
    return [Fraction(step, steps) for step in range(1, steps + 1)]


def result(task: Task, index: int, total: np.ndarray, steps: int, change: float) -> Salience:
    """The completeness error says by what share of the output's change the scores fail to add up to it."""
    scores = total[: len(task.examples[index])] / steps
    error = abs(scores.sum() - change) / max(abs(change), 1e-6)
    return Salience(scores, passes=steps, backward=steps, completeness_error=float(error))


def path_sums(task: Task, start: str, indices: np.ndarray, sums: Sequence[Sum]) -> np.ndarray:
    """(sum, example, token): (embedding - baseline) . gradient, added up over each sum's points.

    A point that several sums share is evaluated once.
    """
    totals = np.zeros((len(sums), len(task.examples), max(map(len, task.examples))))
    users: defaultdict[Fraction, list[int]] = defaultdict(list)
    for number, (_, points) in enumerate(sums):
        for point in points:
            users[point].append(number)
    by_outputs: defaultdict[tuple[str, ...], list[Fraction]] = defaultdict(list)
    for point in sorted(users):
        by_outputs[tuple(sorted({sums[number][0] for number in users[point]}))].append(point)

    def integrate(outputs: tuple[str, ...], points: list[Fraction]) -> None:
        owners = np.repeat(indices, len(points))
        alphas = np.array(points, dtype=np.float32)
        counted = np.array([[number in users[point] for point in points] for number in range(len(sums))])

        def move(passes: np.ndarray, embeds: Tensor, batch: Batch) -> Tensor:
            alpha = torch.from_numpy(alphas[passes % len(points)]).to(embeds.device)
            return torch.lerp(baseline(task.model, start, embeds, batch), embeds, alpha[:, None, None])

        def use(passes: np.ndarray, embeds: Tensor, batch: Batch, gradients: dict[str, Tensor]) -> None:
            direction = embeds - baseline(task.model, start, embeds, batch)
            scores = {output: (found * direction).sum(dim=-1).cpu().numpy() for output, found in gradients.items()}
            for number, (output, _) in enumerate(sums):
                if (rows := counted[number, passes % len(points)]).any():
                    np.add.at(totals[number, :, : embeds.shape[1]], owners[passes[rows]], scores[output][rows])

        gradient_passes(task, owners, outputs, use, move)

    for outputs, points in by_outputs.items():
        integrate(outputs, points)
    return totals


def output_changes(task: Task, start: str) -> dict[str, np.ndarray]:
    """For each output, its value at each example less its value at the baseline."""
    model, everyone = task.model, np.arange(len(task.examples))
    before = np.empty_like(task.logits)

    @torch.no_grad()
    def run(indices: np.ndarray) -> None:
        batch = task.batch(indices)
        before[indices] = model.logits(baseline(model, start, model.embeddings(batch.ids), batch), batch).cpu().numpy()

    run_packed(model, task.lengths(everyone), run)
    outputs = ("logit", "prob")
    return {each: task.value(task.logits, everyone, each) - task.value(before, everyone, each) for each in outputs}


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
