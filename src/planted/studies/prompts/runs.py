"""A run of the prompt study, with its artifacts."""

from dataclasses import dataclass

from planted.store.runs import Ref, Run


@dataclass(kw_only=True)
class PromptRun(Run[Ref]):
    """One model's cases of one variant, which is the run's `shortcut`."""

    cases: Ref  # the verified ones
    scores: list[Ref]  # a table of sentence scores for each group of methods
