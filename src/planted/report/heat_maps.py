"""Heat maps of texts, from the rows of an attribution table."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import regex

from planted.metrics.grouping import Rows
from planted.metrics.score_warnings import warning_of

_QUOTED_WORDS, _QUOTED_CHARACTERS = 30, 60  # of a flip, and of each of its words
_UNSIGNED_METHODS = ("grad-l", "smoothgrad-", "attention-last", "attention-rollout", "random")  # how their names start
# A probability outside these, rounded to 1.000 or 0.000, would claim certainty.
_NEAR_ONE = 0.999
_NEAR_ZERO = 0.001


class Piece(NamedTuple):
    """A stretch of text that is shaded by one score."""

    gap: str  # the unshaded text before it
    text: str
    score: float
    in_flip: bool = False


class Scored(NamedTuple):
    """A token or a whole word, by its place in its text."""

    start: int
    end: int
    score: float
    in_flip: bool


class Line(NamedTuple):
    """One text, or one side of a pair, cut into scored pieces."""

    before: str  # what the model did not read, at the start
    pieces: list[Piece]
    after: str  # what it did not read, at the end


def stretches(text: str, offsets: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
    """Yields the (start, stop) characters to shade for each token, from the tokenizer's offsets.

    A stretch has no leading spaces, and never splits a grapheme: what a reader sees as one letter or emoji. A token
    that lies within the last grapheme of the token before it gets an empty stretch.
    """
    grapheme_ends = {match.end() for match in regex.finditer(r"\X", text)}
    previous_stop = 0
    for token_start, token_stop in offsets:
        start = max(token_start, previous_stop)
        stop = max(token_stop, previous_stop)
        while start < stop < len(text) and stop not in grapheme_ends:
            stop += 1
        token_text = text[start:stop]
        if token_text.strip():
            start += len(token_text) - len(token_text.lstrip())
        previous_stop = stop
        yield start, stop


class HeatMap:
    """One method's scores on one text or pair, from a row of an attribution table."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.method = row["method"]
        self.warning = warning_of(row)
        self.signed = not self.method.startswith(_UNSIGNED_METHODS)
        self.scores_only_some = self.method.startswith("sieve")  # it leaves the other words at zero
        self.is_by_sentences = row.get("input_ids") is None and any(" " in unit for unit in row.get("tokens") or ())
        self._row = row
        self.lines: list[Line] = []
        self.pieces: list[Piece] = []
        for segment, text in enumerate([row["text"], row["text_pair"]]):
            if text:
                scored = _scored_parts(row, segment, by_words=self.method == "auto")
                line = _scored_line(scored, text)
                self.lines.append(line)
                self.pieces += line.pieces
        self.largest = max((abs(piece.score) for piece in self.pieces), default=0)
        self.claim = self._claim()

    def words(self) -> Iterator[tuple[str, Scored]]:
        """Yields each whole word with the sum of its tokens' scores, after the text that it stands in."""
        for segment, text in enumerate([self._row["text"], self._row["text_pair"]]):
            for word in _scored_parts(self._row, segment, by_words=True):
                spelling = text[word.start : word.end]
                yield text, word._replace(start=word.end - len(spelling.lstrip()))

    def _claim(self) -> str | None:
        """Says which deletion changes the prediction. Returns None if the method looks for none."""
        row = self._row
        if self.method != "auto" or row.get("decision") is None:
            return None
        if row.get("flip") is None:
            return "No deletion was found that changes the prediction."
        deleted = [text[word.start : word.end] for text, word in self.words() if word.in_flip]
        unit = "sentence" if self.is_by_sentences else "word"
        these = f"this {unit}" if len(deleted) == 1 else f"these {len(deleted)} {unit}s"
        outcome = ", ".join(row["flip_decision"]) or "no label"
        if row["flip_probability"] is not None:
            outcome += f" ({_format_probability(row['flip_probability'])})"
        quoted = [f"“{_shortened(spelling)}”" for spelling in deleted[:_QUOTED_WORDS]]
        if len(deleted) > _QUOTED_WORDS:
            quoted.append(f"and {len(deleted) - _QUOTED_WORDS} more")
        return f"Deleting {these} changes the prediction to {outcome}: {', '.join(quoted)}."

    def share(self, piece: Piece) -> float:
        """Returns a piece's score from -1 to 1, as a share of the map's largest magnitude."""
        return piece.score / (self.largest or 1)


