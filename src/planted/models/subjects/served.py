"""A prompted model behind an OpenAI-compatible endpoint, known by the likeliest tokens of its reply."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from planted.data.rows import Texts
from planted.errors import PlantedError
from planted.models.subjects.decisions import Predictions, one_hot
from planted.models.subjects.endpoint import Completion, Endpoint, Step
from planted.models.subjects.prompted import MIN_LABEL_SHARE, Labelled, Prompt
from planted.models.subjects.subject import count_reasons
from planted.progress import log

_MAX_AMBIGUOUS_SHARE = 0.01  # of the labels' probability may be on tokens that begin several labels
_RESOLUTION = 1e-9  # a server's rounding hides any smaller remainder of probability
_CALLS_PER_ROUND = 16  # after each round, the replies that were no answer are counted
# No more calls are spent once the replies that are no answer pass both this number and this share.
_MAX_FAULTS = 12
_MAX_FAULT_SHARE = 0.5
_EMPTY = "the reply was empty"
_NO_LABEL = (
    "the reply showed no label (ask for a label alone and, if the model thinks first, switch that off in `extra_body`)"
)


class Reply(NamedTuple):
    """What a reply shows of the labels."""

    log_probs: np.ndarray  # all NaN if it shows no label
    label: int | None  # the one that the reply spells out
    fault: str | None = None  # why it is no decision


class Served(Labelled):
    """A prompted model with labels behind an endpoint.

    Its decision is the label that it replies with or, if it begins otherwise, the likeliest label.
    """

    architecture = "endpoint"

    def __init__(self, endpoint: Endpoint, prompt: Prompt, labels: Sequence[Any], max_calls: int) -> None:
        super().__init__(prompt, labels)
        self._endpoint = endpoint
        self._max_calls = max_calls
        self._replies: dict[Texts, Reply] = {}

    def afresh(self) -> Self:
        subject = super().afresh()
        subject._replies = {}
        return subject

    def expect(self, passes: int) -> None:
        """Refuses work that may need more calls than are left, and otherwise tells the user how many it may take."""
        left = self._max_calls - self._endpoint.calls
        if passes > left:
            raise PlantedError(
                f"This takes up to about {passes:,} calls to the endpoint, and `max_calls` leaves {left:,}. Raise it, "
                "or ask for less: fewer texts, whole sentences, or only named cues."
            )
        log.warning("expecting up to about %s calls to the endpoint; `max_calls` leaves %s", f"{passes:,}", f"{left:,}")

    def score(self, texts: list[Texts]) -> np.ndarray:
        """Returns the (text, label) log-probabilities, with one call for each text that has no reply yet."""
        new = [text for text in texts if text not in self._replies]
        if self._endpoint.calls + len(new) > self._max_calls:
            raise PlantedError(
                f"Going on would pass the cap of {self._max_calls:,} calls to the endpoint. Raise `max_calls`."
            )
        longest_label = max(len(label.encode()) for label in self.labels)
        max_tokens = 2 + longest_label // 2  # a token for each two bytes, and two to spare
        for start in range(0, len(new), _CALLS_PER_ROUND):
            self._refuse_to_go_on_without_answers()
            batch = new[start : start + _CALLS_PER_ROUND]
            completions = self._endpoint.completions([self.prompt.messages(text) for text in batch], max_tokens)
            for text, completion in zip(batch, completions, strict=True):
                self._replies[text] = read_reply(completion, self.labels)
        return np.array([self._replies[text].log_probs for text in texts])

    def with_decisions(self, texts: Sequence[Texts], logits: np.ndarray) -> Predictions:
        """Adds the labels that the replies spell out. A text whose reply is no decision gets NaN and no label."""
        logits = logits.copy()
        decisions = self.decide(np.nan_to_num(logits))
        for row, text in enumerate(texts):
            reply = self._replies[text]
            if reply.fault:
                logits[row] = np.nan
                decisions[row] = False
            elif reply.label is not None and self.threshold is None:
                decisions[row] = one_hot([reply.label], len(self.labels))
        return Predictions(logits, decisions)

    def why_unanswered(self, texts: Texts) -> str:
        return str(self._replies[texts].fault)

    def _refuse_to_go_on_without_answers(self) -> None:
        """Stops the work when most replies so far are no answer, to spare the user's calls."""
        faults = [reply.fault for reply in self._replies.values() if reply.fault]
        if len(faults) > max(_MAX_FAULTS, _MAX_FAULT_SHARE * len(self._replies)):
            raise PlantedError(
                f"{len(faults):,} of {len(self._replies):,} replies are no answer: {count_reasons(faults)}."
            )


