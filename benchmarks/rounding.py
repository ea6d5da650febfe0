"""What does bf16 do to precision at k? Explains a finished battery's verified texts in both precisions.

python benchmarks/rounding.py REPORT    # a folder in results/reports
"""

import json
import sys
from pathlib import Path

import pandas as pd

from planted.data.rows import rows_in
from planted.methods.precision_policy import spearman
from planted.methods.run import Explainer
from planted.metrics.ranking import precision_at_k, rankable
from planted.models.subjects.load import load_classifier
from planted.store.files import read_table

METHODS, TEXTS = ["grad-l2-logit", "ig-mask-32-logit", "ig-zero-32-logit", "lime-unk-100", "sieve"], 50


def main(report: Path) -> None:
    results, found = report.parents[1], []
    for run in json.loads((report / "manifest.json").read_bytes())["runs"]:
        model, rows = load_classifier(results / run["checkpoint"]), rows_in(read_table(results / run["verification"]))
        tables = (Explainer(model, METHODS, 0, each).explain(rows[:TEXTS], 0).to_pylist() for each in ("fp32", "bf16"))
        for pair in zip(*tables, strict=True) if rows else ():
            exact, lowered = (rankable(row, "token") for row in pair)
            figures = {"fp32": precision_at_k(*exact), "bf16": precision_at_k(*lowered)}
            figures |= {"changed": figures["fp32"] != figures["bf16"], "spearman": spearman(exact[0], lowered[0])}
            found.append(figures | {"method": pair[0]["method"]})
    print(pd.DataFrame(found).groupby("method").mean().round(3).to_string(), f"\n{len(found) // len(METHODS)} texts")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
