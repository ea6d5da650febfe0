"""Prints the range of each verification figure over a corpus's runs, after `planted run CONFIG --until verify`.

python benchmarks/verifications.py RESULTS
"""

import sys
from pathlib import Path

import pandas as pd

FIGURES = ["synthetic_accuracy", "necessity", "clean_synthetic_accuracy", "accuracy_loss"]


def read_run(file: Path) -> pd.DataFrame:
    corpus, shortcut, model = file.parts[-4:-1]
    return pd.read_parquet(file).assign(corpus=corpus, run=f"{shortcut}/{model}/{file.stem}")


def main(results: Path) -> None:
    files = sorted(results.glob("verification/*/*/*/*.parquet"))
    if not files:
        sys.exit(f"{results} holds no verifications.")
    for corpus, runs in pd.concat(map(read_run, files)).groupby("corpus"):
        print(f"\n{corpus}: {runs.verified.sum()} of {len(runs)} runs are verified")
        figures = runs.set_index("run")[FIGURES]
        print(figures.agg(["min", "idxmin", "max", "idxmax"]).T.to_string())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
