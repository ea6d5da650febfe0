"""One text under explanation: its words, and what the model says of its pieces and of the text with words deleted."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from planted.data.rows import Texts
from planted.data.words import without
from planted.methods.passes import Task, lead
from planted.models.encoding import Example, UnitSpan
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.decisions import Predictions

Words = frozenset[int]

_MOST_LOG_ODDS = 8.0  # a probability of exactly 0 or 1 counts as about 1 in 3,000
_SPECIAL_CHARACTERS = 10  # what the two tokens that frame any text are worth


class Outcome(NamedTuple):
    """What the model says of the text once some words are deleted."""

    margin: float
    is_flip: bool  # the model's own decision has changed
    prediction: Predictions


class Text:
    """One of a task's examples. Its words are numbered from 0. At the level of sentences, a "word" is a sentence.

    The margin is the explained output, with the sign that makes it fall towards another decision.
    """

    def __init__(self, task: Task, index: int) -> None:
        self.task = task
        self.index = index
        self.example = task.examples[index].by_whole_words()
        self.spans = self.example.unit_spans()
        self.size = len(self.spans)
        self.passes = 0
        self.backward_passes = 0
        self._characters_read = 0
        self.can_flip = task.subject.problem != "regression"
        prediction = task.predictions[index]
        target_is_given = bool(prediction.decisions[task.targets[index]])
        self.sign = 1 if target_is_given or not self.can_flip else -1
        self.intact = Outcome(float(self.margins(prediction.logits[None])[0]), False, prediction)
        self._outcomes: dict[Words, Outcome] = {frozenset(): self.intact}
        self._unread = _unread_around_planted_words(self.example, self.spans)

    def margins(self, logits: np.ndarray) -> np.ndarray:
        """Returns the margin for each row of logits."""
        margins = self.sign * lead(self.task, logits, self.index)
        subject = self.task.subject
        if subject.link == "sigmoid" and not isinstance(subject, Classifier):
            return margins.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        return margins

    def read(self, pieces: Sequence[Texts]) -> np.ndarray:
        """Returns the margin of each of these other texts, or NaN where the model gives no answer."""
        distinct = list(dict.fromkeys(pieces))
        margin_of = dict(zip(distinct, self.margins(self._predict(distinct).logits), strict=True))
        return np.array([margin_of[piece] for piece in pieces])

    def without(self, words: Collection[int]) -> Outcome:
        """Returns the outcome of deleting these words from the whole text."""
        return self.without_each([words])[0]

    def without_each(self, deletions: Sequence[Collection[int]]) -> list[Outcome]:
        """Returns the outcome of each deletion. One that gets no answer counts as changing nothing."""
        wanted = [frozenset(words) for words in deletions]
        new = [words for words in dict.fromkeys(wanted) if words not in self._outcomes]
        if new:
            predictions = self._predict([self._edited(words) for words in new])
            for row, margin in enumerate(self.margins(predictions.logits).tolist()):
                prediction = predictions[row]
                outcome = Outcome(margin, self.differs(prediction.decisions), prediction)
                self._outcomes[new[row]] = outcome if prediction.answered else self.intact
        return [self._outcomes[words] for words in wanted]

    @property
    def read_share(self) -> float:
        """The share of the text that a pass has read, on average. A pass with a gradient reads about all of it."""
        whole_texts = self._characters_read / _length(self._edited(frozenset())) + self.backward_passes
        return whole_texts / max(self.passes, 1)

    def differs(self, decisions: np.ndarray) -> bool:
        """Says whether these decisions, one for each label, are not those on the intact text."""
        return not np.array_equal(decisions, self.intact.prediction.decisions)

    def _predict(self, texts: list[Texts]) -> Predictions:
        self.passes += len(texts)
        self._characters_read += sum(map(_length, texts))
        return self.task.subject.predict_edits(self.example, texts)

    def _edited(self, words: Words) -> Texts:
        """Returns the text, or both texts of a pair, without these words."""
        deleted = sorted([*self._unread, *(self.spans[word] for word in words)])
        edited = []
        for segment, text in enumerate(self.example.row.texts):
            edited.append(without(text, [(span.start, span.end) for span in deleted if span.segment == segment]))
        return tuple(edited)


def _length(texts: Texts) -> int:
    return sum(map(len, texts)) + _SPECIAL_CHARACTERS


def _unread_around_planted_words(example: Example, spans: list[UnitSpan]) -> list[UnitSpan]:
    """Lists what was cut from a long text so that its planted words stay in view. An edited text must lack it too."""
    if not (example.truncated and example.row.spans):
        return []
    unread = []
    for segment, text in enumerate(example.row.texts):
        read = [span for span in spans if span.segment == segment]
        ends = [0, *(span.end for span in read)]
        starts = [*(span.start for span in read), len(text)]
        for end, start in zip(ends, starts, strict=True):
            if text[end:start].strip():
                unread.append(UnitSpan(segment, end, start))
    return unread
