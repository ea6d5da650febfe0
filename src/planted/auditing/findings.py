"""An audit's findings: candidates from one half of the corpus, tested on the other."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.interventions import CueTester, gather
from planted.data.labels import below_chance, matched
from planted.data.rows import Row
from planted.models.classifier import Classifier
from planted.progress import Progress, log

_RATES = [
    f"{test}_{arm}{end}"
    for test in ("removal", "insertion")
    for arm in ("flip", "control")
    for end in ("", "_low", "_high")
]
_WORDS = pa.list_(pa.string())
_EXAMPLE = pa.struct(
    {"change": pa.string(), "text": pa.string(), "words": _WORDS, "before": pa.string(), "after": pa.string()}
)
SCHEMA = pa.schema(
    {"rank": pa.int64(), "words": _WORDS, "label": pa.string(), "score": pa.float64()}
    | dict.fromkeys(["support", "occurrences", "removal_n", "insertion_n"], pa.int64())
    | dict.fromkeys([*_RATES, "label_agreement"], pa.float64())
    | {"examples": pa.list_(_EXAMPLE)}
)


def findings(
    model: Classifier,
    attributions: pa.Table,
    rows: Sequence[Row],
    labels: Sequence[str],
    accepted: Collection[str],
    trials: int,
    seed: int,
) -> list[dict[str, Any]]:
    candidates = gather((row for batch in attributions.to_batches(500) for row in batch.to_pylist()), set(accepted))
    suspects = {*accepted, *(candidate.words[0] for candidate in candidates if len(candidate.words) == 1)}
    tester = CueTester(model, rows, suspects, trials, seed)
    classes, _ = matched(labels, model.labels, {})
    known = [(each.row.label, said) for each, said in zip(tester.examples, tester.predicted, strict=True)]
    known = [(classes[label], said) for label, said in known if classes and label is not None]
    if known and below_chance(*zip(*known, strict=True)):
        log.warning("Warning: the model is right far less often than chance. The labels may be swapped.")
        classes = None
    progress = Progress("candidates", len(candidates))
    found = []
    for candidate in candidates:
        row = {"words": list(candidate.words), "label": model.labels[candidate.label], **tester.test(candidate)}
        given = [tester.examples[index].row.label for index in tester.holding(candidate.words)]
        if classes and (agreeing := [classes[label] == candidate.label for label in given if label is not None]):
            row["label_agreement"] = float(np.mean(agreeing))
        found.append(row)
        progress.advance(1)
    found.sort(key=lambda row: (-row["score"], -row["support"]))
    return [{"rank": rank, **row} for rank, row in enumerate(found, start=1)]
