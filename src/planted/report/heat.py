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

_SHOWN = 50  # texts in a notebook


class Piece(NamedTuple):
    gap: str  # the text before it
    text: str
    score: float


def stretches(text: str, offsets: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
    """Each token's characters, without spaces. One that shares a letter with the token before it gets none."""
    ends = {match.end() for match in regex.finditer(r"\X", text)}
    end = 0
    for start, stop in offsets:
        start, stop = max(start, end), max(stop, end)
        while stop > start and stop not in ends and stop < len(text):
            stop += 1
        start += len(text[start:stop]) - len(text[start:stop].lstrip()) if text[start:stop].strip() else 0
        end = stop
        yield start, stop


class Line(NamedTuple):
    """One of a row's texts."""

    before: str  # what the model did not read, at either end
    pieces: list[Piece]
    after: str


class HeatMap:
    """One row of an attribution table."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.method, self.warning = row["method"], warning_of(row)
        self.lines = [_line(row, side, text) for side, text in enumerate([row["text"], row["text_pair"]]) if text]
        self.pieces = [piece for line in self.lines for piece in line.pieces]
        self.largest = max((abs(piece.score) for piece in self.pieces), default=0)
        self.signed = not self.method.startswith(_UNSIGNED)

    def share(self, piece: Piece) -> float:
        return piece.score / (self.largest or 1)


_UNSIGNED = ("grad-l", "smoothgrad-", "attention-last", "attention-rollout", "random")


def _line(row: dict[str, Any], side: int, text: str) -> Line:
    places = zip(row["word_ids"], row["segment_ids"], strict=True)
    kept = [at for at, (word, segment) in enumerate(places) if word is not None and segment == side]
    spans = list(stretches(text, [row["offsets"][at] for at in kept]))
    pieces: list[Piece] = []
    first = end = spans[0][0] if spans else 0
    for at, (start, stop) in zip(kept, spans, strict=True):
        if start == stop and pieces:
            pieces[-1] = pieces[-1]._replace(score=pieces[-1].score + row["scores"][at])
        else:
            pieces.append(Piece(text[end:start], text[start:stop], row["scores"][at]))
            end = stop
    return Line(text[:first], pieces, text[end:])


class Shown:
    """One text, with each method's heat map."""

    def __init__(self, rows: Rows) -> None:
        row, self.maps = rows[0], list(map(HeatMap, rows))
        self.number, self.truncated = row["example_id"], bool(row.get("truncated"))
        self.heading = _heading(row)


def _heading(row: dict[str, Any]) -> str:
    """Says what the model decided for a row of an attribution table, and what is explained."""
    target, value = row["target_name"], row.get("target_value")
    predicted, probability = row.get("predicted_name"), row.get("probability")
    decision = row.get("decision")  # earlier releases' tables lack it
    sentences = []
    if probability is not None:
        others = [name for name in decision or () if name != predicted]
        also = f", and also {', '.join(others)}" if others else ""
        sentences.append(f"Predicted: {predicted} (probability {_share(probability)}){also}.")
        if target != predicted:
            sentences.append(f"Explained: {target} ({_share(value)}).")
    else:
        if decision is not None:
            sentences.append(f"Predicted: {', '.join(decision) or 'no label'}.")
        sentences.append(f"Explained: {target}." if value is None else f"Explained: {target}, which is {value:.4g}.")
    if row.get("truncated"):
        sentences.append("The text was cut to the model's limit.")
    return " ".join(sentences)


def _share(value: Any) -> str:
    """A rounded 1.00 or 0.00 would claim certainty."""
    return "over 0.999" if 0.999 < value < 1 else f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.1g}"


class View:
    """Heat maps. A notebook draws them, and `save` writes a page that needs no network."""

    def __init__(self, table: Any) -> None:
        needed = {"example_id", "method", "scores", "offsets", "word_ids", "segment_ids", "text", "target_name"}
        if not needed <= set(getattr(table, "column_names", ())):
            raise PlantedError("This is no attribution table. Give what planted.explain returns, or its Parquet file.")
        texts = grouped(table.to_pylist(), "example_id", "text", "text_pair", "target_name")
        self.texts = list(map(Shown, texts.values()))
        facts = record_of(table).get("model") if b"planted" in (table.schema.metadata or {}) else None
        self.model = ModelFacts(**facts) if facts else None

    def _repr_html_(self) -> str:
        return render(
            "heat.html", texts=self.texts[:_SHOWN], more=len(self.texts[_SHOWN:]), page=False, model=self.model
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a page. It replaces no file but such a page that is unchanged."""
        save_page(Path(path).expanduser(), render("heat.html", texts=self.texts, more=0, page=True, model=self.model))
