"""Times the bundled studies from start to report, each with an empty results folder.

    python benchmarks/studies.py DATA FOLDER [STUDY ...] [--chart CHART.png]

DATA holds squad/, whose passages `prompts` reads in place of the hub's. A study that FOLDER has timed is not run again,
and its report is in FOLDER/STUDY/results/reports. Models that are not in your cache yet are downloaded within the time.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from planted.config.load import read_settings
from planted.pipeline.bundled import find_config

STUDIES = ["default", "protocol", "metric-validity", "interactions", "guided", "prompts", "reasoning"]
CORES = 2


def timed(study: str, data: Path, folder: Path) -> float:
    """Runs a study in `folder`, and returns the minutes that it took."""
    command = [sys.executable, "-m", "planted", "run", study, "--cores", str(CORES)]
    if study == "prompts":
        options = read_settings(find_config(study))["prompts"]
        options["passages"] = os.fspath(data.resolve() / "squad/sample.parquet")
        command += ["--config", f"prompts={json.dumps(options)}"]
    started = time.monotonic()
    subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
    return (time.monotonic() - started) / 60


def chart(minutes: pd.Series) -> Figure:
    figure = Figure(figsize=(7, 0.8 + 0.3 * len(minutes)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(minutes.index, minutes, color="#0072B2", height=0.6)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set_xlabel(f"Minutes on {CORES} cores")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", default=STUDIES)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    minutes = {}
    for study in options.studies:
        folder = options.folder / study
        record = folder / "minutes.json"
        if not record.exists():
            if folder.exists():
                sys.exit(f"{folder} holds a run that was stopped, whose results would shorten this one. Delete it.")
            folder.mkdir(parents=True)
            record.write_text(json.dumps(timed(study, options.data, folder)))
        minutes[study] = json.loads(record.read_text())
    table = pd.Series(minutes).sort_values()
    print(table.round(1).to_string())
    if options.chart:
        chart(table).savefig(options.chart, dpi=100)


if __name__ == "__main__":
    main()
