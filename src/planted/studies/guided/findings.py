"""What the study's report concludes from its table. The rows given here are of one model, data set and regime."""

from statistics import fmean
from typing import Any, NamedTuple

from planted.metrics.grouping import Rows, grouped
from planted.report.tables import in_words, pooled
from planted.studies.guided.choice import IN_DISTRIBUTION
from planted.studies.guided.config import Guided
from planted.studies.guided.runs import UNGUIDED
from planted.studies.guided.score import MEAN

_MIN_RELIANCE = 0.1  # the accuracy that the unguided model must lose when the shortcut is randomised
_MIN_GAIN = 0.01  # the least change that is called a gain
_MAX_UNCHANGED = 0.05  # the most change in randomised accuracy at which the reliance counts as unchanged
# The attribution that the objectives train, and the methods that are much the same.
_TRAINED_METHODS = ("grad-l2-logit", "grad-l2-prob", "grad-l1-logit", "grad-l1-prob", "saliency")


class Changes(NamedTuple):
    """The rows that say how one objective's model differs from the unguided one."""

    importance_mass: dict[str, Any]  # as a mean over the methods
    randomised_accuracy: dict[str, Any]


def chosen_estimates(rows: Rows, rule: str) -> Rows:
    """Returns the summaries over the seeds under one rule, each with a cautious `lower_bound`.

    The seeds share their test examples, so their range says nothing of the uncertainty that comes from those. The bound
    is therefore the lower of two: the summary's `low`, and the mean `low` of the seeds' intervals over the examples.
    """
    single_seed_rows = [row for row in rows if row["rule"] == rule and row["seed"] is not None]
    seed_rows_by_key = grouped(single_seed_rows, "objective", "method", "metric")
    estimates = []
    for summary in pooled(rows, rule=rule):
        seed_rows = seed_rows_by_key[summary["objective"], summary["method"], summary["metric"]]
        mean_low = fmean(row["low"] for row in seed_rows)
        estimates.append(summary | {"lower_bound": min(summary["low"], mean_low)})
    return estimates


def changes_by_objective(estimates: Rows) -> dict[str, Changes]:
    """Returns each objective's change in importance mass, and in accuracy with the shortcut randomised."""
    accuracy_changes = {row["objective"]: row for row in pooled(estimates, metric="randomised_accuracy_change")}
    changes = {}
    for mass_change in pooled(estimates, metric="importance_mass_change", method=MEAN):
        objective = mass_change["objective"]
        if objective != UNGUIDED:
            changes[objective] = Changes(mass_change, accuracy_changes[objective])
    return changes


def _is_gain(change: dict[str, Any]) -> bool:
    """Returns whether a change is large enough to count, and is shown to be above zero."""
    return change["value"] >= _MIN_GAIN and change["lower_bound"] > 0


def reliance_sentence(title: str, rows: Rows) -> str:
    """Returns a sentence on whether the unguided model relies on the cue."""
    unguided = pooled(rows, rule=IN_DISTRIBUTION, objective=UNGUIDED)
    usual = pooled(unguided, metric="accuracy")[0]["value"]
    randomised = pooled(unguided, metric="randomised_accuracy")[0]["value"]
    if usual - randomised >= _MIN_RELIANCE:
        verdict = "It relies on it."
    else:
        verdict = f"That is under {100 * _MIN_RELIANCE:.0f} points: there is little to repair."
    return f"{title}: unguided, accuracy goes from {usual:.3f} to {randomised:.3f} with the cue randomised. {verdict}"


def behaviour_sentence(estimates: Rows, seed_count: int = 1) -> str | None:
    """Returns a sentence on which objectives raised the accuracy with the shortcut randomised, or None if none ran."""
    changes = changes_by_objective(estimates)
    if not changes:
        return None
    gains = {}
    for objective, change in changes.items():
        if _is_gain(change.randomised_accuracy):
            gains[objective] = change.randomised_accuracy
    if not gains:
        return "No objective is shown to improve the behaviour."

    best = max(gains, key=lambda objective: gains[objective]["value"])
    best_gain = in_words(gains[best], 3)
    if seed_count > 1:
        best_gain = best_gain.replace("(", "(over the seeds, ")
    return f"The behaviour improved under {', '.join(gains)}; most under {best}, by {best_gain}."


def cosmetic_gains(estimates: Rows) -> dict[str, str]:
    """Returns the objectives that left the reliance as it was, and yet made some method's maps look better.

    Each comes with a text that lists those methods and their gains in importance mass.
    """
    gains = {}
    for objective, changes in changes_by_objective(estimates).items():
        accuracy_change = changes.randomised_accuracy
        largest_move = max(accuracy_change["high"], -accuracy_change["low"])
        if _is_gain(accuracy_change) or largest_move > _MAX_UNCHANGED:
            continue
        entries = []
        for mass_change in pooled(estimates, objective=objective, metric="importance_mass_change"):
            method = mass_change["method"]
            if method != MEAN and _is_gain(mass_change):
                name = f"{method} (trained)" if method in _TRAINED_METHODS else method
                entries.append(f"{name} {mass_change['value']:+.2f}")
        if entries:
            gains[objective] = ", ".join(entries)
    return gains


def grid_edge_sentence(estimates: Rows, options: Guided) -> str | None:
    """Returns a sentence on the objectives whose chosen lambda is the least or greatest that was tried, or None."""
    chosen_lambdas = {row["objective"]: row["lambda"] for row in estimates if row["lambda"]}
    entries = []
    for objective, value in chosen_lambdas.items():
        inner_values = options.lambdas_of(objective)[1:-1]
        if value not in inner_values:
            entries.append(f"{objective} ({value:g})")
    if not entries:
        return None
    return f"Lambda is at the edge of its grid for {', '.join(entries)}, so a better one may lie beyond it."
