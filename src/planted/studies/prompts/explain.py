"""Explaining verified cases sentence by sentence, beside a control that asks no model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from planted.cues.lexicon import words_of
from planted.data.rows import Row
from planted.methods.run import Explainer
from planted.models.subjects.causal import Causal
from planted.store.files import record_of, with_record
from planted.studies.prompts.cases import Case

SCHEMA = pa.schema(
    {"example_id": pa.int64(), "method": pa.string(), "scores": pa.list_(pa.float64()), "passes": pa.int64()}
)


def explained(model: Causal, methods: Sequence[str], seed: int, cases: Sequence[Case], first: int) -> pa.Table:
    rows, skipped = list[dict[str, Any]](), dict[str, str]()
    for number, case in enumerate(cases, first):
        table = Explainer(case.subject(model), methods, seed, "fp32", level="sentence").explain(
            [Row((case.text(),))], number
        )
        rows += table.select(SCHEMA.names).to_pylist()
        skipped |= record_of(table)["skipped"]
    return with_record(pa.Table.from_pylist(rows, SCHEMA), {"skipped": skipped})


def controls(case: Case) -> Iterator[tuple[str, np.ndarray]]:
    """Chance, and the number of words that each sentence shares with the question, or with it and the answer."""
    yield "chance", np.zeros(len(case.sentences))  # ties score at their expected value
    question = set(words_of(case.template.rpartition("Question:")[2]))
    for name, wanted in ("question", question), ("question-and-answer", question | set(words_of(case.name))):
        yield f"overlap-{name}", np.array([len(wanted & set(words_of(each))) for each in case.sentences], dtype=float)
