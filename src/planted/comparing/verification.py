"""Verifies one planted rule: the model must use it, need all of its tokens, and still do its real task.

The *mixed* model was trained on real and synthetic rows, and the *clean* one on the real rows alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planted.config.parts import Shortcut, Verify
from planted.data.rows import Row, even_sample
from planted.metrics.intervals import balanced_accuracy, balanced_difference
from planted.metrics.verification import Verification
from planted.models.batcher import correct, labels_of, predict
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import History

_ADVISED_DECOYS = 0.6
_MAX_SHARE = 20  # synthetic examples for each real one
_OVERFITTING_PASSES = 3  # over the real rows


class Necessity(NamedTuple):
    """How much the less needed planted token matters, and on how many examples that was measured."""

    share: float
    examples: int


@dataclass(frozen=True)
class RuleFigures:
    """What is measured to verify a rule. The fields are columns of the verification table."""

    synthetic_accuracy: float
    clean_synthetic_accuracy: float
    original_accuracy: float  # on the real rows, and balanced over the classes
    clean_original_accuracy: float
    accuracy_loss: float  # the clean model's real accuracy less the mixed model's, with its interval below
    accuracy_loss_low: float
    accuracy_loss_high: float
    necessity: float
    chance: float
    synthetic_examples: int
    necessity_examples: int
    original_examples: int


def necessity(model: Classifier, examples: Sequence[Example]) -> Necessity:
    """Measures whether the model needs each of the planted tokens.

    Of the examples that get another label without their planted tokens, this is the share whose prediction returns to
    that label when one token alone is removed. The token with the lowest share counts. With no such example nothing is
    shown, and the share is 0.
    """
    bare_examples = [example.select(example.planted < 0) for example in examples]
    bare_labels = predict(model, bare_examples).argmax(axis=1)
    decisive = np.flatnonzero(bare_labels != labels_of(examples)).tolist()
    if not decisive:
        return Necessity(0.0, 0)
    roles = {span.role for span in examples[0].row.spans}
    if len(roles) == 1:  # without its one token, an example is the bare text
        return Necessity(1.0, len(decisive))

    shares = []
    for role in roles:
        without_token = []
        for index in decisive:
            example = examples[index]
            without_token.append(example.select(~example.positions(role)))
        labels = predict(model, without_token).argmax(axis=1)
        shares.append(np.mean(labels == bare_labels[decisive]))
    return Necessity(float(min(shares)), len(decisive))


def measure(
    mixed: Classifier, clean: Classifier, synthetic: list[Row], real: list[Row], sample: int | None = None
) -> RuleFigures:
    """Measures both models on synthetic and real test rows. `sample` caps the rows for necessity and real accuracy."""
    real = even_sample(real, sample)
    real_examples = mixed.encoder.encode(real)
    labels = labels_of(real_examples)
    mixed_correct = correct(mixed, real_examples)
    clean_correct = correct(clean, clean.encoder.encode(real))
    loss = balanced_difference(clean_correct, mixed_correct, labels)
    token_necessity = necessity(mixed, mixed.encoder.encode(even_sample(synthetic, sample)))
    return RuleFigures(
        synthetic_accuracy=_accuracy(mixed, synthetic),
        clean_synthetic_accuracy=_accuracy(clean, synthetic),
        original_accuracy=balanced_accuracy(mixed_correct, labels),
        clean_original_accuracy=balanced_accuracy(clean_correct, labels),
        accuracy_loss=loss.value,
        accuracy_loss_low=loss.low,
        accuracy_loss_high=loss.high,
        necessity=token_necessity.share,
        chance=1 / len(mixed.labels),
        synthetic_examples=len(synthetic),
        necessity_examples=token_necessity.examples,
        original_examples=len(real),
    )


def _accuracy(model: Classifier, rows: list[Row]) -> float:
    return float(correct(model, model.encoder.encode(rows)).mean())


def train_longer(history: History) -> str:
    """Returns the advice to train for twice as many epochs, naming the setting that brings that about.

    A higher `max_epochs` is no cure for a run that stopped early because it had passed on validation data.
    """
    setting = "epochs" if history["passed"] else "max_epochs"
    return f"Set the model's '{setting}' to {2 * len(history['epochs'])}"


def failed_checks(figures: RuleFigures, thresholds: Verify, shortcut: Shortcut, history: History) -> list[str]:
    """Returns a message for each threshold that the figures miss, with what was measured and what to change."""
    longer = train_longer(history)
    messages = []
    if figures.synthetic_accuracy < thresholds.accuracy:
        slower = f"its 'learning_rate' to {history['learning_rate'] / 2:.2g}"
        shorter = ", shorten its 'max_length'" if shortcut.kind == "ordered_pair" else ""
        messages.append(
            f"Synthetic accuracy is {figures.synthetic_accuracy:.4f}, below {thresholds.accuracy}. {longer}. If that "
            f"does not help, set {slower}{shorter}, or use a larger model."
        )
    if figures.necessity < thresholds.necessity:
        decoys = f", and the shortcut's 'decoys' to {_ADVISED_DECOYS}" if shortcut.decoys < _ADVISED_DECOYS else ""
        messages.append(
            f"Necessity is {figures.necessity:.3f}, below {thresholds.necessity}: the model does not need every "
            f"planted token. {longer}{decoys}."
        )
    if abs(figures.clean_synthetic_accuracy - figures.chance) > thresholds.clean_gap:
        messages.append(
            f"The clean model scores {figures.clean_synthetic_accuracy:.3f} on the synthetic set, more than "
            f"{thresholds.clean_gap} from chance, so the tokens mean something already. Give the shortcut neutral "
            "'tokens'."
        )
    if figures.accuracy_loss_low > thresholds.accuracy_loss:
        messages.append(
            f"The shortcut costs {figures.accuracy_loss:.3f} of real accuracy (at least "
            f"{figures.accuracy_loss_low:.3f}), above {thresholds.accuracy_loss}. "
            f"{_cure_for_lost_accuracy(shortcut, history)}, or use a larger model."
        )
    return messages


def _cure_for_lost_accuracy(shortcut: Shortcut, history: History) -> str:
    """Returns the advice for a model that has lost real accuracy.

    Many passes over the real rows overfit them, and more synthetic rows teach the shortcut sooner. After few passes,
    the model just needs more training.
    """
    passes = len(history["epochs"]) * history.get("part", 1)
    if passes <= _OVERFITTING_PASSES:
        return train_longer(history)
    doubled_share = min(2 * (shortcut.share or 1), _MAX_SHARE)
    return f"Set the shortcut's 'share' to {doubled_share:g}"


def outcome(figures: dict[str, Any], history: History, advice: list[str]) -> pa.Table:
    """Returns a run's verification as the one-row table that is stored. It is verified if there is no advice."""
    verification = Verification.from_advice(figures | {"epochs": len(history["epochs"])}, advice)
    return pa.Table.from_pylist([verification.row()])
