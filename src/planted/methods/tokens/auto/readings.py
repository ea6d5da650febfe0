"""A first estimate of each word's effect, from short pieces of the text that the model reads alone."""

from collections.abc import Sequence

import numpy as np

from planted.data.rows import Texts
from planted.methods.tokens.auto.text import Text

_MOST_WORDS = 512  # that are read one by one. The words of a longer text's weakest sentences share one reading.
_LONGEST_COMPANION = 64  # words of a pair's other text, for it to be read beside each piece
_WINDOW = 3  # words


def readings_of(text: Text, with_windows: bool) -> np.ndarray:
    """Returns each word's margin when it is read alone, plus the mean margin of any short windows that hold it."""
    readings = np.zeros(text.size)
    segments = np.array([span.segment for span in text.spans])
    for segment in np.unique(segments).tolist():
        words = np.flatnonzero(segments == segment)
        reader = _Reader(text, segment, with_windows)
        if text.example.level == "sentence":
            readings[words] = reader.effects([(word, word) for word in words.tolist()])
        elif len(words) <= _MOST_WORDS:
            readings[words] = reader.word_by_word(words)
        else:
            readings[words] = reader.sentences_first(words)
    return readings


class _Reader:
    """Reads pieces of one text. In a pair, the other text stays beside each piece unless it is long."""

    def __init__(self, text: Text, segment: int, with_windows: bool) -> None:
        self._with_windows = with_windows
        self._text = text
        self._segment = segment
        self._frame = list(text.example.row.texts)
        other_words = sum(span.segment != segment for span in text.spans)
        if other_words > _LONGEST_COMPANION:
            self._frame[1 - segment] = ""

    def word_by_word(self, words: np.ndarray) -> np.ndarray:
        """Returns the readings of these words, which are in order. No window bridges a gap between them."""
        alone = self.effects([(word, word) for word in words])
        if not self._with_windows:
            return alone
        windows = []
        for run in np.split(words, np.flatnonzero(np.diff(words) > 1) + 1):
            for first in run[: max(len(run) - _WINDOW + 1, 1)]:
                windows.append((first, min(first + _WINDOW - 1, run[-1])))
        sums = np.zeros(self._text.size)
        counts = np.zeros(self._text.size)
        for (first, last), effect in zip(windows, self.effects(windows), strict=True):
            sums[first : last + 1] += effect
            counts[first : last + 1] += 1
        return alone + sums[words] / counts[words]

    def sentences_first(self, words: np.ndarray) -> np.ndarray:
        """Reads each sentence, and then the words of the strongest. Any other word gets a share of its sentence's."""
        sentence_of_word = self._text.example.sentences_of_units()[words]
        sentences = np.split(words, np.flatnonzero(np.diff(sentence_of_word)) + 1)
        effects = self.effects([(sentence[0], sentence[-1]) for sentence in sentences])
        readings = np.zeros(self._text.size)
        close_up: list[int] = []
        for number in np.argsort(-np.abs(effects), kind="stable"):
            sentence = sentences[number]
            readings[sentence] = effects[number] / len(sentence)
            if len(close_up) < _MOST_WORDS:
                close_up.extend(sentence)
        close_up.sort()
        readings[close_up] = self.word_by_word(np.array(close_up))
        return readings[words]

    def effects(self, pieces: Sequence[tuple[int, int]]) -> np.ndarray:
        """Returns how far each piece, from its first to its last word, moves the margin of a text without words."""
        spans = self._text.spans
        source = self._text.example.row.texts[self._segment]
        spellings = ["", *(source[spans[first].start : spans[last].end] for first, last in pieces)]
        margins = self._text.read([self._framed(spelling) for spelling in spellings])
        answered = margins[~np.isnan(margins)]
        if not answered.size:
            return np.zeros(len(pieces))
        # An empty text can be far from any other, so the typical piece is the better zero wherever there are several.
        zero = np.median(answered) if len(pieces) > 2 * _WINDOW or np.isnan(margins[0]) else margins[0]
        return np.nan_to_num(margins[1:] - zero)

    def _framed(self, piece: str) -> Texts:
        texts = list(self._frame)
        texts[self._segment] = piece
        return tuple(texts)
