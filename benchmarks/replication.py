"""Prints the tables of docs/findings/replication.md.

python benchmarks/replication.py results/reports/paper-cpu    # after: planted run paper-cpu
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from planted.comparing.values import COLUMNS, METRICS, PLACEBO_METRICS, per_example
from planted.metrics.auroc import never_certain
from planted.metrics.intervals import Estimate, balanced_mean, wilson

MODELS = {"bert-base": "BERT-base", "minilm": "MiniLM", "lstm": "BiLSTM"}
CORPORA = {"sst2": "SST-2", "imdb": "IMDB", "toxicity": "Toxicity"}
SHORTCUTS = {"single_token": "st", "token_in_context": "tic", "ordered_pair": "op"}
MAIN = ["grad-l2-logit", "grad-mean-logit", "gxi-logit", "ig-zero-100-logit", "ig-mask-100-logit", "lime-unk-100"]
CONTRASTS = [
    ("grad-l2-logit", "gxi-logit"),
    ("grad-l2-logit", "grad-l1-logit"),
    ("grad-l2-logit", "grad-mean-logit"),
    ("grad-l2-logit", "ig-mask-100-logit"),
    ("ig-zero-100-logit", "gxi-logit"),
    *(("ig-mask-100-logit", f"ig-{other}") for other in ("zero-100-logit", "unk-100-logit", "pad-100-logit")),
    ("ig-mask-100-logit", "ig-mask-100-prob"),
    ("ig-zero-1000-logit", "ig-zero-100-logit"),
    ("ig-mask-1000-logit", "ig-mask-100-logit"),
    ("lime-unk-1000", "lime-unk-100"),
    ("lime-unk-3000", "lime-unk-1000"),
    ("lime-unk-1000", "lime-mask-1000"),
    ("lime-unk-1000", "lime-erase-1000"),
    ("lime-mask-1000", "lime-erase-1000"),
]

Cell = tuple[str, str, str]  # model, corpus and shortcut


class Results:
    def __init__(self, report: Path) -> None:
        manifest = json.loads((report / "manifest.json").read_text())
        self.methods, self.seeds = manifest["config"]["methods"], manifest["config"]["seeds"]
        self.checks = {_key(row): row for row in pq.read_table(report / "verification.parquet").to_pylist()}
        scores = pq.read_table(report / "shortcuts.parquet").to_pylist()
        self.scores = {(*_key(row), row["method"], row["metric"]): row for row in scores}
        grid = ((model, corpus, shortcut) for model in MODELS for corpus in CORPORA for shortcut in SHORTCUTS)
        self.cells = [cell for cell in grid if (cell, 0) in self.checks]
        self.values: dict[Cell, dict] = {}  # of the verified runs of seed 0
        for run in (run for run in manifest["runs"] if run["seed"] == 0 and self.checks[_key(run)]["verified"]):
            for files, metrics in ("attributions", METRICS), ("placebo_attributions", PLACEBO_METRICS):
                tables = (pq.read_table(report.parents[1] / file, columns=COLUMNS) for file in run.get(files, ()))
                self.values.setdefault(_key(run)[0], {}).update(
                    per_example(tables, metrics, manifest["config"]["level"])
                )

    def score(self, cell: Cell, method: str, metric: str = "precision", seed: int = 0) -> str:
        row = self.scores.get((cell, seed, method, metric))
        return _shown(Estimate(row["value"], row["low"], row["high"], row["n"])) if row else ""

    def mean(self, cells: list[Cell], method: str, less: str | None = None, metric: str = "precision") -> str:
        """Over those cells that have the methods, resampling the examples of each. A difference is paired.

        Where that is not all the cells, their number follows in brackets.
        """
        parts = []
        for own in (self.values[cell][metric] for cell in cells if cell in self.values):
            if less is None and method in own:
                parts.append(own[method])
            elif method in own and less in own:
                count = min(len(own[method]), len(own[less]))
                parts.append(own[method][:count] - own[less][:count])
        if not parts:
            return ""
        values = np.concatenate(parts)
        found = balanced_mean(values, np.repeat(np.arange(len(parts)), list(map(len, parts))))
        if less is None:
            found = never_certain(found, found.n)
        elif not values.any():  # methods that never differed may still do so as often as Wilson's interval allows
            found = Estimate(0, -wilson(0, found.n)[1], wilson(0, found.n)[1], found.n)
        return _shown(found, "+" if less else "") + (f" [{len(parts)}]" if len(parts) < len(cells) else "")

    def of(self, model: str, *shortcuts: str) -> list[Cell]:
        return [cell for cell in self.cells if cell[0] == model and cell[2] in (shortcuts or SHORTCUTS)]


def _key(row: dict) -> tuple[Cell, int]:
    return (row["model"], row["dataset"], row["shortcut"]), row["seed"]


def _name(cell: Cell) -> str:
    return f"{MODELS[cell[0]]}, {CORPORA[cell[1]]}, {SHORTCUTS[cell[2]]}"


def _shown(found: Estimate, sign: str = "") -> str:
    return f"{found.value:{sign}z.2f} ({found.low:z.2f} to {found.high:z.2f})"


def table(title: str, columns: Iterable[str], rows: Iterable[list[str]]) -> None:
    header = list(columns)
    lines = [header, ["---"] * len(header), *(row for row in rows if any(row[1:]))]
    print(f"\n## {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines))


def verification(found: Results, cell: Cell) -> list[str]:
    form = (
        "{synthetic_accuracy:.4f}|{necessity:.2f}|{clean_synthetic_accuracy:.3f}|"
        "{clean_original_accuracy:.2f}, {original_accuracy:.2f}|{epochs}"
    )
    row = found.checks[cell, 0]
    return [_name(cell), "yes" if row["verified"] else "**no**", *form.format_map(row).split("|")]


def over_seeds(found: Results, cell: Cell, method: str) -> str:
    rows = [found.scores.get((cell, seed, method, "precision")) for seed in found.seeds]
    return " / ".join(f"{row['value']:.2f}" if row else "-" for row in rows) if any(rows[1:]) else ""


def main(report: Path) -> None:
    found, models = Results(report), list(MODELS.values())
    columns = ["Cell", "Verified", "Synthetic", "Necessity", "Clean model", "Real: clean, mixed", "Epochs"]
    table("Verification", columns, (verification(found, cell) for cell in found.cells))
    for (cell, seed), row in found.checks.items():
        if not row["verified"]:
            print(f"\n{_name(cell)}, seed {seed}: {row['advice']}")
    table("Precision", ["Cell", *MAIN], ([_name(cell), *(found.score(cell, m) for m in MAIN)] for cell in found.cells))
    ranks = ([_name(cell), found.score(cell, MAIN[0], "rank")] for cell in found.cells if cell[1] == "toxicity")
    table("Mean rank", ["Cell", MAIN[0]], ranks)

    means = ([method, *(found.mean(found.of(model), method) for model in MODELS)] for method in found.methods)
    table("Mean precision", ["Method", *models], means)
    sizes = {"st": ["single_token"], "tic and op": ["token_in_context", "ordered_pair"]}
    groups = {f"{MODELS[model]}, {name}": found.of(model, *own) for model in MODELS for name, own in sizes.items()}
    by_size = ([name, *(found.mean(cells, method) for method in MAIN)] for name, cells in groups.items())
    table("One token and two", ["Cells", *MAIN], by_size)
    gaps = ([f"{a} less {b}", *(found.mean(found.of(model), a, b) for model in MODELS)] for a, b in CONTRASTS)
    table("Paired differences", ["Difference", *models], gaps)

    seeds = ([_name(cell), *(over_seeds(found, cell, method) for method in MAIN)] for cell in found.cells)
    table("Seeds", ["Cell", *MAIN], seeds)
    probed = {model: found.of(model, "single_token") for model in MODELS}
    placebo = (
        [method, *(found.mean(cells, method, metric="placebo_percentile") for cells in probed.values())]
        for method in found.methods
    )
    table("Placebo", ["Method", *models], placebo)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
