"""Choosing lambda on validation data."""

from planted.store.files import Record

RULES = ("in_distribution", "randomised")
AUGMENTATIONS = ("sufficiency", "uncertainty", "invariance")  # the other objectives constrain attributions
VISFIS = ("sufficiency", "uncertainty", "attribution_invariance", "alignment")


def chosen_lambdas(sweep: list[Record], rule: str) -> dict[str, float]:
    """From the records of checkpoints with one term each: each term's best lambda, and of equals the smallest."""
    chosen: dict[str, float] = {}
    for record in sorted(sweep, key=lambda record: (record["validation"][rule], -sum(record["lambdas"].values()))):
        chosen |= record["lambdas"]
    return dict(sorted(chosen.items()))
