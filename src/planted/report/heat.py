"""Heat maps of texts: for the reports, notebooks and the terminal."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import regex

from planted.config.subjects import ModelFacts
from planted.errors import PlantedError
from planted.metrics.grouping import Rows, grouped
from planted.metrics.score_warnings import warning_of
from planted.report.templating import render
from planted.store.files import record_of
from planted.store.outputs import save_page

_MAX_NOTEBOOK_TEXTS = 50
_UNSIGNED_METHODS = ("grad-l", "smoothgrad-", "attention-last", "attention-rollout", "random")  # how their names start
_REQUIRED_COLUMNS = {"example_id", "method", "scores", "offsets", "word_ids", "segment_ids", "text", "target_name"}
# A probability outside these, rounded to 1.000 or 0.000, would claim certainty.
_NEAR_ONE = 0.999
_NEAR_ZERO = 0.001


class Piece(NamedTuple):
    """A stretch of text that is shaded by one score."""

    gap: str  # the unshaded text before it
    text: str
    score: float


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
        self.lines: list[Line] = []
        self.pieces: list[Piece] = []
        for segment, text in enumerate([row["text"], row["text_pair"]]):
            if text:
                line = _scored_line(row, segment, text)
                self.lines.append(line)
                self.pieces += line.pieces
        self.largest = max((abs(piece.score) for piece in self.pieces), default=0)

    def share(self, piece: Piece) -> float:
        """Returns a piece's score from -1 to 1, as a share of the map's largest magnitude."""
        return piece.score / (self.largest or 1)


def _scored_line(row: dict[str, Any], segment: int, text: str) -> Line:
    """Cuts a text into pieces with the scores of its tokens. `segment` is 0, or 1 for the second text of a pair."""
    offsets = []
    scores = []
    for position, word in enumerate(row["word_ids"]):
        if word is not None and row["segment_ids"][position] == segment:
            offsets.append(row["offsets"][position])
            scores.append(row["scores"][position])
    spans = list(stretches(text, offsets))

    first_start = spans[0][0] if spans else 0
    previous_stop = first_start
    pieces: list[Piece] = []
    for (start, stop), score in zip(spans, scores, strict=True):
        if start == stop and pieces:  # a token with no characters of its own adds its score to the piece before it
            pieces[-1] = pieces[-1]._replace(score=pieces[-1].score + score)
        else:
            pieces.append(Piece(gap=text[previous_stop:start], text=text[start:stop], score=score))
            previous_stop = stop
    return Line(before=text[:first_start], pieces=pieces, after=text[previous_stop:])


class ExplainedText:
    """One text, with a heading and each method's heat map."""

    def __init__(self, rows: Rows) -> None:
        """Takes the text's rows of an attribution table, one for each method."""
        self.number = rows[0]["example_id"]
        self.truncated = bool(rows[0].get("truncated"))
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


class View:
    """The heat maps of an attribution table. A notebook draws them, and `save` writes a page that needs no network."""

    def __init__(self, table: Any) -> None:
        if not _REQUIRED_COLUMNS.issubset(getattr(table, "column_names", ())):
            raise PlantedError("This is no attribution table. Give what planted.explain returns, or its Parquet file.")
        rows_by_text = grouped(table.to_pylist(), "example_id", "text", "text_pair", "target_name")
        self.texts = [ExplainedText(rows) for rows in rows_by_text.values()]
        self.model = _model_facts(table)

    def _repr_html_(self) -> str:
        """Returns the first texts' heat maps, as HTML for a notebook."""
        shown = self.texts[:_MAX_NOTEBOOK_TEXTS]
        return render("heat.html", texts=shown, more=len(self.texts) - len(shown), page=False, model=self.model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all heat maps as an HTML page.

        Args:
            path: The file to write. An existing file is replaced only if it is such a page, and unchanged.
        """
        html = render("heat.html", texts=self.texts, more=0, page=True, model=self.model)
        save_page(Path(path).expanduser(), html)


def _model_facts(table: Any) -> ModelFacts | None:
    """Returns what an attribution table's record says of the model, or None if it has no such record."""
    metadata = table.schema.metadata or {}
    if b"planted" not in metadata:
        return None
    facts = record_of(table).get("model")
    return ModelFacts(**facts) if facts else None
