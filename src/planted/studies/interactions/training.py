"""Training a model until it follows the planted relations."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from planted.data.rows import Row
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import Check, History, Recipe, fit, with_margin
from planted.studies.interactions import verification

_MIN_USABLE_SHARE = 0.2  # of the examples must pass both checks, so that enough are left to explain
_SAFETY_MARGIN = 0.3  # training aims this share of the way from the verification's threshold to 1


def train_relations(
    model: Classifier,
    rows_of_epoch: Callable[[int], list[Row]],
    validation_rows: list[Row],
    min_share: float,
    recipe: Recipe,
) -> History:
    """Trains the model in place on the planted logits, and returns the history of its epochs.

    An epoch passes if each kind's truth table holds on somewhat more than `min_share` of the validation rows, and
    enough of the rows could be explained.
    """

    def judge(candidate: Classifier) -> Check:
        checks = verification.check_examples(candidate, candidate.encode(validation_rows))
        worst_share = min(verification.share_by_kind(validation_rows, checks.follows_table).values())
        usable_share = float(np.mean(checks.usable))
        passed = worst_share >= with_margin(min_share, _SAFETY_MARGIN) and usable_share >= _MIN_USABLE_SHARE
        return Check(passed, worst_share + usable_share, {"holds": worst_share, "usable": usable_share})

    return fit(model, rows_of_epoch, logit_loss, judge, recipe)


def logit_loss(model: Classifier, examples: Sequence[Example]) -> torch.Tensor:
    """Returns the mean squared error between the model's logits and the rows' `values`, up to a shift of all classes.

    Training on labels alone could not make the effects of the additive words add up.
    """
    targets = np.array([example.row.values for example in examples], dtype=np.float32)
    logits = model(model.collate(examples))
    errors = logits - torch.from_numpy(targets).to(model.device)
    return errors.var(dim=1, correction=0).mean()
