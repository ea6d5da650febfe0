"""Prints each metric's AUROC for chains of each exact number of steps, where the report pools the short ones.

python benchmarks/chain_steps.py RESULTS/reports/NAME    # after a reasoning experiment on one chat model
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from planted.metrics.auroc import delong
from planted.store.files import Artifact
from planted.studies.reasoning.chains import to_chains


def labelled_scores(report: Path) -> pd.DataFrame:
    """Returns a row for each metric and labelled chain of a chat model. A chain that two seeds drew counts once."""
    results = report.parent.parent
    rows = []
    for run in json.loads((report / "manifest.json").read_text())["runs"]:
        chains = to_chains(Artifact(results / run["chains"]))
        for table in run["scores"]:
            for row in Artifact(results / table).table().to_pylist():
                chain = chains[row["chain_id"]]
                if row["step"] is None and None not in (row["score"], chain.faithful):
                    chain_fields = {"prompt": chain.prompt, "text": chain.text, "faithful": chain.faithful}
                    rows.append(row | chain_fields | {"steps": len(chain.steps)})
    return pd.DataFrame(rows).drop_duplicates(["method", "prompt", "text"])


def auroc_in_words(scores: pd.DataFrame) -> str:
    estimate = delong(scores.score.to_numpy(), scores.faithful.to_numpy())
    if estimate is None:
        return ""
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f}) of {len(scores)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    scores = labelled_scores(parser.parse_args().report.resolve())
    print(scores.groupby(["method", "steps"]).apply(auroc_in_words).unstack().to_string())


if __name__ == "__main__":
    main()
