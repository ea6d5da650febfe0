"""How far a verdict can be trusted.

python benchmarks/verdicts.py                  simulates the whole race: its false alarms and its power
python benchmarks/verdicts.py REPORT REPORT    says whether two report folders agree
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from planted.comparing.race import SeedScores, race
from planted.config.battery import EXAMPLES, BatteryOptions, interim_sizes

# The default experiment's seven methods: the standard deviation of each one's mean precision between seeds.
SPREADS = (0.05, 0.035, 0.1, 0.015, 0.01, 0.01, 0.007)


def simulated(means, seeds: int, rng: np.random.Generator, kinds: int = 8) -> list[str]:
    """Each method's standing. A seed's precision is a beta draw, which is skewed as a share near 1 is."""
    means, spreads = np.array(means), np.array(SPREADS[: len(means)])
    weight, seed_scores = means * (1 - means) / spreads**2 - 1, []
    for shares in rng.beta(means * weight, (1 - means) * weight, (seeds, len(means))):
        hits = rng.random((len(means), EXAMPLES)) < shares[:, None]
        seed_scores.append(
            SeedScores(np.arange(EXAMPLES) % kinds, {str(at): each * 1.0 for at, each in enumerate(hits)})
        )
    found = race(
        seed_scores,
        {name: int(name) for name in seed_scores[0].values},
        interim_sizes(EXAMPLES, BatteryOptions()),
        0.05,
    )
    return [found.gaps[name].standing for name in seed_scores[0].values]


def called(means, among: int, seeds: int, runs: int, kinds: int = 8, standing: str = "worse") -> float:
    """The share of runs in which any of the first methods, so many, gets that standing."""
    rng = np.random.default_rng([seeds, among, len(means)])
    return float(np.mean([standing in simulated(means, seeds, rng, kinds)[:among] for _ in range(runs)]))


def simulate(runs: int = 400) -> None:
    cases = {"two equal, alone": ([0.9] * 2, 2), "all seven equal": ([0.9] * 7, 7)}
    cases |= {f"{gap} below the best": ([0.98 - gap, 0.9, 0.6, 0.95, 0.96, 0.96, 0.98], 1) for gap in (0.05, 0.1, 0.2)}
    table = {name: {seeds: called(*case, seeds, runs) for seeds in (5, 8, 16)} for name, case in cases.items()}
    means = [0.93] * 6 + [0.98]
    table["as good at 0.05"] = {seeds: called(means, 6, seeds, runs, standing="as good") for seeds in (5, 8, 16)}
    print(pd.DataFrame(table).rename_axis("seeds").round(3).to_string())


def agreement(*folders: Path) -> None:
    rankings = [pd.read_parquet(folder / "ranking.parquet").set_index("method") for folder in folders]
    print(pd.concat([each[["mean", "precision", "standing"]] for each in rankings], axis=1).round(3).to_string())
    cells = [pd.read_parquet(folder / "shortcuts.parquet") for folder in folders]
    cells = [each[each.seed.isna() & (each.metric == "precision")] for each in cells]
    cells = [each[each.method.isin(rankings[0].index)].set_index(["method", "shortcut"]).value for each in cells]
    for name, (first, second) in ("methods", [each["mean"] for each in rankings]), ("methods and kinds", cells):
        print(
            f"Over {name}: Spearman {first.corr(second, 'spearman'):.2f}, mean gap {(first - second).abs().mean():.3f}"
        )
    for folder, other in zip(folders, reversed(rankings), strict=True):
        method = json.loads((folder / "verdict.json").read_bytes())[0]["method"]
        print(f"{folder} chooses {method}, which in the other is: {other['standing'].get(method)}")


if __name__ == "__main__":
    agreement(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else sys.exit(__doc__) if sys.argv[1:] else simulate()
