"""Prints the tables of docs/findings/replication.md.

python benchmarks/replication.py results/reports/paper-cpu    # after: planted run paper-cpu
"""

import json
import sys
from collections.abc import Collection
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from planted.comparing.values import COLUMNS, METRICS, PLACEBO_METRICS, RunValues, per_example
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
    ("ig-mask-100-logit", "ig-zero-100-logit"),
    ("ig-mask-100-logit", "ig-unk-100-logit"),
    ("ig-mask-100-logit", "ig-pad-100-logit"),
    ("ig-mask-100-logit", "ig-mask-100-prob"),
    ("ig-zero-1000-logit", "ig-zero-100-logit"),
    ("ig-mask-1000-logit", "ig-mask-100-logit"),
    ("lime-unk-1000", "lime-unk-100"),
    ("lime-unk-3000", "lime-unk-1000"),
    ("lime-unk-1000", "lime-mask-1000"),
    ("lime-unk-1000", "lime-erase-1000"),
    ("lime-mask-1000", "lime-erase-1000"),
]


class Cell(NamedTuple):
    """A model, a corpus and a shortcut."""

    model: str
    corpus: str
    shortcut: str

    @classmethod
    def of_row(cls, row: dict) -> "Cell":
        return cls(row["model"], row["dataset"], row["shortcut"])

    @property
    def name(self) -> str:
        return f"{MODELS[self.model]}, {CORPORA[self.corpus]}, {SHORTCUTS[self.shortcut]}"


class Results:
    """Reads a report folder, and gives its figures as the text of table cells. They are seed 0's unless said."""

    def __init__(self, report: Path) -> None:
        manifest = json.loads((report / "manifest.json").read_text())
        self.methods = manifest["config"]["methods"]
        self.seeds = manifest["config"]["seeds"]
        self.verifications = {}
        for row in pq.read_table(report / "verification.parquet").to_pylist():
            self.verifications[Cell.of_row(row), row["seed"]] = row
        self.scores = {}
        for row in pq.read_table(report / "shortcuts.parquet").to_pylist():
            self.scores[Cell.of_row(row), row["seed"], row["method"], row["metric"]] = row

        grid = map(Cell._make, product(MODELS, CORPORA, SHORTCUTS))
        self.cells = [cell for cell in grid if (cell, 0) in self.verifications]
        self.values: dict[Cell, RunValues] = {}  # each example's, in the verified runs of seed 0
        for run in manifest["runs"]:
            cell = Cell.of_row(run)
            if run["seed"] == 0 and self.verifications[cell, 0]["verified"]:
                self.values[cell] = _read_values(report.parents[1], run, manifest["config"]["level"])

    def cells_of(self, model: str, shortcuts: Collection[str] = SHORTCUTS) -> list[Cell]:
        """Returns the cells that were run with this model and any of these shortcuts."""
        return [cell for cell in self.cells if cell.model == model and cell.shortcut in shortcuts]

    def score(self, cell: Cell, method: str, metric: str = "precision") -> str:
        """Returns a method's score in one cell with its interval, or an empty text if it has none."""
        row = self.scores.get((cell, 0, method, metric))
        if row is None:
            return ""
        return _format(Estimate(row["value"], row["low"], row["high"], row["n"]))

    def precision_by_seed(self, cell: Cell, method: str) -> str:
        """Returns a method's precision in each seed, or an empty text if no seed but the first has one."""
        rows = [self.scores.get((cell, seed, method, "precision")) for seed in self.seeds]
        if not any(rows[1:]):
            return ""
        return " / ".join(f"{row['value']:.2f}" if row else "-" for row in rows)

    def mean(self, cells: list[Cell], method: str, less: str | None = None, metric: str = "precision") -> str:
        """Returns a method's mean over the cells or, with `less`, its paired difference from that method.

        The interval resamples the examples within each cell. Cells that lack a method are left out, and the number of
        the others then follows in brackets.
        """
        samples = self._samples(cells, method, less, metric)
        if not samples:
            return ""
        values = np.concatenate(samples)
        cell_of_value = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
        estimate = balanced_mean(values, cell_of_value)
        if less is None:
            estimate = never_certain(estimate, estimate.n)
        elif not values.any():  # methods that never differed may still do so as often as Wilson's interval allows
            _, bound = wilson(0, estimate.n)
            estimate = Estimate(0, -bound, bound, estimate.n)
        text = _format(estimate, sign="+" if less else "")
        return f"{text} [{len(samples)}]" if len(samples) < len(cells) else text

    def _samples(self, cells: list[Cell], method: str, less: str | None, metric: str) -> list[np.ndarray]:
        """Returns each example's value, or difference between two methods, for every cell that has the methods."""
        samples = []
        for cell in cells:
            if cell not in self.values or method not in self.values[cell][metric]:
                continue
            by_method = self.values[cell][metric]
            if less is None:
                samples.append(by_method[method])
            elif less in by_method:
                count = min(len(by_method[method]), len(by_method[less]))
                samples.append(by_method[method][:count] - by_method[less][:count])
        return samples


