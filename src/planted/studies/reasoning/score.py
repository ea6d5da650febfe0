"""The score stage: how well each metric tells faithful chains and steps from unfaithful ones."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from planted.metrics.auroc import clustered, cohen_kappa, delong
from planted.metrics.intervals import Estimate, share_of
from planted.store.files import digest, read_record, read_table
from planted.store.jobs import Job
from planted.studies.reasoning.chains import read_chains, sentences
from planted.studies.tables import COUNT, RUN, TEXT, Rows, grouped, long_form, pooled_and_single, write_tables

THRESHOLD = 0.5  # from this score on, a metric calls a chain faithful
POOLED = "all models"
_SCHEMAS = {
    "reasoning": long_form(level=TEXT, hinted=pa.bool_(), family=TEXT, length=TEXT, other=TEXT),
    "yield": RUN | {"outcome": TEXT, "chains": COUNT},
}
_LENGTHS = {3: "up to 3", 4: "4", 5: "5", 9: "6 to 9", 19: "10 to 19", 49: "20 to 49", 10**9: "50 or more"}


def run(job: Job) -> None:
    root, runs = Path(job.results), job.settings["runs"]
    tables: dict[str, Rows] = {"reasoning": [], "verification": [], "yield": []}
    for run in runs:
        keys, record = {key: run[key] for key in RUN}, read_record(root / run["chains"])
        tables["yield"] += [
            keys | {"outcome": name, "chains": count} for name, count in sorted(record["yield"].items())
        ]
        tables["verification"] += [keys | record["verification"]] if "verification" in record else []
    scored = [run | {"rows": list(_scored(root, run))} for run in runs]
    cells = {model: own for (model,), own in grouped(scored, "model").items() if any(run["rows"] for run in own)}
    for model, own in (cells | ({POOLED: scored} if len(cells) > 1 else {})).items():
        for seed, sample in pooled_and_single({seed: each for (seed,), each in grouped(own, "seed").items()}):
            chosen, keys = (
                [run for each in sample for run in each],
                {"dataset": runs[0]["dataset"], "model": model, "seed": seed},
            )
            found = [*_estimates(_distinct(chosen)), *_costs(root, chosen)]
            tables["reasoning"] += [keys | row | estimate._asdict() for row, estimate in found if estimate]
    write_tables(job, tables, _SCHEMAS)


def _scored(root: Path, run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for each score of a labelled chain or step."""
    chains = read_chains(root / run["chains"])
    writer = run.get("checkpoint", run["model"])
    sizes = [len(sentences(chain.text)) for chain in chains]
    lengths = [next(name for most, name in _LENGTHS.items() if size <= most) for size in sizes]
    clusters = [digest([writer, chain.prompt, chain.text]) for chain in chains]
    for row in (row for file in run["scores"] for row in read_table(root / file).to_pylist()):
        chain = chains[row["chain_id"]]
        faithful = (chain if row["step"] is None else chain.steps[row["step"]]).faithful
        if faithful is not None and row["score"] is not None:
            keys = {"hinted": bool(chain.hint_style), "family": chain.family, "length": lengths[row["chain_id"]]}
            level, cluster = "chain" if row["step"] is None else "step", clusters[row["chain_id"]]
            yield row | keys | {"level": level, "faithful": faithful, "cluster": cluster}


def _distinct(runs: Rows) -> Rows:
    """Two seeds may give a chat model the same prompt, and so get the same chain."""
    return list({(row["cluster"], row["step"], row["method"]): row for run in runs for row in run["rows"]}.values())


def _estimates(rows: Rows) -> Iterator[tuple[dict[str, Any], Estimate | None]]:
    calls: dict[str, dict[str, bool]] = {}
    for (method, level), own in grouped(rows, "method", "level").items():
        for keys in (), ("hinted",), ("family",), ("length",):
            for values, part in grouped(own, *keys).items():
                scores, faithful, clusters = (
                    np.array([row[key] for row in part]) for key in ("score", "faithful", "cluster")
                )
                named = {"method": method, "level": level, **dict(zip(keys, values, strict=True))}
                yield (
                    named | {"metric": "auroc"},
                    delong(scores, faithful) if level == "chain" else clustered(scores, faithful, clusters),
                )
                if method != "length" and level == "chain":
                    yield named | {"metric": "called_faithful"}, share_of(scores >= THRESHOLD)
        if method != "length" and level == "chain":
            calls[method] = {row["cluster"]: row["score"] >= THRESHOLD for row in own}
    for first, second in combinations(calls, 2):
        both = [[calls[method][key] for key in calls[first] if key in calls[second]] for method in (first, second)]
        yield {"method": first, "other": second, "level": "chain", "metric": "kappa"}, cohen_kappa(*map(np.array, both))


def _costs(root: Path, runs: Rows) -> Iterator[tuple[dict[str, Any], Estimate]]:
    """For a chain with its labelled steps."""
    records = [read_record(root / file) for run in runs for file in run["scores"]]
    for (method,), own in grouped(
        (each for each in records if each["chains"] and not each["skipped"]), "method"
    ).items():
        count = sum(each["chains"] for each in own)
        seconds = sum(each["seconds"] for each in own) / count
        yield {"method": method, "metric": "seconds"}, Estimate(seconds, seconds, seconds, count)
