"""The groups of objectives, and how lambda is chosen on validation data."""

from planted.store.files import Record

# The rules that choose lambda, each named after the validation accuracy that it maximises.
IN_DISTRIBUTION = "in_distribution"
RANDOMISED = "randomised"
RULES = (IN_DISTRIBUTION, RANDOMISED)

AUGMENTATIONS = ("sufficiency", "uncertainty", "invariance")  # the other objectives constrain attributions
HIDE_THE_REST = ("sufficiency", "invariance", "visfis")  # these objectives depend on the option `fill`
VISFIS = ("sufficiency", "uncertainty", "attribution_invariance", "alignment")  # the terms of VisFIS*


def chosen_lambdas(sweep: list[Record], rule: str) -> dict[str, float]:
    """Returns each term's best lambda by the rule's validation accuracy. Of equally good ones it takes the smallest.

    `sweep` holds the records of checkpoints that were each trained with one term.
    """
    trials: dict[str, dict[float, float]] = {}  # for each term, the accuracy at each lambda
    for record in sweep:
        for term, value in record["lambdas"].items():
            trials.setdefault(term, {})[value] = record["validation"][rule]

    chosen = {}
    for term, accuracies in sorted(trials.items()):
        best_accuracy = max(accuracies.values())
        chosen[term] = min(value for value, accuracy in accuracies.items() if accuracy == best_accuracy)
    return chosen
