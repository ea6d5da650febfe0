"""Under which conditions does Sufficiency gain the most robustness? BERT-tiny on Rotten Tomatoes with a planted token.

    python benchmarks/guided_conditions.py FOLDER CHART.png [--epochs N] [--correlations ...] [--objectives ...]

It varies how often the token agrees with the label, and what hides it. Each lambda is the one that
configs/guided-text.yaml chooses. Each training's figures are kept in FOLDER, so a stopped run goes on.
"""

import argparse
import json
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from pathlib import Path

import pandas as pd
import torch
from matplotlib.figure import Figure

from planted.config.parts import Dataset, Model
from planted.data.corpus import read_corpus
from planted.data.rows import Row
from planted.data.split import complete_splits
from planted.metrics.intervals import balanced_accuracy
from planted.models.batcher import correct, labels_of
from planted.models.subjects.hub import download
from planted.models.training.build import new_classifier, recipe_for
from planted.studies.guided.config import Fill
from planted.studies.guided.cues import TextCues, marked_splits
from planted.studies.guided.training import train_on_texts

MODEL = Model(name="bert-tiny", pretrained="google/bert_uncased_L-2_H-128_A-2", epoch_rows=4000, learning_rate=1e-3)
LABELS = ["negative", "positive"]
CORRELATIONS = (0.8, 0.95)
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Objective:
    term: str
    weight: float
    fill: Fill = "blank"


OBJECTIVES = {
    "unguided": Objective("sufficiency", 0),
    "sufficiency, blank": Objective("sufficiency", 1000),
    "sufficiency, swap": Objective("sufficiency", 1000, "swap"),
    "attribution_invariance": Objective("attribution_invariance", 10),
}


@dataclass(frozen=True)
class Training:
    correlation: float
    objective: str
    seed: int
    epochs: int


@cache
def splits_at(correlation: float) -> dict[str, list[Row]]:
    dataset = Dataset(name="rotten_tomatoes", builtin="rotten_tomatoes")
    corpus = complete_splits(read_corpus(dataset), dataset)
    cues = TextCues(regime="token", seed=0, correlation=correlation)
    return {name: list(rows) for name, rows in marked_splits(corpus, len(LABELS), cues, lambda split, count: [])}


def figures_of(training: Training, folder: Path) -> dict:
    """Returns the test accuracies, and the randomised validation accuracy after each epoch as `curve`."""
    file = folder / f"{' '.join(map(str, asdict(training).values()))}.json"
    if not file.exists():
        objective, splits = OBJECTIVES[training.objective], splits_at(training.correlation)
        tokens = TextCues(regime="token", seed=0).new_tokens(len(LABELS))
        torch.manual_seed(training.seed)
        model = new_classifier(MODEL, download(MODEL.pretrained, None).folder, LABELS, [], tokens)
        settings = MODEL.model_copy(update={"epochs": training.epochs})
        recipe = recipe_for(settings, model, len(splits["train"]), training.seed)
        lambdas = {objective.term: objective.weight} if objective.weight else {}
        validation = {"randomised": splits["validation_randomised"]}
        history = train_on_texts(model, splits["train"], validation, lambdas, recipe, objective.fill)
        figures = {"curve": [epoch["randomised"] for epoch in history["epochs"]]}
        for name, split in ("usual", "test"), ("randomised", "test_randomised"):
            examples = model.encoder.encode(splits[split])
            figures[name] = balanced_accuracy(correct(model, examples), labels_of(examples))
        file.write_text(json.dumps(figures))
    return asdict(training) | json.loads(file.read_text())


def chart(runs: pd.DataFrame) -> Figure:
    """Draws each objective's mean validation curve."""
    figure = Figure(figsize=(9, 3), layout="constrained")
    panels = figure.subplots(1, runs.correlation.nunique(), sharey=True, squeeze=False).ravel()
    for axes, (correlation, shown) in zip(panels, runs.groupby("correlation"), strict=True):
        for objective, seeds in shown.groupby("objective", sort=False):
            curve = pd.DataFrame(seeds.curve.tolist()).mean()
            axes.plot(curve.index + 1, curve, marker="o", ms=4, label=objective)
        axes.set(title=f"Correlation {correlation}", xlabel="Epoch", xticks=curve.index + 1)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Accuracy, token randomised")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("chart", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--correlations", type=float, nargs="+", default=CORRELATIONS)
    parser.add_argument("--objectives", choices=OBJECTIVES, nargs="+", default=OBJECTIVES)
    options = parser.parse_args()

    options.folder.mkdir(exist_ok=True)
    conditions = product(options.correlations, options.objectives, SEEDS)
    trainings = [Training(*condition, options.epochs) for condition in conditions]
    runs = pd.DataFrame([figures_of(training, options.folder) for training in trainings])
    runs["last epoch's gain"] = [curve[-1] - curve[-2] for curve in runs.curve]
    by_condition = runs.groupby(["correlation", "objective"], sort=False)
    print(by_condition[["usual", "randomised", "last epoch's gain"]].agg(["median", "min", "max"]).round(3).to_string())
    chart(runs).savefig(options.chart, dpi=100)


if __name__ == "__main__":
    main()
