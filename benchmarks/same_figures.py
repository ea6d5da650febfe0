"""Says whether an experiment gives the same figures under an earlier commit as under this working tree.

    python benchmarks/same_figures.py DATA FOLDER COMMIT CONFIG [KEY=VALUE ...]

The keys override the config's, so that a small copy of a long experiment can show whether its findings must be run
again. Both sides read today's config. Times are not compared. It exits with 1 if any other figure differs.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd

from planted.pipeline.bundled import find_config

ROOT = Path(__file__).parents[1]
TOLERANCE = 1e-6
FIGURES = ["value", "low", "high"]


def check_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def estimates(source: Path, folder: Path, data: Path, config: Path, overrides: list[str]) -> pd.DataFrame:
    """Runs the experiment with the package in `source`, and returns all of its estimates but those of time."""
    folder.mkdir(parents=True)
    (folder / "data").symlink_to(data)
    command = [sys.executable, "-m", "planted", "run", config, "--cores", "1", "--config", "name=check", *overrides]
    environment = os.environ | {"PYTHONPATH": os.fspath(source / "src")}
    subprocess.run(command, cwd=folder, env=environment, stdout=sys.stderr, check=True)

    tables = [pd.read_parquet(file) for file in sorted(folder.glob("results/reports/check/*.parquet"))]
    in_long_form = [table for table in tables if {"metric", *FIGURES} <= set(table.columns)]
    return pd.concat(in_long_form).query("metric != 'seconds'")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("commit")
    parser.add_argument("config")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    folder = options.folder.resolve()
    experiment = options.data.resolve(), find_config(options.config).resolve(), options.overrides

    earlier = estimates(check_out(options.commit, folder / "source"), folder / "earlier", *experiment)
    if earlier.empty:
        sys.exit("The run has no estimates to compare. Train for longer, so that its models are verified.")
    present = estimates(ROOT, folder / "present", *experiment)

    keys = [column for column in earlier.columns if column not in FIGURES]
    both = earlier.merge(present, on=keys, how="left", suffixes=("", "_now"), indicator=True)
    differs = both["_merge"] == "left_only"
    for figure in FIGURES:
        before, now = both[figure], both[f"{figure}_now"]
        differs |= ((before - now).abs() > TOLERANCE) | (before.isna() != now.isna())
    print(f"{differs.sum()} of {len(both)} estimates differ from those of {options.commit}.")
    if differs.any():
        sys.exit(both[differs].dropna(axis="columns", how="all").to_string(max_rows=40))


if __name__ == "__main__":
    main()
