"""The words, phrases and pairs of words that go with a label or a prediction in the search half."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from planted.auditing.association import correlations
from planted.config.auditing import FOUND
from planted.cues.lexicon import words_of
from planted.cues.terms import Term
from planted.data.rows import Texts
from planted.data.words import word_spans

Gram = tuple[int, tuple[str, ...]]  # the text of a pair, and neighbouring words in it

_LONGEST_GRAM, _LONGEST_PHRASE = 3, 6  # words
_FEWEST_ROWS = 3
_WORD_Z, _PHRASE_Z, _PAIR_Z = 3.0, 4.0, 3.5  # standard errors
_BEYOND_PARTS = 1.2  # times its strongest part's z, which a phrase or a pair must reach
_PAIRED_WORDS = 100  # the commonest, and as many of the most associated
_BREAKS = frozenset(".,;!?")  # at which a phrase ends
_MOSTLY = 0.8
_SAMPLED_ROWS, _FEWEST_TO_EXTEND = 60, 8


class GramTable:
    """Which texts hold each word and short phrase, and the largest z statistic of that against any target."""

    def __init__(self, texts: Sequence[Texts], targets: np.ndarray) -> None:
        """`targets` has shape (text, target), with NaN for what is unknown."""
        self._texts, self._targets = texts, targets
        vectorizer = CountVectorizer(analyzer=_grams_of, binary=True, dtype=np.int8)
        holds = vectorizer.fit_transform(texts).tocsc()
        is_common = np.diff(holds.indptr) >= _FEWEST_ROWS
        self._holds = holds[:, is_common].astype(np.float64)
        kept = [gram for gram, column in vectorizer.vocabulary_.items() if is_common[column]]
        self._grams: list[Gram] = sorted(kept)  # which is the columns' order
        self._columns = {gram: column for column, gram in enumerate(self._grams)}
        self._z = self._z_statistics(self._holds)

    def _z_statistics(self, holds: np.ndarray) -> np.ndarray:
        correlation, rows = correlations(holds, self._targets)
        return (correlation * np.sqrt(rows)).max(axis=1, initial=0)

    def z(self, term: Term) -> float:
        """Returns a term's z statistic or, for a long phrase, the least of its parts'. A rare term has 0."""
        words = words_of(term.term)
        size = min(len(words), _LONGEST_GRAM)
        parts = [(term.segment or 0, words[start : start + size]) for start in range(len(words) - size + 1)]
        return min(map(self._z_of, parts))

    def _z_of(self, gram: Gram) -> float:
        return float(self._z[self._columns[gram]]) if gram in self._columns else 0.0

    def words(self, count: int) -> list[Term]:
        """Lists the most associated words."""
        grams = [gram for gram in self._grams if len(gram[1]) == 1 and self._z_of(gram) >= _WORD_Z]
        return [self._term(gram) for gram in sorted(grams, key=self._z_of, reverse=True)[:count]]

    def phrases(self, count: int) -> list[Term]:
        """Lists the most associated phrases, of those that tell clearly more than any part of them."""
        grams = []
        for column in np.flatnonzero(self._z >= _PHRASE_Z):
            segment, words = self._grams[column]
            if len(words) > 1 and _BREAKS.isdisjoint([words[0], words[-1]]):
                parts = [words[1:], words[:-1], *((word,) for word in words)]
                if self._z[column] >= _BEYOND_PARTS * max(self._z_of((segment, part)) for part in parts):
                    grams.append((segment, words))
        return [self._term(gram) for gram in sorted(grams, key=self._z_of, reverse=True)[:count]]

    def pairs(self, count: int) -> list[tuple[Term, Term]]:
        """Lists the most associated pairs of words, of those that tell clearly more than either word."""
        words = np.array([column for column, gram in enumerate(self._grams) if len(gram[1]) == 1], dtype=int)
        commonest = words[np.argsort(-np.diff(self._holds.indptr)[words], kind="stable")[:_PAIRED_WORDS]]
        strongest = words[np.argsort(-self._z[words], kind="stable")[:_PAIRED_WORDS]]
        columns = np.union1d(commonest, strongest)
        holds = self._holds[:, columns]
        scored = []
        for position, column in enumerate(columns[:-1]):
            others = columns[position + 1 :]
            z = self._z_statistics(holds[:, position + 1 :].multiply(holds[:, [position]]).tocsc())
            needed = np.maximum(_PAIR_Z, _BEYOND_PARTS * np.maximum(self._z[column], self._z[others]))
            scored += [(z[index], column, others[index]) for index in np.flatnonzero(z >= needed)]
        best = sorted(scored, reverse=True)[:count]
        return [(self._term(self._grams[first]), self._term(self._grams[second])) for _, first, second in best]

    def extended(self, term: Term) -> Term:
        """Returns the longest phrase around a term that nearly all of its texts hold. Often that is the term itself."""
        segment, words = term.segment or 0, words_of(term.term)
        if (segment, words) not in self._columns:
            return term
        texts = [self._texts[row][segment] for row in self._rows_of((segment, words))[:_SAMPLED_ROWS]]
        phrase = words
        while len(texts) >= _FEWEST_TO_EXTEND and len(phrase) < _LONGEST_PHRASE:
            longer: Counter[tuple[str, ...]] = Counter()
            for text in texts:
                longer.update(_one_word_longer(words_of(text), phrase))
            if not longer or longer.most_common(1)[0][1] < _MOSTLY * len(texts):
                break
            phrase = longer.most_common(1)[0][0]
        return term if phrase == words else self._spelt(segment, phrase, texts)

    def _rows_of(self, gram: Gram) -> np.ndarray:
        column = self._columns[gram]
        return self._holds.indices[self._holds.indptr[column] : self._holds.indptr[column + 1]]

    def _term(self, gram: Gram) -> Term:
        segment, words = gram
        return self._spelt(segment, words, [self._texts[row][segment] for row in self._rows_of(gram)[:9]])

    def _spelt(self, segment: int, words: tuple[str, ...], texts: list[str]) -> Term:
        """Makes a term of the words, with the case and spacing that most of these texts give them."""
        spellings: Counter[str] = Counter()
        for text in texts:
            start = next(_starts(words_of(text), words), None)
            if start is not None:
                spans = word_spans(text)
                spellings[" ".join(text[spans[start][0] : spans[start + len(words) - 1][1]].split())] += 1
        is_paired = len(self._texts[0]) > 1
        return Term.of(FOUND, spellings.most_common(1)[0][0], segment if is_paired else None)


def _grams_of(texts: Texts) -> Iterator[Gram]:
    for segment, text in enumerate(texts):
        words = words_of(text)
        for size in range(1, _LONGEST_GRAM + 1):
            for start in range(len(words) - size + 1):
                yield segment, words[start : start + size]


def _starts(words: tuple[str, ...], phrase: tuple[str, ...]) -> Iterator[int]:
    """Yields the position of each occurrence of the phrase among the words."""
    for start, word in enumerate(words):
        if word == phrase[0] and words[start : start + len(phrase)] == phrase:
            yield start


def _one_word_longer(words: tuple[str, ...], phrase: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Lists the different phrases that the words hold which have one more word before or after this phrase."""
    longer = []
    for start in _starts(words, phrase):
        end = start + len(phrase)
        if start > 0 and words[start - 1] not in _BREAKS:
            longer.append(words[start - 1 : end])
        if end < len(words) and words[end] not in _BREAKS:
            longer.append(words[start : end + 1])
    return list(dict.fromkeys(longer))
