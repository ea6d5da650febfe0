"""Prints the figures of docs/findings/guided.md from the report of a guided experiment.

    python benchmarks/guided_tables.py REPORT

Each is the median over the seeds, with the least and the greatest in brackets.
"""

import sys
from pathlib import Path

import pandas as pd

ACCURACIES = [
    "accuracy",
    "accuracy_change",
    "randomised_accuracy",
    "randomised_accuracy_change",
    "foreground_accuracy",
]


def print_table(title: str, rows: pd.DataFrame, column: str) -> None:
    """Prints a table with a row for each objective and its lambda, and a column for each value of `column`."""
    print(f"\n{title}")
    print(rows.pivot(index=["objective", "lambda"], columns=column, values="text").to_string())


def main(report: Path) -> None:
    table = pd.read_parquet(report / "guided.parquet")
    summaries = table[table.seed.isna() & table.rule.notna()].copy()
    summaries["text"] = [f"{row.value:z.2f} ({row.low:z.2f} to {row.high:z.2f})" for row in summaries.itertuples()]
    for (dataset, cue, model, rule), rows in summaries.groupby(["dataset", "shortcut", "model", "rule"]):
        title = f"{model} on {dataset}, {cue}, with lambda chosen by {rule}"
        print_table(f"{title}: accuracy", rows[rows.metric.isin(ACCURACIES)], "metric")
        print_table(f"{title}: mass gained", rows[rows.metric == "importance_mass_change"], "method")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
