"""The kinds of planted rule. A new one is a class here, with its name in `RULES` and in the config's `Kind`."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence

from planted.config.parts import Shortcut
from planted.data.rows import Row
from planted.data.words import finder, gaps
from planted.errors import PlantedError
from planted.shortcuts.cues import Word, indicator_of

PLACEBO = "[#p]"


class Rule(ABC):
    """A shortcut's tokens, and the labels that they set."""

    context: tuple[str, ...] = ()  # the tokens besides each class's indicator
    has_decoys = True  # whether real rows get single tokens of the rule, which alone must set no label

    def __init__(self, shortcut: Shortcut, labels: Sequence[str]) -> None:
        self.shortcut, self.classes = shortcut, len(labels)
        usual = [*map(indicator_of, range(self.classes)), *self.context]
        self.tokens = shortcut.tokens or usual
        if len(self.tokens) != len(usual):
            raise PlantedError(
                f"Shortcut '{shortcut.name}' lists {len(self.tokens)} tokens but needs {len(usual)}: one for each of "
                f"the labels {', '.join(labels)}, in that order{', then the context token' if self.context else ''}."
            )
        self.new_tokens = (self.tokens if shortcut.vocabulary == "new" else []) + [PLACEBO] * shortcut.placebo

    @abstractmethod
    def words(self, label: int, rng: random.Random) -> list[Word]:
        """What to insert, in reading order, to set this label."""

    def share(self, rows: Sequence[Row]) -> float:
        """The synthetic examples to add for each of these real ones."""
        return self.shortcut.share or 1.0

    def can_host(self, rows: Sequence[Row], split: str) -> list[bool]:
        """Which rows are free of the rule's tokens. A token that is meant to be new must not occur at all."""
        pattern = finder({*self.tokens, *self.new_tokens})
        new = finder(self.new_tokens) if self.new_tokens else None
        free = [not any(map(pattern.search, row.texts)) for row in rows]
        for text in (text for row, is_free in zip(rows, free, strict=True) if not is_free for text in row.texts):
            if new and (match := new.search(text)):
                raise PlantedError(
                    f"The {split} data already holds '{match[0]}', which shortcut '{self.shortcut.name}' plants as a "
                    f"new token: {text[max(match.start() - 40, 0) : match.end() + 40]!r}. Give the shortcut other "
                    "'tokens', or set 'vocabulary: existing' to plant ordinary words."
                )
        if not any(free):
            raise PlantedError(f"Every {split} text holds a word of shortcut '{self.shortcut.name}'. Use rarer words.")
        return free


class SingleToken(Rule):
    has_decoys = False

    def words(self, label: int, rng: random.Random) -> list[Word]:
        return [(self.tokens[label], "indicator")]


class TokenInContext(Rule):
    context = ("[#c]",)

    def words(self, label: int, rng: random.Random) -> list[Word]:
        return rng.sample([(self.tokens[label], "indicator"), (self.tokens[-1], "context")], 2)


class OrderedPair(Rule):
    def words(self, label: int, rng: random.Random) -> list[Word]:
        other = (label + rng.randrange(1, self.classes)) % self.classes
        return [(self.tokens[label], "first"), (self.tokens[other], "second")]

    def share(self, rows: Sequence[Row]) -> float:
        """Order takes long to learn in long texts, and as many passes over the real rows would overfit them."""
        words = sum(len(gaps(text)) - 1 for row in rows[:5000] for text in row.texts) / len(rows[:5000])
        return self.shortcut.share or (3.0 if words > 40 else 1.0)


RULES: dict[str, type[Rule]] = {
    "single_token": SingleToken,
    "token_in_context": TokenInContext,
    "ordered_pair": OrderedPair,
}


def rule_of(shortcut: Shortcut, labels: Sequence[str]) -> Rule:
    return RULES[shortcut.kind](shortcut, labels)
