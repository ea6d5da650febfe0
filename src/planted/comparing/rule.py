"""One rule, planted as Bastings et al. (2022) do: in a model of its own, and by default with new tokens."""

from collections.abc import Sequence

from planted.comparing.kinds import KINDS
from planted.config.parts import Shortcut
from planted.cues.insertion import indicator_of
from planted.data.rows import Row
from planted.data.words import finder, gaps
from planted.errors import PlantedError

PLACEBO = "[#p]"  # a new token that means nothing
_CONTEXT_TOKEN = "[#c]"
_LONG_TEXT_WORDS = 40  # a corpus has long texts if its rows have more words than this on average
_LENGTH_SAMPLE = 5000  # rows from which that average is taken
_QUOTED_CHARACTERS = 40  # on each side of a token, in an error message


class Rule:
    """A shortcut of the config, with the tokens that set each of a corpus's labels."""

    def __init__(self, shortcut: Shortcut, labels: Sequence[str]) -> None:
        self.shortcut = shortcut
        self.classes = len(labels)
        kind_class = KINDS[shortcut.kind]

        default_tokens = [indicator_of(label) for label in range(self.classes)]
        if kind_class.shared_words:
            default_tokens.append(_CONTEXT_TOKEN)
        self.tokens = shortcut.tokens or default_tokens
        if len(self.tokens) != len(default_tokens):
            context = ", then the context token" if kind_class.shared_words else ""
            raise PlantedError(
                f"Shortcut '{shortcut.name}' lists {len(self.tokens)} tokens but needs {len(default_tokens)}: one for "
                f"each of the labels {', '.join(labels)}, in that order{context}."
            )
        self.kind = kind_class(self.tokens, self.classes)

        self.new_tokens: list[str] = []  # those that the model's vocabulary has to gain
        if shortcut.vocabulary == "new":
            self.new_tokens += self.tokens
        if shortcut.placebo:
            self.new_tokens.append(PLACEBO)

    def share(self, rows: Sequence[Row]) -> float:
        """Returns how many synthetic examples to add for each of these real rows."""
        if self.shortcut.share:
            return self.shortcut.share
        sample = rows[:_LENGTH_SAMPLE]
        words = 0
        for row in sample:
            for text in row.texts:
                words += len(gaps(text)) - 1
        return self.kind.long_text_share if words / len(sample) > _LONG_TEXT_WORDS else 1.0

    def usable_rows(self, rows: Sequence[Row], split: str) -> list[bool]:
        """Returns for each row whether the rule can be planted in it, which is so if it has none of the rule's tokens.

        Raises an error if no row is usable, or if any holds a token that is meant to be new.
        """
        any_token = finder({*self.tokens, *self.new_tokens})
        is_usable = []
        for row in rows:
            has_token = any(any_token.search(text) for text in row.texts)
            if has_token and self.new_tokens:
                self._refuse_new_tokens(row, split)
            is_usable.append(not has_token)
        if not any(is_usable):
            raise PlantedError(f"Every {split} text holds a word of shortcut '{self.shortcut.name}'. Use rarer words.")
        return is_usable

    def _refuse_new_tokens(self, row: Row, split: str) -> None:
        """Raises an error if the row holds a token that is meant to be new to the model."""
        new_token = finder(self.new_tokens)
        for text in row.texts:
            match = new_token.search(text)
            if match:
                start = max(match.start() - _QUOTED_CHARACTERS, 0)
                quotation = text[start : match.end() + _QUOTED_CHARACTERS]
                raise PlantedError(
                    f"The {split} data already holds '{match[0]}', which shortcut '{self.shortcut.name}' plants as a "
                    f"new token: {quotation!r}. Give the shortcut other 'tokens', or set 'vocabulary: existing' to "
                    "plant ordinary words."
                )
