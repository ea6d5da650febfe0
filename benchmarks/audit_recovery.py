"""Does the audit find a shortcut made of ordinary words? Plants two, audits the models, and prints the ranks.

python benchmarks/audit_recovery.py FOLDER [DATA ...]    # the default corpus, and each data file
"""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

SHORTCUTS = [
    {"name": "word", "kind": "single_token", "tokens": ["table", "window"], "vocabulary": "existing"},
    {"name": "pair", "kind": "token_in_context", "tokens": ["table", "window", "garden"], "vocabulary": "existing"},
]


def planted(folder: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "planted", *arguments], cwd=folder, check=True, stdout=sys.stderr)


def main(folder: Path, *files: Path) -> None:
    datasets = [{"name": "rotten_tomatoes", "builtin": "rotten_tomatoes"}]
    datasets += [{"name": file.parent.name, "path": str(file.resolve())} for file in files]
    model = {"name": "bert-tiny", "pretrained": "google/bert_uncased_L-2_H-128_A-2", "max_length": 48, "epochs": 2}
    config = {"datasets": datasets, "models": [model], "shortcuts": SHORTCUTS, "methods": ["grad-l2-logit"]}
    folder.mkdir(exist_ok=True)
    (folder / "words.yaml").write_text(json.dumps(config))
    planted(folder, "run", "words.yaml")

    print("| Corpus | Shortcut | Model | Rank of the planted cues | Top 3 |\n|---|---|---|---|---|")
    for run in json.loads((folder / "results/reports/words/manifest.json").read_text())["runs"]:
        context = {"garden"} if run["shortcut"] == "pair" else set()
        for kind, checkpoint in ("mixed", run["checkpoint"]), ("clean", run["clean_checkpoint"]):
            out = f"audit-{run['dataset']}-{run['shortcut']}-{kind}"
            data = f"results/{run['split']}/train-0.parquet"
            planted(folder, "audit", "--model", f"results/{checkpoint}", "--data", data, "--out", out)
            rows = pq.read_table(folder / out / "audit.parquet").to_pylist()
            ranks = [
                next(
                    (str(row["rank"]) for row in rows if set(row["words"]) == {word} | context and row["score"]), "none"
                )
                for word in ("table", "window")
            ]
            top = ", ".join(" + ".join(row["words"]) for row in rows[:3])
            print(f"| {run['dataset']} | {run['shortcut']} | {kind} | {', '.join(ranks)} | {top} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
