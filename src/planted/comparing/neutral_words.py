"""Finds the words of a corpus that can be planted: those that are rare and say little of the label."""

import math
from collections import Counter
from collections.abc import Sequence

from planted.cues.lexicon import words_of
from planted.data.rows import Row

MAX_FREQUENCY = 0.02  # the greatest share of the texts that a planted word may occur in by itself
_IDEAL_FREQUENCY = 0.001
_LEAST_IDEAL_COUNT = 3  # in a small corpus, the ideal word still occurs in this many texts
_MAX_ROWS = 20_000  # words are counted in only so many rows


def vocabulary(row: Row) -> set[str]:
    """Returns the distinct words of a row's texts."""
    words: set[str] = set()
    for text in row.texts:
        words.update(words_of(text))
    return words


def document_frequencies(rows: Sequence[Row]) -> Counter[str]:
    """Returns, for each word, the number of rows that hold it. Only the first 20,000 rows count."""
    counts: Counter[str] = Counter()
    for row in rows[:_MAX_ROWS]:
        counts.update(vocabulary(row))
    return counts


def neutral_words(rows: Sequence[Row]) -> list[str]:
    """Returns the rare words that favour no label. Those nearest to the ideal frequency come first."""
    rows = rows[:_MAX_ROWS]
    counts = document_frequencies(rows)
    class_sizes = Counter(row.label for row in rows)
    counts_by_label = {}
    for label in class_sizes:
        counts_by_label[label] = document_frequencies([row for row in rows if row.label == label])

    def favours_a_label(word: str) -> bool:
        """Returns whether some class has the word clearly more often than chance would give it."""
        for label, class_size in class_sizes.items():
            expected = counts[word] * class_size / len(rows)
            standard_deviation = math.sqrt(expected)  # of a Poisson count
            if counts_by_label[label][word] > expected + 1 + standard_deviation:
                return True
        return False

    words = []
    for word in sorted(counts):
        is_rare = counts[word] <= MAX_FREQUENCY * len(rows)
        if word.isalpha() and is_rare and not favours_a_label(word):
            words.append(word)
    ideal_count = max(_IDEAL_FREQUENCY * len(rows), _LEAST_IDEAL_COUNT)
    return sorted(words, key=lambda word: abs(math.log(counts[word] / ideal_count)))
