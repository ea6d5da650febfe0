"""Necessity, measured on validation data while training and on test data afterwards."""

from collections.abc import Sequence

import numpy as np

from planted.models.batcher import labels_of, predict
from planted.models.classifier import Classifier
from planted.models.encoding import Example


def necessity(model: Classifier, examples: Sequence[Example]) -> tuple[float, int]:
    """How much the weaker planted token matters, and on how many examples that was measured.

    Of the examples whose bare host gets another label than the planted one, this is the share whose prediction returns
    to the host's when that token alone is removed. With no such example nothing is shown, and the result is 0.
    """
    hosts = predict(model, [example.select(example.planted < 0) for example in examples]).argmax(axis=1)
    telling = np.flatnonzero(hosts != labels_of(examples)).tolist()
    if not telling:
        return 0.0, 0
    roles = {span.role for span in examples[0].row.spans}
    if len(roles) == 1:  # without its one token, an example is its host
        return 1.0, len(telling)
    shares = []
    for role in roles:
        without = [examples[index].select(~examples[index].positions(role)) for index in telling]
        shares.append(np.mean(predict(model, without).argmax(axis=1) == hosts[telling]))
    return float(min(shares)), len(telling)
