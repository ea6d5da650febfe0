"""The kinds of planted rule.

To add one, write a class here, and put its name in `KINDS` and in the config's `BatteryKind`.
"""

import random
from collections.abc import Sequence

from planted.cues.insertion import Word, insert, insert_phrase, insert_word
from planted.data.rows import Row

_FAVOURS_OCCLUSION = "One removal shows each true word, which favours occlusion."
_MAX_PAIR_DISTANCE = 50  # in words, between the two of an ordered pair


class Kind:
    """A kind of rule, which says what words set a label. Where the rule does not fire, a text keeps its label."""

    summary: str  # the rule in one sentence, for the report
    favours = _FAVOURS_OCCLUSION  # which methods the kind helps or hinders by construction
    roles: tuple[str, ...] = ("indicator",)  # one for each of the words that a class has for itself
    shared_words = 0  # the number of further words, which all classes have in common
    training_weight = 1.0  # how often a battery's training examples have this kind, relative to the others
    long_text_share = 1.0  # synthetic rows for each real one, if the rule is alone in a model and the texts are long
    sets_label = True
    needs_pairs = False

    def __init__(self, tokens: Sequence[str], classes: int) -> None:
        """Makes the rule from `tokens`, which lists each class's words in turn and then the shared words."""
        self.tokens = tokens
        self.classes = classes

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """Returns the words to insert to set this label, each with its role."""
        start = label * len(self.roles)
        class_tokens = self.tokens[start : start + len(self.roles)]
        return list(zip(class_tokens, self.roles, strict=True))

    def fires(self, present_roles: Sequence[str]) -> bool:
        """Returns whether the label is set when the text has only the words in these roles. This is the truth table."""
        return len(present_roles) == len(self.roles) + self.shared_words

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        """Returns the row with each of the words inserted at a random place."""
        for word in words:
            row = insert_word(row, word, rng)
        return row

    @property
    def has_decoys(self) -> bool:
        """Whether one of the rule's words, alone, sets no label. Such a lone word is a decoy."""
        return not self.fires(self.roles[:1])


class SingleToken(Kind):
    """One word sets the label."""

    summary = "One word sets the label."
    training_weight = 0.3


class TokenInContext(Kind):
    """An indicator word sets the label together with a context word, which may come before or after it."""

    summary = "A word sets the label only if a context word is there too."
    shared_words = 1

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """Returns the label's indicator and the context word, in random order."""
        return rng.sample([(self.tokens[label], "indicator"), (self.tokens[-1], "context")], 2)


class OrderedPair(Kind):
    """The words of two classes are in the text, and the one that comes first sets the label."""

    summary = "Of two words, the first sets the label."
    training_weight = 3.0
    long_text_share = 3.0  # order takes long to learn, and as many passes over the real rows would overfit them

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """Returns the label's word, followed by the word of a random other class."""
        other_label = (label + rng.randrange(1, self.classes)) % self.classes
        return [(self.tokens[label], "first"), (self.tokens[other_label], "second")]

    def fires(self, present_roles: Sequence[str]) -> bool:
        return len(present_roles) == 2

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        """Returns the row with the words inserted in their given order."""
        return insert(row, words, _MAX_PAIR_DISTANCE, rng)


class AnyOf(Kind):
    """Three redundant causes, each of which sets the label alone."""

    summary = "Any of three words sets the label, and all three are there."
    favours = "No single removal changes the label, which works against occlusion."
    roles = ("indicator",) * 3
    training_weight = 0.5

    def fires(self, present_roles: Sequence[str]) -> bool:
        return len(present_roles) >= 1


class Vote(AnyOf):
    """Three words, of which a majority sets the label."""

    summary = "Any two of three words set the label, and all three are there."
    training_weight = 2.0

    def fires(self, present_roles: Sequence[str]) -> bool:
        return len(present_roles) >= 2


class Dormant(Kind):
    """An indicator sets the label, beside a second cause that a switch word has turned off."""

    summary = "One word sets the label. A second would too, but a third switches it off, so it must not be marked."
    favours = f"{_FAVOURS_OCCLUSION} Methods that remove many words at once can wake the dormant one."
    roles = ("indicator", "dormant")
    shared_words = 1
    training_weight = 2.5

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """Returns the label's indicator and dormant word, and the switch."""
        return [*super().words(label, rng), (self.tokens[-1], "switch")]

    def fires(self, present_roles: Sequence[str]) -> bool:
        dormant_is_active = "dormant" in present_roles and "switch" not in present_roles
        return "indicator" in present_roles or dormant_is_active


class Weak(Kind):
    """A word that is merely correlated with the real label."""

    summary = "A word goes with the real label nine times in ten, and no label is changed."
    favours = "Only texts that the word flips are scored, which favours methods that remove words."
    sets_label = False


class Phrase(Kind):
    """Three adjacent words, all of which are needed."""

    summary = "Three words set the label, and no two of them do. They stand side by side."
    favours = f"{_FAVOURS_OCCLUSION} It also favours methods that keep neighbours together."
    roles = ("indicator",) * 3
    training_weight = 2.0

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        """Returns the row with the words inserted side by side."""
        return insert_phrase(row, words, rng)


class Across(Kind):
    """An indicator and its context word, which lie in different texts of a pair."""

    summary = "A word sets the label only with a context word. It is in the second text, and that in the first."
    shared_words = 1
    needs_pairs = True

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """Returns the context word and the label's indicator."""
        return [(self.tokens[-1], "context"), *super().words(label, rng)]

    def place(self, row: Row, words: Sequence[Word], rng: random.Random) -> Row:
        """Returns the row with the indicator in its second text, and the context word in its first."""
        for token, role in words:
            segment = 1 if role == "indicator" else 0
            row = insert_word(row, (token, role), rng, only=segment)
        return row


class Match(Across):
    """The same word in both texts of a pair."""

    summary = "A word sets the label only if it is there twice. It is in each text once."
    shared_words = 0
    training_weight = 2.0

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """Returns the label's word twice: as the context, and as the indicator."""
        return [(self.tokens[label], "context"), (self.tokens[label], "indicator")]

    def fires(self, present_roles: Sequence[str]) -> bool:
        return len(present_roles) == 2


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
