"""Do rules that are planted in a frozen model rank the methods as rules that are trained into all weights do?

    python benchmarks/plantings.py DATA FOLDER [CASE ...]

DATA holds sst2/ and toxicity/. A case is a fine-tuned model, in which each way of planting is run on sets of five
seeds. Every method explains the same texts, with no race. FOLDER keeps the models and each seed's scores.
"""

import argparse
import json
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import small_models

from planted.comparing.battery import Battery
from planted.comparing.patching import teach_patch
from planted.comparing.teaching import teach_copy
from planted.comparing.truth import verify_battery
from planted.comparing.values import METRICS, inert_percentiles, per_example
from planted.config.battery import BATTERY_METHODS, BatteryOptions
from planted.config.sizes import MAX_EPOCHS
from planted.data.rows import Row, rows_in
from planted.methods.run import Explainer
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.load import load_classifier

SEEDS_IN_RUN = 5
TRIALS = 40
Splits = dict[str, list[Row]]


class Case(NamedTuple):
    base: str
    task: str
    rate: float
    training_rows: int
    runs: int  # of each planting
    texts: int  # for each seed
    lessons: dict[str, int]  # for each planting


TINY_LESSONS = {"weights": 6400, "adapter": 12_000, "embeddings": 24_000}
CASES = {
    "tiny-sst2": Case(small_models.BASE, "sst2", 3e-4, 20_000, 2, 40, TINY_LESSONS),
    "tiny-toxicity": Case(small_models.BASE, "toxicity", 3e-4, 20_000, 2, 40, TINY_LESSONS),
    "minilm-sst2": Case(
        "sentence-transformers/all-MiniLM-L6-v2",
        "sst2",
        1e-4,
        4000,
        1,
        16,
        {"weights": 3200, "adapter": 6400, "embeddings": 12_000},
    ),
}


def splits_of(folder: Path) -> Splits:
    def rows_of(name: str) -> list[Row]:
        table = pd.read_parquet(folder / f"{name}.parquet").rename(columns={"sentence": "text"})
        return [Row((text,), label) for text, label in zip(table.text, table.label, strict=True)]

    train = rows_of("train")
    return {"train": train[1000:], "validation": train[:1000], "test": rows_of("test")}


def taught_copy(
    original: Classifier, splits: Splits, options: BatteryOptions, seed: int, folder: Path
) -> tuple[Classifier, Battery]:
    """Trains all weights of a copy, unless the folder has one."""
    if not (folder / "battery.json").exists():
        taught = teach_copy(original, splits, options, MAX_EPOCHS, seed)
        taught.model.save(folder)
        (folder / "battery.json").write_text(json.dumps(taught.battery.settings()))
    return frozen(load_classifier(folder)), Battery(**json.loads((folder / "battery.json").read_text()))


def seed_scores(case: Case, splits: Splits, planting: str, seed: int, folder: Path) -> pd.DataFrame:
    """Returns each method's precision on each verified kind of rule, with how high it ranks the inert word."""
    original = frozen(load_classifier(folder / "model"))
    options = BatteryOptions(lessons=case.lessons[planting], trials=TRIALS)
    if planting == "weights":
        model, battery = taught_copy(original, splits, options, seed, folder / f"weights-{seed}")
    else:
        taught = teach_patch(original, splits, options, seed, adapts=planting == "adapter")
        model, battery = taught.model, taught.battery
    verified = verify_battery(model, battery, splits, options, seed, {})[: case.texts]
    rows = rows_in(verified)
    if not rows:
        return pd.DataFrame()
    table = Explainer(model, BATTERY_METHODS, seed, "fp32").explain_all(rows)
    precisions = pd.DataFrame(per_example([table], METRICS, "token")["precision"], verified["kind"].to_pylist())
    scores = precisions.groupby(level=0).mean().rename_axis("kind").reset_index()
    scores = scores.melt("kind", var_name="method", value_name="precision")
    return scores.assign(inert=scores.method.map(inert_percentiles([table], rows)), seed=seed)


def case_scores(case: Case, data: Path, folder: Path, plantings: list[str]) -> pd.DataFrame:
    rows = small_models.training_rows(data, case.task)[: case.training_rows]
    small_models.trained(folder / "model", rows, small_models.LABELS[case.task], 0, base=case.base, rate=case.rate)
    splits = splits_of(data / case.task)
    parts = []
    for planting in plantings:
        for seed in range(case.runs * SEEDS_IN_RUN):
            file = folder / f"{planting}-{seed}.parquet"
            if not file.exists():
                seed_scores(case, splits, planting, seed, folder).to_parquet(file)
            parts.append(pd.read_parquet(file).assign(run=f"{planting} {1 + seed // SEEDS_IN_RUN}"))
    return pd.concat(parts)


def print_agreement(scores: pd.DataFrame) -> None:
    """Prints each run's means, and how alike each two runs rank the methods on the kinds that both have."""
    by_kind = scores.pivot_table("precision", ["method", "kind"], "run")
    print(by_kind.groupby("method").mean().round(2).to_string())
    print("The inert word's percentile:", scores.pivot_table("inert", "method", "run").round(2).to_string(), sep="\n")
    print("Seeds in which a kind is verified:")
    print(scores.pivot_table("seed", "kind", "run", aggfunc="nunique").to_string())
    for first, second in combinations(by_kind.columns, 2):
        cells = by_kind[[first, second]].dropna()
        means = cells.groupby("method").mean()
        print(
            f"{first} and {second}: Spearman {means.corr('spearman').iloc[0, 1]:.2f} over the methods, and "
            f"{cells.corr('spearman').iloc[0, 1]:.2f} over method and kind. "
            f"The means differ by {np.abs(means[first] - means[second]).mean():.3f}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--plantings", nargs="+", default=["weights", "adapter"])
    options = parser.parse_args()
    for name in options.cases:
        scores = case_scores(CASES[name], options.data, options.folder / name, options.plantings)
        print(f"\n{name}")
        print_agreement(scores)


if __name__ == "__main__":
    main()
