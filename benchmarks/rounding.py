"""What does `precision: auto` change? Runs MiniLM on the default corpus under `auto` and `fp32`, and compares.

python benchmarks/rounding.py FOLDER [SNAKEMAKE OPTIONS]    # on hardware with bf16
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from planted.methods.arithmetic import spearman
from planted.metrics.ranking import precision_at_k, rankable
from planted.store.files import record_of

CONFIG = {
    "datasets": [{"name": "rotten_tomatoes", "builtin": "rotten_tomatoes"}],
    "models": [{"name": "minilm", "pretrained": "sentence-transformers/all-MiniLM-L6-v2"}],
    "methods": ["ig-mask-100-logit", "ig-zero-100-logit", "ig-mask-100-prob", "lime-unk-1000"],
}


def explained(folder: Path, precision: str, options: tuple[str, ...]) -> dict[tuple[str, str], list[tuple]]:
    """(shortcut, method): each example's scores, truth and arithmetic."""
    (folder / f"{precision}.yaml").write_text(json.dumps(CONFIG | {"precision": precision}))
    command = [sys.executable, "-m", "planted", "run", f"{precision}.yaml", *options]
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
    found = defaultdict(list)
    for run in json.loads((folder / f"results/reports/{precision}/manifest.json").read_text())["runs"]:
        for table in (pq.read_table(folder / "results" / file) for file in run["attributions"]):
            for row in table.to_pylist():
                found[run["shortcut"], row["method"]].append((*rankable(row, "token"), record_of(table)["precision"]))
    return found


def main(folder: Path, *options: str) -> None:
    folder.mkdir(exist_ok=True)
    exact, lowered = (explained(folder, precision, options) for precision in ("fp32", "auto"))
    print("| Shortcut | Method | `auto` took | Spearman | Precision in fp32 | Under `auto` |\n" + "|---" * 6 + "|")
    for key in exact:
        agreement = np.mean([spearman(a[0], b[0]) for a, b in zip(exact[key], lowered[key], strict=True)])
        before, after = (np.mean([precision_at_k(*row[:2]) for row in rows[key]]) for rows in (exact, lowered))
        print(f"| {' | '.join(key)} | {lowered[key][0][2]} | {agreement:.4f} | {before:.3f} | {after:.3f} |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *sys.argv[2:])
