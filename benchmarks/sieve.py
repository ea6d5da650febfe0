"""`sieve` beside other methods, on the models of a finished battery.

    python benchmarks/sieve.py REPORT [--words N] [--texts N] [--seeds N] [--methods NAME ...]

REPORT is a folder in results/reports. With --words, test texts are joined to that length, and the rules are planted and
verified in them anew.
"""

import argparse
import json
import random
from pathlib import Path

import pandas as pd

from planted.config.battery import BatteryOptions
from planted.data.rows import Row, read_rows, rows_in
from planted.methods.run import Explainer
from planted.metrics.ranking import precision_at_k, rankable
from planted.models.load import load_classifier
from planted.models.precision import frozen
from planted.shortcuts.battery import Battery
from planted.shortcuts.truth import verify_battery
from planted.store.files import read_record, read_table


def lengthened(model, results: Path, run: dict, words: int, trials: int):
    battery, rng = Battery(**read_record(results / run["checkpoint"])["battery"]), random.Random(run["seed"])
    short = battery.hosts(read_rows(results / run["corpus"] / "test.parquet"))
    rows = [Row((" ".join(row.texts[0] for row in rng.choices(short, k=words // 5)),), 0) for _ in range(trials)]
    battery.length, model.encoder.max_length = words, 2 * words
    return verify_battery(model, battery, {"train": short, "test": rows}, BatteryOptions(trials=trials), run["seed"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--words", type=int)
    parser.add_argument("--texts", type=int, default=128)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--methods", nargs="+", default=["sieve", "lime-erase-50", "kernelshap-erase-50"])
    given = parser.parse_args()
    results, found = given.report.parents[1], []
    for run in json.loads((given.report / "manifest.json").read_bytes())["runs"][: given.seeds]:
        model, texts = frozen(load_classifier(results / run["checkpoint"])), read_table(results / run["verification"])
        if given.words:
            texts = lengthened(model, results, run, given.words, max(given.texts // 4, 20))
        if not (texts := texts[: given.texts]):
            continue
        for row in Explainer(model, given.methods, run["seed"], "auto").explain(rows_in(texts), 0).to_pylist():
            figures = {"precision": precision_at_k(*rankable(row, "token")), "tokens": len(row["tokens"])}
            keys = {"seed": run["seed"], "method": row["method"], "kind": texts["kind"][row["example_id"]].as_py()}
            found.append(keys | figures | {"passes": row["passes"]})
    rows = pd.DataFrame(found)
    by_seed = rows.groupby(["method", "kind", "seed"]).precision.mean()
    table = by_seed.groupby(["method", "kind"]).mean().unstack()
    table = table.assign(
        mean=table.mean(axis=1), spread=by_seed.groupby(["method", "seed"]).mean().groupby("method").std()
    )
    print(table.join(rows.groupby("method").passes.agg(passes="mean", most="max")).round(3).to_string())
    print(f"{rows.seed.nunique()} seeds, {rows.tokens.mean():.0f} tokens a text, {len(rows) // len(table)} texts")
    print(rows[rows.method == given.methods[0]].kind.value_counts().to_dict())


if __name__ == "__main__":
    main()
