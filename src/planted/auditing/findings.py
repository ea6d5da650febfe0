"""An audit's findings: candidates from one half of the corpus, tested on the other."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.auditing.interventions import CueTester, gather
from planted.data.rows import Row
from planted.models.classifier import Classifier
from planted.progress import Progress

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
    classes = _model_classes(labels, model.labels)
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


def _model_classes(labels: Sequence[str], known: Sequence[str]) -> list[int] | None:
    """The model's class for each of the data's labels, by name or else by number. None if they do not all match."""
    for names in [name.casefold() for name in known], [str(number) for number in range(len(known))]:
        if all(label.casefold() in names for label in labels):
            return [names.index(label.casefold()) for label in labels]
    return None
