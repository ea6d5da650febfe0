"""Times a tiny experiment on one core, in units of `python -c "import torch"`. Run it on an idle machine."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = """
datasets: [{name: toy, path: toy.csv}]
models: [{name: lstm, architecture: lstm, embeddings: random, hidden_size: 8, learning_rate: 0.02, epochs: 2}]
shortcuts: [{kind: single_token, plantings: 2}]
methods: [grad-l2-logit, gxi-logit, random]
examples: 30
"""
WORDS = ["the", "plot", "cast", "film", "was", "is", "rather", "very", "long", "and"]


def seconds(*arguments: str) -> float:
    rng = random.Random(0)
    rows = [f"{' '.join(rng.choices(WORDS, k=6))} {('awful', 'great')[at % 2]},{at % 2}" for at in range(400)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "toy.csv").write_text("\n".join(["text,label", *rows]))
        Path(folder, "config.yaml").write_text(CONFIG)
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    pairs = [(seconds("-m", "planted", "run", "--cores", "1"), seconds("-c", "import torch")) for _ in range(5)]
    run, torch = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"A tiny experiment: {run:.1f} s. Importing torch: {torch:.2f} s. Ratio: {run / torch:.1f} (medians of five)."
    )
