"""A prompted model behind an OpenAI-compatible endpoint, known by the likeliest tokens of its reply."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from planted.data.rows import Texts
from planted.errors import PlantedError
from planted.models.subjects.endpoint import Endpoint
from planted.models.subjects.prompted import Labelled, Prompt
from planted.progress import log

_TOP = 20  # the most alternatives that such servers list
_AMBIGUOUS = 0.01  # of the labels' probability


class Served(Labelled):
    architecture = "endpoint"

    def __init__(self, endpoint: Endpoint, prompt: Prompt, labels: Sequence[Any], max_calls: int) -> None:
        super().__init__(prompt, labels)
        self._endpoint, self._cap = endpoint, max_calls

    def expect(self, passes: int) -> None:
        if passes > (left := self._cap - self._endpoint.calls):
            raise PlantedError(
                f"This takes up to about {passes:,} calls to the endpoint, and `max_calls` leaves {left:,}. Raise it, "
                "or ask for less: fewer texts, whole sentences, or only named cues."
            )
        log.warning("expecting up to about %s calls to the endpoint; `max_calls` leaves %s", f"{passes:,}", f"{left:,}")

    def log_probs(self, texts: list[Texts]) -> np.ndarray:
        if self._endpoint.calls + len(texts) > self._cap:
            raise PlantedError(
                f"Going on would pass the cap of {self._cap:,} calls to the endpoint. Raise `max_calls`."
            )
        limit = 2 + max(len(label.encode()) for label in self.labels) // 2
        replies = self._endpoint.tokens(list(map(self.prompt.messages, texts)), limit, _TOP)
        return np.array([label_log_probs(steps, self.labels) for steps in replies])


def label_log_probs(steps: Sequence[tuple[str, dict[str, float]]], labels: Sequence[str]) -> list[float]:
    """`steps` has each token of the reply, and the log-probabilities of those that could have stood there.

    The reply is followed for as long as it may be a label. Where another token branches off, what would follow is not
    known, so it counts for the one label that it begins, unless a listed token spells more of that label.
    """
    names, shares, unclear = [label.casefold() for label in labels], np.zeros(len(labels)), 0.0
    said, reach = "", 1.0

    def begun(text: str) -> list[int]:
        text = text.lstrip().casefold()
        whole = [text.startswith(name) and not text[len(name) : len(name) + 1].isalnum() for name in names]
        return [at for at, name in enumerate(names) if text and (whole[at] or name.startswith(text))]

    for number, (token, top) in enumerate(steps, start=1):
        followed = number < len(steps) and (not (said + token).strip() or begun(said + token))
        spelt = {
            other: {at: min(len((said + other).lstrip()), len(names[at])) for at in begun(said + other)}
            for other in top
        }
        for other, value in top.items():
            found = [at for at, size in spelt[other].items() if size == max(each.get(at, 0) for each in spelt.values())]
            if found and (other != token or not followed):
                shares[found] += reach * math.exp(value) * (len(found) == 1)
                unclear += reach * math.exp(value) * (len(found) > 1)
        if not followed:
            break
        said, reach = said + token, reach * math.exp(top[token])
    if unclear > _AMBIGUOUS * shares.sum():
        raise PlantedError(
            "Two labels begin with one token, and an endpoint does not show what follows it. Reword them."
        )
    least = math.exp(min(steps[0][1].values()))  # a label that is not listed is at most this likely
    return np.log(np.where(shares > 0, shares, min(least, *shares[shares > 0], 1)).clip(1e-30)).tolist()
