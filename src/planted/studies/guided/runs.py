"""The record of a run, which passes from the study's plan to its scoring and its report."""

from dataclasses import dataclass

from planted.store.files import Artifact
from planted.store.runs import Ref, Run

UNGUIDED = "none"  # the objective of the model that is trained without guidance


@dataclass(kw_only=True)
class GuidedRun(Run[Ref]):
    """A model that was trained with one objective, and then evaluated. Its `shortcut` is the regime of the cue."""

    split: Ref  # the data with their cues
    objective: str
    rule: str | None  # that chose its lambda from the sweep. None for a run of the sweep, or one that has no lambda.
    checkpoint: Ref
    evaluation: Ref


def trained_lambdas(run: GuidedRun[Artifact]) -> dict[str, float]:
    """Returns the weight of each term with which the run's model was trained. An unguided or repaired one has none."""
    return run.evaluation.record["lambdas"]


def is_in_sweep(run: GuidedRun[Artifact]) -> bool:
    """Returns whether the run tries one of the lambdas among which the rules choose."""
    return run.rule is None and bool(trained_lambdas(run))


def is_on_images(run: GuidedRun[Artifact]) -> bool:
    """Returns whether the run's model reads images, and not texts."""
    return "tokens" not in run.evaluation.record
