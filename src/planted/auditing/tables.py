"""An audit's tables."""

import pyarrow as pa

from planted.metrics.tables import COUNT, REAL, TEXT
from planted.store.files import record_of, with_record

_RATES = [
    f"{test}_{arm}{end}"
    for test in ("removal", "insertion")
    for arm in ("flip", "control")
    for end in ("", "_low", "_high")
]
_WORDS = {"words": pa.list_(TEXT), "label": TEXT, "score": REAL}
_WORDS |= dict.fromkeys(["support", "occurrences", "removal_n", "insertion_n"], COUNT)
_WORDS |= dict.fromkeys([*_RATES, "label_agreement"], REAL)

FINDING = (
    {"family": TEXT, "cue": TEXT, "label": TEXT, "segment": COUNT, "effect": REAL, "low": REAL, "high": REAL}
    | {
        "status": TEXT,
        "spelt": TEXT,
        "removal_effect": REAL,
        "hosts": TEXT,
        "trials": COUNT,
        "long_effect": REAL,
        "short_effect": REAL,
        "keeps": pa.bool_(),
    }
    | {"rows": COUNT, "opposed_rows": COUNT, "opposed_error": REAL, "other_error": REAL}
    | {"rows_to_decide": COUNT, "acts_like": TEXT}
    | {
        "examples": pa.list_(
            pa.struct(dict.fromkeys(["change", "text", "original", "edited", "before", "after"], TEXT))
        )
    }
)
SCHEMA = pa.schema(FINDING | _WORDS)


def word_table(found: pa.Table) -> pa.Table:
    """audit.parquet: the cues that are words, by their score on the texts as they are."""
    rows = sorted((row for row in found.to_pylist() if row["words"]), key=lambda row: (-row["score"], -row["support"]))
    for rank, row in enumerate(rows, start=1):
        row |= {"rank": rank, "examples": [each | {"words": row["words"]} for each in row["examples"]]}
    example = pa.struct({"change": TEXT, "text": TEXT, "words": pa.list_(TEXT), "before": TEXT, "after": TEXT})
    schema = pa.schema({"rank": COUNT} | _WORDS | {"examples": pa.list_(example), "family": TEXT, "segment": COUNT})
    return with_record(pa.Table.from_pylist(rows, schema), record_of(found))
