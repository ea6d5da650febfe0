"""Reads and plants a million rows through the workflow, and prints the peak memory of its largest process."""

import csv
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from planted.config.parts import Dataset
from planted.data.corpus import read_corpus

ROWS = 1_000_000

if __name__ == "__main__":
    real = read_corpus(Dataset(name="real", builtin="rotten_tomatoes")).splits["train"]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "large.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["text", "label"])
            writer.writerows(
                [f"{real[at % len(real)].texts[0]} {at}", real[at % len(real)].label] for at in range(ROWS)
            )
        models = [{"name": "lstm", "architecture": "lstm", "embeddings": "random"}]
        config = {"datasets": [{"name": "large", "path": "large.csv"}], "models": models, "shortcuts": ["ordered_pair"]}
        Path(folder, "config.yaml").write_text(json.dumps(config))
        subprocess.run([sys.executable, "-m", "planted", "run", "--until", "plant"], cwd=folder, check=True)
        size = Path(folder, "large.csv").stat().st_size / 2**20
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{ROWS:,} rows, {size:.0f} MB of CSV: peak memory {peak:.0f} MB")
