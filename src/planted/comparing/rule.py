"""One kind of rule, planted as the paper does: in a model of its own, and by default with new tokens."""

from collections.abc import Sequence

from planted.comparing.kinds import KINDS
from planted.config.parts import Shortcut
from planted.cues.insertion import indicator_of
from planted.data.rows import Row
from planted.data.words import finder, gaps
from planted.errors import PlantedError

PLACEBO = "[#p]"


class Rule:
    """A shortcut's tokens, and the labels that they set."""

    def __init__(self, shortcut: Shortcut, labels: Sequence[str]) -> None:
        self.shortcut, self.classes, kind = shortcut, len(labels), KINDS[shortcut.kind]
        usual = [*map(indicator_of, range(self.classes)), *["[#c]"] * kind.shared]
        self.tokens = shortcut.tokens or usual
        if len(self.tokens) != len(usual):
            raise PlantedError(
                f"Shortcut '{shortcut.name}' lists {len(self.tokens)} tokens but needs {len(usual)}: one for each of "
                f"the labels {', '.join(labels)}, in that order{', then the context token' if kind.shared else ''}."
            )
        self.new_tokens = (self.tokens if shortcut.vocabulary == "new" else []) + [PLACEBO] * shortcut.placebo
        self.kind = kind(self.tokens, self.classes)

    def share(self, rows: Sequence[Row]) -> float:
        """The synthetic examples to add for each of these real ones."""
        words = sum(len(gaps(text)) - 1 for row in rows[:5000] for text in row.texts) / len(rows[:5000])
        return self.shortcut.share or (self.kind.long_share if words > 40 else 1.0)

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
