"""Trains a model on real and synthetic rows together, until it follows one planted rule on validation data."""

from collections.abc import Callable

from planted.comparing.verification import necessity
from planted.config.parts import Verify
from planted.data.rows import Row, even_sample
from planted.models.batcher import correct
from planted.models.subjects.classifier import Classifier
from planted.models.training.clean import balanced_cross_entropy, real_accuracy
from planted.models.training.trainer import Check, History, Recipe, fit, with_margin

# Training aims this share of the way from a verification threshold to 1, so that sampling error on the test set seldom
# undoes a pass.
_ACCURACY_HEADROOM = 0.6
_NECESSITY_HEADROOM = 0.25
_ACCURACY_WEIGHT = 5  # of a shortfall in synthetic accuracy, relative to the other shortfalls
_ROUNDING_ERROR = 1e-9


def train_mixed(
    model: Classifier,
    plantings: Callable[[int], list[Row]],
    synthetic: list[Row],
    real: list[Row],
    thresholds: Verify,
    recipe: Recipe,
    least_real: float = 0.0,
) -> History:
    """Trains the model in place until it passes the verification's thresholds with room to spare.

    `plantings` gives an epoch's rows. `synthetic` and `real` are validation rows, and `least_real` is the accuracy to
    reach on the real ones. Of the epochs that pass, the one with the best real accuracy is kept. If none does, the one
    that comes nearest is.
    """
    real_accuracy_of = real_accuracy(model, real, thresholds.sample)
    examples = model.encoder.encode(even_sample(synthetic, thresholds.sample))
    least_accuracy = with_margin(thresholds.accuracy, _ACCURACY_HEADROOM)
    least_necessity = with_margin(thresholds.necessity, _NECESSITY_HEADROOM)

    def judge(candidate: Classifier) -> Check:
        figures = {
            "real": real_accuracy_of(candidate),
            "synthetic": float(correct(candidate, examples).mean()),
            "necessity": necessity(candidate, examples).share,
        }
        shortfall = _ACCURACY_WEIGHT * max(least_accuracy - figures["synthetic"], 0)
        shortfall += max(least_necessity - figures["necessity"], 0)
        shortfall += max(least_real - figures["real"], 0)
        passed = shortfall < _ROUNDING_ERROR
        merit = figures["real"] if passed else -shortfall
        return Check(passed, merit, figures)

    loss = balanced_cross_entropy(plantings(0), len(model.labels))
    return fit(model, plantings, loss, judge, recipe)


def least_real_accuracy(clean: Classifier, real: list[Row], thresholds: Verify) -> float:
    """Returns the real accuracy to train towards: the clean model's, less the loss that verification allows.

    It suits only epochs that each bring fresh rows. With whole epochs, training on would lower real accuracy.
    """
    real_accuracy_of = real_accuracy(clean, real, thresholds.sample)
    return real_accuracy_of(clean) - thresholds.accuracy_loss
