"""A corpus's words: how often they occur, how they are spelt, and which of them serve as controls."""

import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain

from planted.data.rows import Texts
from planted.data.words import split_words, word_spans

_LONGEST_CONTROL = 4  # words
_SPELLING_SAMPLE = 2000  # texts


@lru_cache(maxsize=2**16)
def word_edges(text: str) -> "array[int]":
    """Returns the start and the end of each word in turn. The array is shared, and small enough to keep for long."""
    return array("I", chain.from_iterable(word_spans(text)))


@lru_cache(maxsize=2**16)
def words_of(text: str) -> tuple[str, ...]:
    """Returns the text's words and punctuation marks, in lower case."""
    return tuple(sys.intern(word.lower()) for word in split_words(text))


@lru_cache(maxsize=2**16)
def spaced(text: str) -> str:
    """Returns a form of the text in which `in` finds whole words and phrases, whatever their case and spacing."""
    return f" {' '.join(words_of(text))} "


class Lexicon:
    """`counts` has the number of texts that hold each word, by the text of a pair and the word."""

    def __init__(self, texts: Sequence[Texts]) -> None:
        self.texts = texts
        self.counts: Counter[tuple[int, str]] = Counter()
        for row_texts in texts:
            for segment, text in enumerate(row_texts):
                self.counts.update((segment, word) for word in dict.fromkeys(words_of(text)))
        self.control_words = ["the"]  # the screen of the vocabulary sets them to words that the model hardly heeds

    def control_for(self, phrase: str, draw: int) -> str:
        """Returns as many control words as the phrase has words. All cues share them, and so the model's answers."""
        count = min(len(phrase.split()), _LONGEST_CONTROL)
        words = self.control_words
        return " ".join(words[(draw + position) % len(words)] for position in range(count))

    @cached_property
    def is_lower_case(self) -> bool:
        """Says whether the corpus has no capitals."""
        return all(text == text.lower() for row_texts in self.texts[:_SPELLING_SAMPLE] for text in row_texts)

    def usual(self, word: str) -> str:
        """Returns the commonest spelling of a lower-case word."""
        if word not in self._spellings:
            return word
        return self._spellings[word].most_common(1)[0][0]

    @cached_property
    def _spellings(self) -> dict[str, Counter[str]]:
        """For each lower-case word, how often a sample of the texts spells it in each way."""
        counts: Counter[str] = Counter()
        for row_texts in self.texts[:_SPELLING_SAMPLE]:
            for text in row_texts:
                counts.update(split_words(text))
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for spelling, count in counts.items():
            spellings[spelling.lower()][spelling] = count
        return dict(spellings)
