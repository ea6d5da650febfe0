"""The data behind the report's example browser, which templates/browser.js shows."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from planted.comparing.results import OpenedRun
from planted.metrics.ranking import precision_at_k, rankable
from planted.report.heat_maps import stretches
from planted.store.files import record_of

MAX_PAGE_SCORES = 1_500_000  # which keeps the page to a few megabytes
_MIN_EXAMPLES = 3  # of a shortcut, however many scores they have
_MAX_EXAMPLES = 50
_MAX_EXAMPLES_OF_A_KIND = 25  # in a battery
_SCALE = 99  # scores are stored as whole numbers up to this size
_LONG_GAP = 20  # so many characters between two tokens are shown as an ellipsis

AttributionRow = dict[str, Any]


@dataclass(frozen=True)
class ShownScores:
    """One method's explanation of one example."""

    scores: list[int]  # for each piece, scaled so that the largest magnitude is 99
    precision: float


@dataclass(frozen=True)
class ShownExample:
    """An example as the browser shows it."""

    id: int
    label: str
    predicted: str
    pieces: list[list[str]]  # for each ranked token or word, the text before it and its own text
    truth: list[int]  # the indices of the pieces that set the label
    methods: dict[str, ShownScores]


def browser_examples(run: OpenedRun, shortcut: str, level: str, max_scores: int) -> list[ShownExample]:
    """Returns a run's first examples of a shortcut, until they hold about `max_scores` scores."""
    is_wanted = pc.field("example_id").isin(_first_example_ids(run, shortcut))
    rows_by_example: defaultdict[int, list[AttributionRow]] = defaultdict(list)
    labels = []
    for attribution in run.attributions:
        table = attribution.table()
        if len(table) == 0:
            continue
        labels = record_of(table)["labels"]
        for row in table.filter(is_wanted).to_pylist():
            rows_by_example[row["example_id"]].append(row)

    examples: list[ShownExample] = []
    score_count = 0
    for example_id in sorted(rows_by_example):
        if score_count >= max_scores and len(examples) >= _MIN_EXAMPLES:
            break
        rows = rows_by_example[example_id]
        examples.append(_shown_example(rows, labels, level))
        score_count += len(rows) * len(rows[0]["scores"])
    return examples


def _first_example_ids(run: OpenedRun, shortcut: str) -> list[int]:
    """Returns the ids of the first examples of a shortcut, which is the run's own or one of its battery's kinds."""
    if shortcut == run.shortcut:
        return list(range(_MAX_EXAMPLES))
    kinds = run.verification.table(["kind"])["kind"].to_pylist()
    ids = [example_id for example_id, kind in enumerate(kinds) if kind == shortcut]
    return ids[:_MAX_EXAMPLES_OF_A_KIND]


def _shown_example(rows: list[AttributionRow], labels: list[str], level: str) -> ShownExample:
    """Makes one example from its attribution rows, of which there is one for each method."""
    methods = {}
    for row in rows:
        scores, truth = rankable(row, level)
        largest = np.abs(scores).max() or 1
        scaled = np.rint(_SCALE * scores / largest).astype(int)
        methods[row["method"]] = ShownScores(scaled.tolist(), precision_at_k(scores, truth))
    first = rows[0]
    return ShownExample(
        id=first["example_id"],
        label=labels[first["label"]],
        predicted=labels[first["predicted"]],
        pieces=_pieces(first, level),
        truth=np.flatnonzero(truth).tolist(),
        methods=methods,
    )


def _pieces(row: AttributionRow, level: str) -> list[list[str]]:
    """Returns, for each ranked token or word, the text before it and its own text, as the corpus spells them.

    "‖" stands between the two texts of a pair, and "…" for text that was cut.
    """
    pieces: list[list[str]] = []
    for segment, text in enumerate([row["text"], row["text_pair"] or ""]):
        words = []
        offsets = []
        for position, word in enumerate(row["word_ids"]):
            if word is not None and row["segment_ids"][position] == segment:
                words.append(word)
                offsets.append(row["offsets"][position])

        previous_end = 0
        previous_word = None
        for word, (start, end) in zip(words, stretches(text, offsets), strict=True):
            gap = text[previous_end:start]
            if previous_word is None:
                separator = " ‖ " if pieces else ""
                ellipsis = "… " if gap.strip() else ""
                pieces.append([separator + ellipsis, text[start:end]])
            elif level == "word" and word == previous_word:
                pieces[-1][1] += gap + text[start:end]
            else:
                pieces.append([gap if len(gap) < _LONG_GAP else " … ", text[start:end]])
            previous_end = end
            previous_word = word
    return pieces
