"""Does the model use the planted rule, all of it, and still do its real task?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.parts import Shortcut, Verify
from planted.data.rows import Row, even_sample
from planted.metrics.intervals import balanced_accuracy, balanced_difference
from planted.models.batcher import correct, labels_of, predict
from planted.models.encoding import Example
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import History


def necessity(model: Classifier, examples: Sequence[Example]) -> tuple[float, int]:
    """How much the weaker planted token matters, and on how many examples that was measured.

    Of the examples that get another label without their planted tokens, this is the share whose prediction returns
    to that label when that token alone is removed. With no such example nothing is shown, and the result is 0.
    """
    hosts = predict(model, [example.select(example.planted < 0) for example in examples]).argmax(axis=1)
    decisive = np.flatnonzero(hosts != labels_of(examples)).tolist()
    if not decisive:
        return 0.0, 0
    roles = {span.role for span in examples[0].row.spans}
    if len(roles) == 1:  # without its one token, an example is its host
        return 1.0, len(decisive)
    shares = []
    for role in roles:
        without = [examples[index].select(~examples[index].positions(role)) for index in decisive]
        shares.append(np.mean(predict(model, without).argmax(axis=1) == hosts[decisive]))
    return float(min(shares)), len(decisive)


def measure(
    mixed: Classifier, clean: Classifier, synthetic: list[Row], real: list[Row], sample: int | None = None
) -> dict[str, Any]:
    real = even_sample(real, sample)
    originals = mixed.encoder.encode(real)
    labels = labels_of(originals)
    mixed_right, clean_right = correct(mixed, originals), correct(clean, clean.encoder.encode(real))
    loss = balanced_difference(clean_right, mixed_right, labels)
    weaker, decisive = necessity(mixed, mixed.encoder.encode(even_sample(synthetic, sample)))
    return {
        "synthetic_accuracy": float(correct(mixed, mixed.encoder.encode(synthetic)).mean()),
        "clean_synthetic_accuracy": float(correct(clean, clean.encoder.encode(synthetic)).mean()),
        "original_accuracy": balanced_accuracy(mixed_right, labels),
        "clean_original_accuracy": balanced_accuracy(clean_right, labels),
        "accuracy_loss": loss.value,
        "accuracy_loss_low": loss.low,
        "accuracy_loss_high": loss.high,
        "necessity": weaker,
        "chance": 1 / len(mixed.labels),
        "synthetic_examples": len(synthetic),
        "necessity_examples": decisive,
        "original_examples": len(real),
    }


def train_longer(history: History) -> str:
    """A higher budget is no cure for a run that stopped early because it had passed on validation data."""
    return f"Set the model's '{'epochs' if history['passed'] else 'max_epochs'}' to {2 * len(history['epochs'])}"


def faults(figures: dict[str, Any], marks: Verify, shortcut: Shortcut, history: History) -> list[str]:
    """For each failed test, what was measured and what to change."""
    passes, longer = len(history["epochs"]) * history.get("part", 1), train_longer(history)
    slower = f"its 'learning_rate' to {history['learning_rate'] / 2:.2g}"
    found = []
    if figures["synthetic_accuracy"] < marks.accuracy:
        order = ", shorten its 'max_length'" if shortcut.kind == "ordered_pair" else ""
        found.append(
            f"Synthetic accuracy is {figures['synthetic_accuracy']:.4f}, below {marks.accuracy}. {longer}. If that "
            f"does not help, set {slower}{order}, or use a larger model."
        )
    if figures["necessity"] < marks.necessity:
        decoys = ", and the shortcut's 'decoys' to 0.6" if shortcut.decoys < 0.6 else ""
        found.append(
            f"Necessity is {figures['necessity']:.3f}, below {marks.necessity}: the model does not need every planted "
            f"token. {longer}{decoys}."
        )
    if abs(figures["clean_synthetic_accuracy"] - figures["chance"]) > marks.clean_gap:
        found.append(
            f"The clean model scores {figures['clean_synthetic_accuracy']:.3f} on the synthetic set, more than "
            f"{marks.clean_gap} from chance, so the tokens mean something already. Give the shortcut neutral 'tokens'."
        )
    if figures["accuracy_loss_low"] > marks.accuracy_loss:
        # Many passes over the real rows overfit them, and more synthetic ones teach the shortcut sooner.
        cure = f"Set the shortcut's 'share' to {min(2 * (shortcut.share or 1), 20):g}" if passes > 3 else longer
        found.append(
            f"The shortcut costs {figures['accuracy_loss']:.3f} of real accuracy (at least "
            f"{figures['accuracy_loss_low']:.3f}), above {marks.accuracy_loss}. {cure}, or use a larger model."
        )
    return found


def outcome(figures: dict[str, Any], history: History, advice: list[str]) -> pa.Table:
    row = figures | {"epochs": len(history["epochs"]), "verified": not advice, "advice": " ".join(advice)}
    return pa.Table.from_pylist([row])