def _shortened(spelling: str) -> str:
    return spelling if len(spelling) <= _QUOTED_CHARACTERS else f"{spelling[:_QUOTED_CHARACTERS]}…"


def _scored_parts(row: dict[str, Any], segment: int, by_words: bool) -> list[Scored]:
    """Lists the tokens or whole words of one text. `segment` is 0, or 1 for the second text of a pair."""
    positions = []
    for position, word in enumerate(row["word_ids"]):
        if word is not None and row["segment_ids"][position] == segment:
            positions.append(position)
    flip = set(row.get("flip") or ())
    parts = []
    for _, group in groupby(positions, key=lambda position: row["word_ids"][position] if by_words else position):
        tokens = list(group)
        score = sum(row["scores"][token] for token in tokens)
        parts.append(Scored(row["offsets"][tokens[0]][0], row["offsets"][tokens[-1]][1], score, tokens[0] in flip))
    return parts


def _scored_line(parts: list[Scored], text: str) -> Line:
    """Cuts a text into pieces, with the scores of its tokens or words."""
    spans = list(stretches(text, [(part.start, part.end) for part in parts]))
    first_start = spans[0][0] if spans else 0
    previous_stop = first_start
    pieces: list[Piece] = []
    for (start, stop), part in zip(spans, parts, strict=True):
        if start == stop and pieces:  # a token with no characters of its own adds its score to the piece before it
            pieces[-1] = pieces[-1]._replace(score=pieces[-1].score + part.score)
        else:
            pieces.append(Piece(text[previous_stop:start], text[start:stop], part.score, part.in_flip))
            previous_stop = stop
    return Line(before=text[:first_start], pieces=pieces, after=text[previous_stop:])


class ExplainedText:
    """One text, with a heading and each method's heat map."""

    def __init__(self, rows: Rows) -> None:
        """Takes the text's rows of an attribution table, one for each method."""
        self.number = rows[0]["example_id"]
        self.truncated = bool(rows[0].get("truncated"))
        self.target = rows[0]["target_name"]
        self.label = rows[0].get("label_name")
        self.is_wrong = self.label is not None and self.label != rows[0]["predicted_name"]
        self.explains_prediction = self.target == rows[0].get("predicted_name")
        self.heading = _heading(rows[0])
        self.maps = [HeatMap(row) for row in rows]


def _heading(row: dict[str, Any]) -> str:
    """Says what the model decided for a row of an attribution table, and what is explained."""
    target = row["target_name"]
    # Tables of earlier releases lack some of these columns.
    target_value = row.get("target_value")
    predicted = row.get("predicted_name")
    probability = row.get("probability")
    decision = row.get("decision")

    sentences = []
    if probability is not None:
        other_labels = [name for name in decision or () if name != predicted]
        also = f", and also {', '.join(other_labels)}" if other_labels else ""
        sentences.append(f"Predicted: {predicted} (probability {_format_probability(probability)}){also}.")
        if target != predicted:
            sentences.append(f"Explained: {target} ({_format_probability(target_value)}).")
    else:
        if decision is not None:
            sentences.append(f"Predicted: {', '.join(decision) or 'no label'}.")
        if target_value is None:
            sentences.append(f"Explained: {target}.")
        else:
            sentences.append(f"Explained: {target}, which is {target_value:.4g}.")
    label = row.get("label_name")
    if label is not None:
        sentences.append(f"Label: {label}." if label == predicted else f"Wrong: the label is {label}.")
    if row.get("truncated"):
        sentences.append("The text was cut to the model's limit.")
    return " ".join(sentences)


def _format_probability(value: Any) -> str:
    """Writes a probability, or a difference of two, with three decimals, but never rounds it to 0 or 1."""
    if _NEAR_ONE < value < 1:
        return f"over {_NEAR_ONE}"
    if abs(value) < _NEAR_ZERO:
        return f"{value:.1g}"
    return f"{value:.3f}"