def read_reply(completion: Completion, labels: Sequence[str]) -> Reply:
    """Reads the labels' log-probabilities, and the label that was given, from a completion."""
    nothing = np.full(len(labels), np.nan)
    if completion.fault:
        return Reply(nothing, None, completion.fault)
    if not completion.steps:
        if completion.text:
            raise PlantedError("The endpoint gives no log-probabilities. Use a model and a server that give them.")
        return Reply(nothing, None, _NO_LABEL if completion.reached_limit else _EMPTY)
    names = [label.casefold() for label in labels]
    shares, bounds = label_shares(completion.steps, names)
    if not shares.any():
        return Reply(nothing, None, _NO_LABEL)
    unlisted_shares = bounds.clip(_RESOLUTION, shares.max())  # a label that is not listed gets its upper bound
    log_probs = np.log(np.where(shares > 0, shares, unlisted_shares))
    reply_text = "".join(step.token for step in completion.steps)
    spelt = _labels_begun(reply_text, names)
    if len(spelt) == 1:
        return Reply(log_probs, spelt[0])
    likeliest_is_known = bounds[shares == 0].max(initial=0) < shares.max()
    if likeliest_is_known and shares.sum() >= MIN_LABEL_SHARE:
        return Reply(log_probs, None)
    return Reply(log_probs, None, _NO_LABEL)


def label_shares(steps: Sequence[Step], names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns each label's probability as far as it is listed, and the most that it can have if it is not.

    The reply is followed for as long as it may be a label. Where another token branches off, what would follow is not
    known, so it counts for the one label that it begins, unless a listed token spells more of that label. A token that
    is not listed is no likelier than the least likely one that is, nor than all the probability that is left.
    """
    shares = np.zeros(len(names))
    bounds = np.zeros(len(names))
    ambiguous = 0.0  # the probability of tokens that begin several labels
    prefix = ""  # the reply so far
    prefix_probability = 1.0
    for number, step in enumerate(steps, start=1):
        listed = {token: math.exp(value) for token, value in step.log_probs.items()}
        unlisted = min(*listed.values(), 1 - sum(listed.values()))
        possible = _labels_begun(prefix, names) if prefix.strip() else range(len(names))
        bounds[list(possible)] += prefix_probability * max(unlisted, 0)

        longer = prefix + step.token
        may_become_label = not longer.strip() or bool(_labels_begun(longer, names))
        followed = number < len(steps) and may_become_label
        for token, labels in _labels_of_tokens(prefix, list(listed), names).items():
            if token == step.token and followed:
                continue
            if len(labels) == 1:
                shares[labels[0]] += prefix_probability * listed[token]
            elif labels:
                ambiguous += prefix_probability * listed[token]
        if not followed:
            break
        prefix = longer
        prefix_probability *= listed[step.token]
    if ambiguous > _MAX_AMBIGUOUS_SHARE * max(shares.sum(), MIN_LABEL_SHARE):
        raise PlantedError(
            "Two labels begin with one token, and an endpoint does not show what follows it. Reword them."
        )
    return shares, bounds


def _labels_of_tokens(prefix: str, tokens: list[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Returns for each token that may follow `prefix` the labels that it spells at least as far as any other does."""
    spelt: dict[str, dict[int, int]] = {}
    farthest = [0] * len(names)
    for token in tokens:
        text = (prefix + token).lstrip()
        spelt[token] = {label: min(len(text), len(names[label])) for label in _labels_begun(text, names)}
        for label, characters in spelt[token].items():
            farthest[label] = max(farthest[label], characters)
    labels = {}
    for token in tokens:
        labels[token] = [label for label, characters in spelt[token].items() if characters == farthest[label]]
    return labels


def _labels_begun(text: str, names: Sequence[str]) -> list[int]:
    """Returns the labels that a reply begins with as whole words, or that it is the beginning of."""
    text = text.lstrip().casefold()
    labels = []
    for label, name in enumerate(names):
        is_whole = text.startswith(name) and not text[len(name) : len(name) + 1].isalnum()
        if text and (is_whole or name.startswith(text)):
            labels.append(label)
    return labels
