"""Prints the tables of docs/findings/replication.md.

    planted run benchmarks/configs/grid.yaml
    python benchmarks/replication.py results/reports/grid

It reads a report of `paper` or `paper-cpu` too.
"""

import json
import sys
from collections.abc import Collection
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq

from planted.comparing.values import COLUMNS, METRICS, PLACEBO_METRICS, RunValues, per_example
from planted.metrics.auroc import never_certain
from planted.metrics.intervals import Estimate, balanced_mean, widened, wilson

MODELS = {"bert-base": "BERT-base", "minilm": "MiniLM", "bert-tiny": "BERT-tiny", "lstm": "BiLSTM"}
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
    """Reads a report folder, and gives its figures over all verified runs as the text of table cells."""

    def __init__(self, report: Path) -> None:
        manifest = json.loads((report / "manifest.json").read_text())
        self.methods = manifest["config"]["methods"]
        self.verifications = pd.read_parquet(report / "verification.parquet")
        verified = {(Cell.of_row(row), row["seed"]) for row in self.verifications.query("verified").to_dict("records")}
        self.values: dict[tuple[Cell, int], RunValues] = {}  # each example's, by cell and seed
        for run in manifest["runs"]:
            key = Cell.of_row(run), run["seed"]
            if key in verified:
                self.values[key] = _read_values(report.parents[1], run, manifest["config"]["level"])

        verified_cells = {cell for cell, _ in verified}
        grid = map(Cell._make, product(MODELS, CORPORA, SHORTCUTS))
        self.cells = [cell for cell in grid if cell in verified_cells]
        self.models = list(dict.fromkeys(cell.model for cell in self.cells))

    def cells_of(self, model: str, shortcuts: Collection[str] = SHORTCUTS) -> list[Cell]:
        """Returns the cells that were run with this model and any of these shortcuts."""
        return [cell for cell in self.cells if cell.model == model and cell.shortcut in shortcuts]

    def precision_by_seed(self, cell: Cell, method: str) -> str:
        """Returns a method's precision in each seed of a cell."""
        examples = self._examples([cell], method, None, "precision")
        return " / ".join(f"{mean:.2f}" for mean in examples.groupby("seed").value.mean())

    def mean(self, cells: list[Cell], method: str, less: str | None = None, metric: str = "precision") -> str:
        """Returns a method's mean over the cells or, with `less`, its paired difference from that method.

        The interval resamples the examples within each cell, and is widened to hold the spread between the seeds.
        Cells that lack a method are left out, and the number of the others then follows in brackets.
        """
        examples = self._examples(cells, method, less, metric)
        if examples.empty:
            return ""
        estimate = balanced_mean(examples.value.to_numpy(), examples.cell.to_numpy())
        if less is None:
            estimate = never_certain(estimate, estimate.n)
        elif not examples.value.any():  # methods that never differed may still do so as often as Wilson's bound
            _, bound = wilson(0, estimate.n)
            estimate = Estimate(0, -bound, bound, estimate.n)

        # A seed may lack a cell, so it is measured by how far it lies from its own cells' means.
        deviations = examples.value - examples.groupby("cell").value.transform("mean")
        by_seed = estimate.value + deviations.groupby(examples.seed).mean()
        estimate = widened(estimate, by_seed.tolist(), least=-1 if less else 0, most=1)

        text = _format(estimate, sign="+" if less else "")
        cell_count = examples.cell.nunique()
        return f"{text} [{cell_count}]" if cell_count < len(cells) else text

    def _examples(self, cells: list[Cell], method: str, less: str | None, metric: str) -> pd.DataFrame:
        """Returns each example's value, or difference between two methods, in every run that has the methods."""
        rows = []
        for (cell, seed), run_values in self.values.items():
            by_method = run_values[metric]
            if cell not in cells or method not in by_method or (less and less not in by_method):
                continue
            values = by_method[method]
            if less:
                count = min(len(values), len(by_method[less]))
                values = values[:count] - by_method[less][:count]
            rows += [(cell.name, seed, value) for value in values]
        return pd.DataFrame(rows, columns=["cell", "seed", "value"])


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
    """Prints the range of each verification figure over a model's runs, and the advice for every run that failed."""
    figures = ["synthetic_accuracy", "necessity", "clean_synthetic_accuracy", "original_accuracy", "epochs"]
    rows = {}
    for model, runs in results.verifications.groupby("model"):
        ranges = [f"{runs[figure].min():.4g} to {runs[figure].max():.4g}" for figure in figures]
        rows[MODELS[model]] = [f"{runs.verified.sum()} of {len(runs)}", *ranges]
    print_table("Verification", ["Model", "verified", *figures], rows)
    for row in results.verifications.query("not verified").to_dict("records"):
        print(f"\n{Cell.of_row(row).name}, seed {row['seed']}: {row['advice']}")


def print_means(results: Results) -> None:
    """Prints means over each model's cells: of every method, by the size of the rule, and of paired differences."""
    names = [MODELS[model] for model in results.models]
    cells_by_model = [results.cells_of(model) for model in results.models]
    means = {}
    for method in results.methods:
        means[method] = [results.mean(cells, method) for cells in cells_by_model]
    print_table("Mean precision", ["Method", *names], means)

    shortcuts_by_size = {"st": ["single_token"], "tic and op": ["token_in_context", "ordered_pair"]}
    by_size = {}
    for model in results.models:
        for size_name, shortcuts in shortcuts_by_size.items():
            cells = results.cells_of(model, shortcuts)
            by_size[f"{MODELS[model]}, {size_name}"] = [results.mean(cells, method) for method in MAIN]
    print_table("One token and two", ["Cells", *MAIN], by_size)

    differences = {}
    for method, less in CONTRASTS:
        differences[f"{method} less {less}"] = [results.mean(cells, method, less) for cells in cells_by_model]
    print_table("Paired differences", ["Difference", *names], differences)


def print_seeds(results: Results) -> None:
    """Prints the main methods' precision in each cell and seed."""
    rows = {}
    for cell in results.cells:
        rows[cell.name] = [results.precision_by_seed(cell, method) for method in MAIN]
    print_table("Seeds", ["Cell", *MAIN], rows)


def print_placebo(results: Results) -> None:
    """Prints the placebo's percentile under each method, as a mean over each model's single-token cells."""
    cells_by_model = [results.cells_of(model, ["single_token"]) for model in results.models]
    rows = {}
    for method in results.methods:
        rows[method] = [results.mean(cells, method, metric="placebo_percentile") for cells in cells_by_model]
    print_table("Placebo", ["Method", *(MODELS[model] for model in results.models)], rows)


def main(report: Path) -> None:
    results = Results(report)
    print_verification(results)
    print_means(results)
    print_seeds(results)
    print_placebo(results)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
