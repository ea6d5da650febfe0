"""How often each method puts the planted sentences first."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.metrics.intervals import Estimate, estimate_columns, wilson
from planted.metrics.ranking import precision_at_k
from planted.metrics.tables import COUNT, RUN, TEXT, as_tables, long_form, pooled_and_single
from planted.studies.prompts.cases import Case
from planted.studies.prompts.explain import controls

_SCHEMAS = {"prompts": long_form(), "yield": RUN | {"outcome": TEXT, "cases": COUNT}}


def score(config: Config, runs: Rows) -> dict[str, pa.Table]:
    """No model is trained, so a seed only draws more cases, and the seeds' cases are pooled."""
    tables: dict[str, Rows] = {"prompts": [], "yield": []}
    for run in runs:
        kept, keys = len(run["cases"].table()), {key: run[key] for key in RUN}
        counts = {"verified": kept, "unverified": run["cases"].record["tried"] - kept}
        tables["yield"] += [keys | {"outcome": outcome, "cases": count} for outcome, count in counts.items()]
    for cell in grouped(runs, "shortcut", "model").values():
        for seed, sample in pooled_and_single({run["seed"]: list(scored(run)) for run in cell}):
            for (method,), rows in grouped((row for part in sample for row in part), "method").items():
                keys = {key: cell[0][key] for key in RUN} | {"seed": seed, "method": method}
                mean = float(np.mean([row["precision"] for row in rows]))
                [passes] = estimate_columns([np.array([[row["passes"]] for row in rows], dtype=float)])
                found = {"precision": Estimate(mean, *wilson(mean, len(rows)), len(rows)), "passes": passes}
                tables["prompts"] += [keys | {"metric": name, **each._asdict()} for name, each in found.items()]
    return as_tables(tables, _SCHEMAS)


def scored(run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    cases = [Case(**row) for row in run["cases"].table().to_pylist()]
    rows = [row for file in run["scores"] for row in file.table().to_pylist()]
    for at, case in enumerate(cases):
        rows += [{"example_id": at, "method": name, "scores": scores, "passes": 0} for name, scores in controls(case)]
    for row in rows:
        case = cases[row["example_id"]]
        yield row | {"case": case, "precision": precision_at_k(np.array(row["scores"]), np.array(case.truth))}
