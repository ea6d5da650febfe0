"""The record of one run of the reasoning study."""

from dataclasses import dataclass

from planted.store.runs import Ref, Run


@dataclass(kw_only=True)
class ReasoningRun(Run[Ref]):
    """One model's labelled chains of thought, with their scores. Its `dataset` is the source of the chains."""

    chains: Ref
    scores: list[Ref]  # a table for each metric
    checkpoint: Ref | None = None  # only a planted reasoner has one
