"""Training on real and synthetic rows together, until the shortcut holds on validation data."""

from collections.abc import Callable

from planted.comparing.verification import necessity
from planted.config.parts import Verify
from planted.data.rows import Row, even_sample
from planted.models.batcher import correct
from planted.models.subjects.classifier import Classifier
from planted.models.training.clean import balanced_cross_entropy, real_accuracy
from planted.models.training.trainer import Check, History, Recipe, fit, with_margin


def train_mixed(
    model: Classifier,
    plantings: Callable[[int], list[Row]],
    synthetic: list[Row],
    real: list[Row],
    marks: Verify,
    recipe: Recipe,
    least_real: float = 0.0,
) -> History:
    """`plantings` gives an epoch's rows. `synthetic` and `real` are validation rows."""
    accuracy = real_accuracy(model, real, marks.sample)
    examples = model.encoder.encode(even_sample(synthetic, marks.sample))
    # Stricter than the pass marks, so that sampling error on the test set seldom undoes a pass.
    least_accuracy, least_necessity = with_margin(marks.accuracy, 0.6), with_margin(marks.necessity, 0.25)

    def judge(candidate: Classifier) -> Check:
        figures = {"real": accuracy(candidate), "synthetic": float(correct(candidate, examples).mean())}
        figures["necessity"] = necessity(candidate, examples)[0]
        shortfall = 5 * max(least_accuracy - figures["synthetic"], 0) + max(least_necessity - figures["necessity"], 0)
        shortfall += max(least_real - figures["real"], 0)
        passed = shortfall < 1e-9
        return Check(passed, figures["real"] if passed else -shortfall, figures)

    return fit(model, plantings, balanced_cross_entropy(plantings(0), len(model.labels)), judge, recipe)


def least_real_accuracy(clean: Classifier, real: list[Row], marks: Verify) -> float:
    """For epochs that each bring fresh rows. On whole epochs, training on would lower real accuracy, not mend it."""
    return real_accuracy(clean, real, marks.sample)(clean) - marks.accuracy_loss
