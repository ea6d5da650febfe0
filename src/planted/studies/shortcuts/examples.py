"""The data behind the report's example browser."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from planted.metrics.ranking import precision_at_k, rankable
from planted.store.files import record_of

MAX_EXAMPLES = 50
MAX_SCORES = 1_500_000  # for the whole page, which keeps it to a few megabytes


def browser_run(run: dict[str, Any], methods: list[str], level: str, runs: int) -> dict[str, Any]:
    """A run's first examples, as many as fit its share of the page."""
    by_example: dict[int, list[dict[str, Any]]] = {}
    for file in run["attributions"]:
        table = file.table()
        labels = record_of(table)["labels"]
        for row in table.filter(pc.field("example_id") < MAX_EXAMPLES).to_pylist():
            by_example.setdefault(row["example_id"], []).append(row)
    examples: list[dict[str, Any]] = []
    room = MAX_SCORES // runs
    for _, rows in sorted(by_example.items()):
        if room > 0 or len(examples) < 3:
            examples.append(_example(rows, labels, level))
            room -= len(rows) * len(rows[0]["scores"])
    methods = [method for method in methods if examples and method in examples[0]["methods"]]
    return {"shortcut": run["shortcut"], "methods": methods, "examples": examples}


def _example(rows: list[dict[str, Any]], labels: list[str], level: str) -> dict[str, Any]:
    first = rows[0]
    methods = {}
    for row in rows:
        scores, truth = rankable(row, level)
        scaled = np.rint(99 * scores / (np.abs(scores).max() or 1)).astype(int)
        methods[row["method"]] = {"scores": scaled.tolist(), "precision": precision_at_k(scores, truth)}
    return {
        "id": first["example_id"],
        "label": labels[first["label"]],
        "predicted": labels[first["predicted"]],
        "pieces": _pieces(first, level),
        "truth": np.flatnonzero(truth).tolist(),
        "methods": methods,
    }


def _pieces(row: dict[str, Any], level: str) -> list[list[str]]:
    """For each ranked token or word, the text before it and its own text, as the corpus spells them."""
    pieces: list[list[str]] = []
    end, segment, previous = 0, None, None
    for word, (start, stop), side in zip(row["word_ids"], row["offsets"], row["segment_ids"], strict=True):
        if word is None:
            continue
        text = row["text_pair"] if side else row["text"]
        fresh = side != segment
        start = start if fresh else max(start, end)  # the bytes of one character share its offsets
        gap = (" ‖ " if pieces else "") + "… " * bool(text[:start].strip()) if fresh else text[end:start]
        piece = text[start:stop]
        if level == "word" and word == previous:
            pieces[-1][1] += gap + piece
        else:
            pieces.append(
                [(gap if len(gap) < 20 else " … ") + piece[: len(piece) - len(piece.lstrip())], piece.lstrip()]
            )
        end, segment, previous = max(start, stop), side, word
    return pieces
