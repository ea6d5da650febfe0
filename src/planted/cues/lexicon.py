"""A corpus's words, from which a cue's controls are drawn."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

from planted.data.rows import Texts
from planted.data.words import word_spans

_POOL = 40


@lru_cache(maxsize=2**16)
def words_of(text: str) -> tuple[str, ...]:
    """In lower case."""
    return tuple(text[start:end].lower() for start, end in word_spans(text))


@lru_cache(maxsize=2**17)
def spaced(text: str) -> str:
    """A form in which `in` finds whole words and phrases, whatever their case and spacing."""
    return f" {' '.join(words_of(text))} "


class Lexicon:
    def __init__(self, texts: Sequence[Texts]) -> None:
        self.texts = texts
        self.counts = Counter(
            (side, word) for each in texts for side, text in enumerate(each) for word in {*words_of(text)}
        )
        self._avoided: set[str] = set()
        self._pools: dict[tuple[int, int], list[str]] = {}

    def avoid(self, words: Collection[str]) -> None:
        """These may be cues themselves, and are no controls while other words are left."""
        self._avoided |= set(words)
        self._pools.clear()

    def like(self, phrase: str, segment: int, draw: int) -> str:
        """As many words as `phrase` has, each about as frequent as its own, and in the same case."""
        found = []
        for at, word in enumerate(phrase.split()):
            pool = self._pool(segment, round(math.log(self.counts[segment, word.lower()] + 1, 3)))
            other = pool[(draw + 17 * at) % len(pool)]
            found.append(other.title() if word[0].isupper() else other)
        return " ".join(found)

    def usual(self, word: str) -> str:
        """The commonest spelling."""
        return self._spellings[word].most_common(1)[0][0] if word in self._spellings else word

    @cached_property
    def _spellings(self) -> dict[str, Counter[str]]:
        found: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text in (text for each in self.texts for text in each):
            for start, end in word_spans(text):
                found[text[start:end].lower()][text[start:end]] += 1
        return dict(found)

    def _pool(self, segment: int, band: int) -> list[str]:
        """A band of frequencies shares its controls, and so the model's passes on them."""
        if (segment, band) not in self._pools:
            words = sorted(word for side, word in self.counts if side == segment and word.isalpha())
            words = [word for word in words if word not in self._avoided] or words or ["the"]
            distance = {word: abs(math.log(self.counts[segment, word] + 1, 3) - band) for word in words}
            words.sort(key=distance.__getitem__)
            self._pools[segment, band] = words[:_POOL] + [word for word in words[_POOL:] if distance[word] <= 0.5]
        return self._pools[segment, band]
