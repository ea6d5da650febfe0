"""A whole audit of a loaded model. The command, the Python function and a cluster's job all call `run_audit`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from planted.auditing import findings
from planted.config.verbs import Audit
from planted.data.rows import Row
from planted.errors import PlantedError
from planted.methods.run import Explainer
from planted.models.predictor import Predictor
from planted.models.subjects.classifier import Classifier
from planted.store.files import Record, record_of, with_record

_EXPLAINED = 400  # of the search's texts


def run_audit(predictor: Predictor, splits: Mapping[str, Sequence[Row]], corpus: Record, config: Audit) -> pa.Table:
    """Returns the findings. `splits` are `search`, `test` and the `rest`, and `corpus` is the data's summary."""
    predictor.subject.expect(findings.expected_passes([*splits["test"], *splits["search"]], config.options))
    heat_maps = _heat_maps(predictor, splits["search"][:_EXPLAINED], config)
    table = findings.audit(predictor, splits, corpus, config.options, heat_maps)
    return with_record(table, record_of(table) | {"model": config.model_facts.model_dump()})


def _heat_maps(predictor: Predictor, rows: Sequence[Row], config: Audit) -> list[dict[str, Any]]:
    """Returns attribution rows by word, from which the search takes candidates. The default method needs gradients."""
    subject = predictor.subject
    if config.options.only or not (config.asked or isinstance(subject, Classifier)):
        return []
    explainer = Explainer(subject, [config.method], config.options.seed, "fp32", level="word")
    table = explainer.explain_all(rows)
    for method, reason in record_of(table)["skipped"].items():
        if config.asked:
            raise PlantedError(f"The method {method} cannot run here: {reason}. Name another as 'method'.")
    return table.select(["scores", "segment_ids", "tokens"]).to_pylist()
