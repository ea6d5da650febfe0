"""The records that pass between the study's plan, stages, scoring and reports."""

from dataclasses import dataclass

from planted.store.files import Artifact
from planted.store.runs import PlantedRun, Ref, Run

SELECTED_SUFFIX = ".selected"  # ends the name of a select-then-predict model


@dataclass(kw_only=True)
class HumanRun(Run[Ref]):
    """A model on a corpus with human rationales."""

    corpus: Ref
    checkpoint: Ref
    attributions: list[Ref]
    predictions: Ref  # for the whole test split
    perturbed: Ref  # a table of `PerturbedExample`


@dataclass(kw_only=True)
class ValidityRun(PlantedRun[Ref]):
    """A model with planted shortcuts, on which the faithfulness metrics are judged."""

    perturbed: Ref  # a table of `PerturbedExample`


@dataclass(frozen=True, kw_only=True)
class PerturbedExample:
    """How the model's output on one example changes when one method's top words are removed, or are all that is kept.

    `without` and `alone` have a row of class probabilities for the hard rationale, and then one for each AOPC share.
    """

    example_id: int
    method: str
    perturbation: str  # delete or mask
    target: int  # the predicted class
    scores: list[float]  # of each word
    top: list[bool]  # whether each word is in the hard rationale
    intact: list[float]  # the class probabilities of the whole example
    without: list[list[float]]
    alone: list[list[float]]
    dds: float | None
    # The last two are known only where a shortcut is planted.
    precision: float | None = None  # the share of the planted words that are in the hard rationale
    telling: bool | None = None  # whether the example is decisive: without them, the model misses its label


def read_perturbed(stored: Artifact) -> list[PerturbedExample]:
    """Reads a run's table of perturbed examples."""
    return [PerturbedExample(**row) for row in stored.table().to_pylist()]
