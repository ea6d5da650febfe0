"""Finding which of many cues a text holds."""

from collections import defaultdict
from collections.abc import Sequence

from planted.cues.cue import Cue
from planted.cues.lexicon import words_of
from planted.data.rows import Texts


class CueIndex:
    """Looks in a text only for the cues whose keywords it has."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        self._cues = cues
        self._without_keywords = {number for number, cue in enumerate(cues) if cue.keywords is None}
        self._by_keyword: defaultdict[str, list[int]] = defaultdict(list)
        for number, cue in enumerate(cues):
            for keyword in cue.keywords or ():
                self._by_keyword[keyword].append(number)

    def held_by(self, texts: Texts) -> list[Cue]:
        """Lists the cues that the text holds, in their given order."""
        numbers = set(self._without_keywords)
        for text in texts:
            for word in words_of(text):
                numbers.update(self._by_keyword.get(word, ()))
        return [self._cues[number] for number in sorted(numbers) if self._cues[number].holds(texts)]
