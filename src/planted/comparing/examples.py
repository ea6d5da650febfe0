"""The data behind the report's example browser."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from planted.metrics.ranking import precision_at_k, rankable
from planted.report.heat import stretches
from planted.store.files import record_of

MAX_EXAMPLES = 50
MAX_SCORES = 1_500_000  # for the whole page, which keeps it to a few megabytes


def browser_run(run: dict[str, Any], shortcut: str, methods: list[str], level: str, runs: int) -> dict[str, Any]:
    """A run's first examples of a shortcut, as many as fit its share of the page."""
    wanted = list(range(MAX_EXAMPLES))
    if shortcut != run["shortcut"]:  # one of a battery's kinds
        kinds = run["verification"].table(["kind"])["kind"].to_pylist()
        wanted = [at for at, kind in enumerate(kinds) if kind == shortcut][: MAX_EXAMPLES // 2]
    by_example: dict[int, list[dict[str, Any]]] = {}
    for table in filter(len, (file.table() for file in run["attributions"])):
        labels = record_of(table)["labels"]
        for row in table.filter(pc.field("example_id").isin(wanted)).to_pylist():
            by_example.setdefault(row["example_id"], []).append(row)
    examples: list[dict[str, Any]] = []
    room = MAX_SCORES // runs
    for _, rows in sorted(by_example.items()):
        if room > 0 or len(examples) < 3:
            examples.append(_example(rows, labels, level))
            room -= len(rows) * len(rows[0]["scores"])
    methods = [method for method in methods if examples and method in examples[0]["methods"]]
    return {"shortcut": shortcut, "methods": methods, "examples": examples}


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
    for side, text in enumerate([row["text"], row["text_pair"] or ""]):
        kept = [at for at, word in enumerate(row["word_ids"]) if word is not None and row["segment_ids"][at] == side]
        end, previous = 0, None
        for at, (start, stop) in zip(kept, stretches(text, [row["offsets"][at] for at in kept]), strict=True):
            gap, word = text[end:start], row["word_ids"][at]
            if previous is None:
                gap = (" ‖ " if pieces else "") + "… " * bool(gap.strip())
            if level == "word" and word == previous:
                pieces[-1][1] += gap + text[start:stop]
            else:
                pieces.append([gap if len(gap) < 20 else " … ", text[start:stop]])
            end, previous = stop, word
    return pieces