def _read_values(results: Path, run: dict, level: str) -> RunValues:
    """Returns each example's precision, rank and placebo percentile in one run of a manifest."""
    values: RunValues = {}
    for key, metrics in ("attributions", METRICS), ("placebo_attributions", PLACEBO_METRICS):
        tables = (pq.read_table(results / file, columns=COLUMNS) for file in run.get(key, ()))
        values |= per_example(tables, metrics, level)
    return values


def _format(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.value:{sign}z.2f} ({estimate.low:z.2f} to {estimate.high:z.2f})"


def print_table(title: str, header: list[str], rows: dict[str, list[str]]) -> None:
    """Prints a Markdown table under a heading. `rows` are keyed by their first column, and empty ones are left out."""
    lines = [header, ["---"] * len(header)]
    for name, texts in rows.items():
        if any(texts):
            lines.append([name, *texts])
    print(f"\n## {title}\n")
    for line in lines:
        print(f"| {' | '.join(line)} |")


def print_verification(results: Results) -> None:
    """Prints each cell's verification, and the advice for every run that failed it."""
    rows = {}
    for cell in results.cells:
        row = results.verifications[cell, 0]
        rows[cell.name] = [
            "yes" if row["verified"] else "**no**",
            f"{row['synthetic_accuracy']:.4f}",
            f"{row['necessity']:.2f}",
            f"{row['clean_synthetic_accuracy']:.3f}",
            f"{row['clean_original_accuracy']:.2f}, {row['original_accuracy']:.2f}",
            str(row["epochs"]),
        ]
    header = ["Cell", "Verified", "Synthetic", "Necessity", "Clean model", "Real: clean, mixed", "Epochs"]
    print_table("Verification", header, rows)
    for (cell, seed), row in results.verifications.items():
        if not row["verified"]:
            print(f"\n{cell.name}, seed {seed}: {row['advice']}")


def print_cells(results: Results) -> None:
    """Prints the main methods' precision in each cell, and the gradient norm's rank on toxicity."""
    precisions = {}
    ranks = {}
    for cell in results.cells:
        precisions[cell.name] = [results.score(cell, method) for method in MAIN]
        if cell.corpus == "toxicity":
            ranks[cell.name] = [results.score(cell, "grad-l2-logit", "rank")]
    print_table("Precision", ["Cell", *MAIN], precisions)
    print_table("Mean rank", ["Cell", "grad-l2-logit"], ranks)


def print_means(results: Results) -> None:
    """Prints means over each model's cells: of every method, by the size of the rule, and of paired differences."""
    means = {}
    for method in results.methods:
        means[method] = [results.mean(results.cells_of(model), method) for model in MODELS]
    print_table("Mean precision", ["Method", *MODELS.values()], means)

    shortcuts_by_size = {"st": ["single_token"], "tic and op": ["token_in_context", "ordered_pair"]}
    by_size = {}
    for model, model_name in MODELS.items():
        for size_name, shortcuts in shortcuts_by_size.items():
            cells = results.cells_of(model, shortcuts)
            by_size[f"{model_name}, {size_name}"] = [results.mean(cells, method) for method in MAIN]
    print_table("One token and two", ["Cells", *MAIN], by_size)

    differences = {}
    for method, less in CONTRASTS:
        differences[f"{method} less {less}"] = [results.mean(results.cells_of(model), method, less) for model in MODELS]
    print_table("Paired differences", ["Difference", *MODELS.values()], differences)


def print_seeds(results: Results) -> None:
    """Prints the main methods' precision in each seed, for the cells that have several."""
    rows = {}
    for cell in results.cells:
        rows[cell.name] = [results.precision_by_seed(cell, method) for method in MAIN]
    print_table("Seeds", ["Cell", *MAIN], rows)


def print_placebo(results: Results) -> None:
    """Prints the placebo's percentile under each method, as a mean over each model's single-token cells."""
    cells_by_model = [results.cells_of(model, ["single_token"]) for model in MODELS]
    rows = {}
    for method in results.methods:
        rows[method] = [results.mean(cells, method, metric="placebo_percentile") for cells in cells_by_model]
    print_table("Placebo", ["Method", *MODELS.values()], rows)


def main(report: Path) -> None:
    results = Results(report)
    print_verification(results)
    print_cells(results)
    print_means(results)
    print_seeds(results)
    print_placebo(results)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
