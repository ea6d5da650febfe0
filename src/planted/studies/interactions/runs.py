"""A run of the interaction study, with its artifacts."""

from dataclasses import dataclass, field

from planted.store.runs import Ref, Run


@dataclass(kw_only=True)
class InteractionRun(Run[Ref]):
    """A model whose span pairs are extracted: on planted relations or, if `shortcut` is None, on real pairs."""

    corpus: Ref
    examples: Ref  # the sentence pairs that are explained
    checkpoint: Ref
    interactions: list[Ref] = field(default_factory=list)  # a table of extracted pairs for each method
    # Only a run on planted relations has this.
    verification: Ref | None = None
    # Only a run on real pairs has these.
    human: bool | None = None  # whether the examples come with SpanEx's human interactions
    predictions: Ref | None = None
    perturbed: Ref | None = None
