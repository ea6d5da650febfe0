"""Cues that are relations between the two texts of a pair."""

import random
from dataclasses import dataclass

from planted.cues.cue import Cue, Edit, Variant, replaced
from planted.cues.lexicon import Lexicon, words_of
from planted.data.rows import Texts


@dataclass(frozen=True)
class Relation(Cue):
    kind = "relation"
    in_short_texts = False

    def holds(self, texts: Texts) -> bool:
        return True


class OneText(Relation):
    """The prediction stays when the other text comes from an unrelated row. In the control, both texts do."""

    should_change_label = True
    has_content = True

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        segment = self.segment or 0
        control = _unrelated_pair(draw, lexicon)
        return Edit(replaced(control, segment, texts[segment]), control)


class WordOrder(Relation):
    """The prediction stays when each text's words are shuffled. The control shuffles two unrelated texts."""

    should_change_label = True

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        rng = random.Random(draw)
        treated = _shuffled(texts, rng)
        for shuffled, original in zip(treated, texts, strict=True):
            if shuffled.split() == original.split():
                return None
        return Edit(treated, _shuffled(_unrelated_pair(draw, lexicon), rng))


class Overlap(Relation):
    """The first text gets the words that only the second has, in no order. The control adds as many other words."""

    def holds(self, texts: Texts) -> bool:
        return not _new_words(texts)

    def add(self, texts: Texts, variant: Variant, draw: int, lexicon: Lexicon) -> Edit | None:
        words = _new_words(texts)
        if not words:
            return None
        random.Random(draw).shuffle(words)
        control_words = [lexicon.control_for(word, draw + position) for position, word in enumerate(words)]
        treated = " ".join([*words, texts[0]])
        control = " ".join([*control_words, texts[0]])
        return Edit(replaced(texts, 0, treated), replaced(texts, 0, control))


def relations() -> list[Relation]:
    """Returns the cues of the families for pairs."""
    return [
        OneText("one_text", "the first text alone", 0),
        OneText("one_text", "the second text alone", 1),
        WordOrder("word_order", "words in any order", None),
        Overlap("overlap", "shared words", None),
    ]


def _unrelated_pair(draw: int, lexicon: Lexicon) -> Texts:
    """Returns the first text of one random row, and the second text of another."""
    first_row, second_row = random.Random(draw).sample(lexicon.texts, 2)
    return first_row[0], second_row[1]


def _shuffled(texts: Texts, rng: random.Random) -> Texts:
    shuffled = []
    for text in texts:
        words = text.split()
        rng.shuffle(words)
        shuffled.append(" ".join(words))
    return tuple(shuffled)


def _new_words(texts: Texts) -> list[str]:
    """Lists the second text's words that the first lacks."""
    new = set(words_of(texts[1])) - set(words_of(texts[0]))
    return sorted(word for word in new if word.isalnum())
