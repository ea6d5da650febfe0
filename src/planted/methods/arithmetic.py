"""The precision to explain in. `auto` takes bf16 only where it is fast and ranks tokens as fp32 does."""

import numpy as np

from planted.data.rows import Row
from planted.methods.run import Explainer
from planted.models.classifier import Classifier
from planted.models.precision import has_bf16, in_bf16, layer_stack
from planted.progress import log

MIN_SPEARMAN = 0.99
# The probe is the same for every call, so the choice depends neither on the texts nor on the methods asked for.
_PROBE_METHODS = ("grad-l2-logit", "gxi-logit")
_PROBE = (
    "The plot drags in the middle, but the last half hour is a real delight.",
    "Nobody should have to sit through such a dull and careless piece of work.",
    "Please stop changing this page until we have agreed on the sources.",
    "Two children are playing with a red ball in the park near the station.",
    "The parcel came a week late and the box was open, so I sent it back.",
    "Shares rose by three percent on Monday after the bank cut its rates.",
)


def prepare(model: Classifier, precision: str) -> Classifier:
    """The model, frozen and without dropout, in the precision to use. The BiLSTM always runs in fp32."""
    model.eval().requires_grad_(False)
    if precision == "fp32" or layer_stack(model) is None or (precision == "auto" and not has_bf16(model.device)):
        return model
    lowered = in_bf16(model)
    if precision == "auto" and not (found := agreement(model, lowered)) >= MIN_SPEARMAN:
        log.warning("using fp32: on a probe, bf16 agrees with it at a Spearman of %.3f, below %s", found, MIN_SPEARMAN)
        return model
    return lowered


def agreement(exact: Classifier, lowered: Classifier) -> float:
    """The mean Spearman correlation of the two models' scores on the probe, for the method that fares worse."""
    rows = [Row((text,)) for text in _PROBE]
    first, second = (
        Explainer(model, _PROBE_METHODS, 0).explain(rows, 0)["scores"].to_pylist() for model in (exact, lowered)
    )
    found = np.array([spearman(np.array(a), np.array(b)) for a, b in zip(first, second, strict=True)])
    return float(found.reshape(len(rows), -1).mean(axis=0).min())


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Written out, since importing scipy.stats would cost more than the probe does."""
    ranks = [
        (scores[:, None] > scores).sum(axis=1) + 0.5 * (scores[:, None] == scores).sum(axis=1)
        for scores in (first, second)
    ]
    if not (ranks[0].std() and ranks[1].std()):
        return float(np.array_equal(*ranks))
    return float(np.corrcoef(*ranks)[0, 1])
