"""The kinds of planted rule. A new one is a class here, with its name in `KINDS` and in the config's `BatteryKind`."""

import random
from collections.abc import Sequence

from planted.cues.insertion import Word, insert, insert_phrase
from planted.data.rows import Row

_ONE_REMOVAL = "One removal shows each true word, which favours occlusion."


class Kind:
    """Which words set a label. Where its rule does not fire, a text keeps the label that it had."""

    summary: str
    favours = _ONE_REMOVAL  # what the kind does for a method by construction
    roles: tuple[str, ...] = ("indicator",)  # of the words that each class has for itself
    shared = 0  # further words, which all classes have in common
    effort = 1.0  # its share of a battery's training rows, as a weight
    long_share = 1.0  # alone in a model: synthetic rows for each real one, where texts are long
    sets_label = True
    needs_pairs = False

    def __init__(self, tokens: Sequence[str], classes: int) -> None:
        """`tokens` has each class's words in turn, and then the shared ones."""
        self.tokens, self.classes = tokens, classes

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """What to insert to set this label."""
        return list(zip(self.tokens[label * len(self.roles) :], self.roles, strict=False))

    def fires(self, kept: Sequence[str]) -> bool:
        """The truth table: whether the label is set when only the words in these roles are left."""
        return len(kept) == len(self.roles) + self.shared

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        for word in words:
            row = insert(row, [word], 1, rng)
        return row

    @property
    def has_decoys(self) -> bool:
        """Whether one of its words, alone, sets no label."""
        return not self.fires(self.roles[:1])


class SingleToken(Kind):
    summary = "One word sets the label."
    effort = 0.3


class TokenInContext(Kind):
    summary = "A word sets the label only if a context word is there too."
    shared = 1

    def words(self, label: int, rng: random.Random) -> list[Word]:
        return rng.sample([(self.tokens[label], "indicator"), (self.tokens[-1], "context")], 2)


class OrderedPair(Kind):
    summary = "Of two words, the first sets the label."
    effort = 3.0
    long_share = 3.0  # order takes long to learn, and as many passes over the real rows would overfit them

    def words(self, label: int, rng: random.Random) -> list[Word]:
        other = (label + rng.randrange(1, self.classes)) % self.classes
        return [(self.tokens[label], "first"), (self.tokens[other], "second")]

    def fires(self, kept: Sequence[str]) -> bool:
        return len(kept) == 2

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        return insert(row, words, 50, rng)


class AnyOf(Kind):
    summary = "Any of three words sets the label, and all three are there."
    favours = "No single removal changes the label, which works against occlusion."
    roles = ("indicator",) * 3
    effort = 0.5

    def fires(self, kept: Sequence[str]) -> bool:
        return len(kept) >= 1


class Vote(AnyOf):
    summary = "Any two of three words set the label, and all three are there."
    effort = 2.0

    def fires(self, kept: Sequence[str]) -> bool:
        return len(kept) >= 2


class Dormant(Kind):
    summary = "One word sets the label. A second would too, but a third switches it off, so it must not be marked."
    favours = f"{_ONE_REMOVAL} Methods that remove many words at once can wake the dormant one."
    roles = ("indicator", "dormant")
    shared = 1
    effort = 2.5

    def words(self, label: int, rng: random.Random) -> list[Word]:
        return [*super().words(label, rng), (self.tokens[-1], "switch")]

    def fires(self, kept: Sequence[str]) -> bool:
        return "indicator" in kept or ("dormant" in kept and "switch" not in kept)


class Weak(Kind):
    summary = "A word goes with the real label nine times in ten, and no label is changed."
    favours = "Only texts that the word flips are scored, which favours methods that remove words."
    sets_label = False


class Phrase(Kind):
    summary = "Three words set the label, and no two of them do. They stand side by side."
    favours = f"{_ONE_REMOVAL} It also favours methods that keep neighbours together."
    roles = ("indicator",) * 3
    effort = 2.0

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        return insert_phrase(row, words, rng)


class Across(Kind):
    summary = "A word sets the label only with a context word. It is in the second text, and that in the first."
    shared = 1
    needs_pairs = True

    def words(self, label: int, rng: random.Random) -> list[Word]:
        return [(self.tokens[-1], "context"), *super().words(label, rng)]

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        for word in words:
            row = insert(row, [word], 1, rng, only=int(word[1] == "indicator"))
        return row


class Match(Across):
    summary = "A word sets the label only if it is there twice. It is in each text once."
    shared = 0
    effort = 2.0

    def words(self, label: int, rng: random.Random) -> list[Word]:
        return [(self.tokens[label], "context"), (self.tokens[label], "indicator")]

    def fires(self, kept: Sequence[str]) -> bool:
        return len(kept) == 2


KINDS: dict[str, type[Kind]] = {
    "single_token": SingleToken,
    "token_in_context": TokenInContext,
    "ordered_pair": OrderedPair,
    "any_of": AnyOf,
    "vote": Vote,
    "dormant": Dormant,
    "weak": Weak,
    "phrase": Phrase,
    "across": Across,
    "match": Match,
}
