"""`auto` and `sieve` beside other packages, on the models of a finished battery.

REPORT is a folder in results/reports. With --words, test texts are joined to that length, and the rules are planted and
verified in them anew.
"""

import argparse
import json
import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from rivals import RIVALS

from planted.comparing.battery import Battery
from planted.comparing.truth import verify_battery
from planted.config.battery import BatteryOptions
from planted.config.methods import parse_method
from planted.data.rows import Row, read_rows, rows_in
from planted.methods.passes import Task, lead, masked_passes
from planted.methods.tokens.auto.guides import OutputGuide
from planted.methods.tokens.auto.method import explain_text
from planted.methods.tokens.auto.text import Text
from planted.methods.tokens.sieve import searched
from planted.metrics.ranking import precision_at_k
from planted.models.precision import frozen
from planted.models.subjects.load import load_classifier
from planted.store.files import read_record, read_table

WITHOUT_BUDGET = ("auto", "auto, no gradients", "gradient norm")
SIEVES = ("sieve", "sieve, no gradients")
OURS = (*WITHOUT_BUDGET, *SIEVES)


def lengthened(model, results: Path, run: dict, words: int, trials: int):
    battery, rng = Battery(**read_record(results / run["checkpoint"])["battery"]), random.Random(run["seed"])
    short = battery.base_texts(read_rows(results / run["corpus"] / "test.parquet"))
    drawn = (rng.choices(short, k=words // 5) for _ in range(trials))
    rows = [Row(tuple(map(" ".join, zip(*(row.texts for row in parts), strict=True))), 0) for parts in drawn]
    battery.length, model.encoder.max_length = words, 512
    return verify_battery(
        model, battery, {"train": short, "test": rows}, BatteryOptions(trials=trials), run["seed"], {}
    )


def explained(task: Task, name: str, budget: int) -> Iterator[tuple[np.ndarray, int]]:
    """For each text, its ordinary tokens' scores and the passes that were made."""
    if name in RIVALS:
        for part in task.runs(1):
            [example] = part.examples
            tokens = np.array(task.subject.tokens(example))[~example.special].tolist()
            yield RIVALS[name](partial(game, part), tokens, budget), part.work
        return
    if name == "sieve, no gradients":
        found = searched(task, budget, None)
    elif name == "auto, no gradients":
        texts = [Text(task, index) for index in range(len(task.examples))]
        found = [explain_text(text, OutputGuide(text)) for text in texts]
    else:
        method = parse_method({"gradient norm": "grad-l2-logit", "sieve": f"sieve-{budget}"}.get(name, name))
        found = method.load()(task, [method])[method.name]
    yield from (
        (each.scores[~example.special], each.passes) for each, example in zip(found, task.examples, strict=True)
    )


def game(task: Task, masks: np.ndarray) -> np.ndarray:
    return lead(task, masked_passes(task, [np.atleast_2d(masks).astype(bool)], "erase")[0], 0)


def measured(given: argparse.Namespace) -> Iterator[dict]:
    results, first = given.report.parents[1], given.passes[0]
    entries = [
        (name, budget)
        for name in given.methods
        for budget in given.passes
        if name not in WITHOUT_BUDGET or budget == first
    ]
    entries = [(name, budget) for name, budget in entries if budget <= 100 or name not in (*SIEVES, "shapiq ProxySPEX")]
    entries += [("Captum LIME", budget) for budget in given.lime if "Captum LIME" in given.methods]
    for run in json.loads((given.report / "manifest.json").read_bytes())["runs"][-given.seeds :]:
        model, texts = frozen(load_classifier(results / run["checkpoint"])), read_table(results / run["verification"])
        if given.words:
            texts = lengthened(model, results, run, given.words, max(given.texts // 3, 20))
        if not (texts := texts[: given.texts]):
            continue
        task = Task.of(model, rows_in(texts), run["seed"])
        for name, budget in entries:
            started, found = time.perf_counter(), list(explained(task, name, budget))
            keys = {"method": name, "budget": budget, "seed": run["seed"]}
            keys["seconds"] = (time.perf_counter() - started) / len(texts)
            for example, kind, (scores, passes) in zip(task.examples, texts["kind"].to_pylist(), found, strict=True):
                precision = precision_at_k(np.asarray(scores), example.truth[~example.special])
                yield keys | {"kind": kind, "precision": precision, "passes": passes, "tokens": len(example)}


def plot(table: pd.DataFrame, title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, column in zip(figure.subplots(1, 2, sharey=True), ("mean", "worst"), strict=True):
        for (name, rows), marker in zip(table.groupby("method", sort=False), "osD^v<>PX*", strict=False):
            axes.plot(rows.passes, rows[column], marker=marker, label=name, linewidth=1 + name.startswith("auto"))
        axes.set(xscale="log", xlabel="Passes a text", ylim=(0, 1.03), title=f"Precision, {column} kind, {title}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--words", type=int)
    parser.add_argument("--texts", type=int, default=20, help="for each seed")
    parser.add_argument("--seeds", type=int, default=4, help="the last so many of the report's")
    parser.add_argument("--methods", nargs="+", default=[*OURS, *RIVALS], choices=[*OURS, *RIVALS])
    parser.add_argument("--passes", nargs="+", type=int, default=[30, 100, 300])
    parser.add_argument("--lime", nargs="*", type=int, default=[1000], help="further budgets for Captum's LIME")
    parser.add_argument("--plot", type=Path, help="a PNG file to write")
    given = parser.parse_args()
    rows, keys = pd.DataFrame(measured(given)), ["method", "budget"]
    kinds = rows.groupby([*keys, "kind"], sort=False).precision.mean().unstack(sort=False)
    table = rows.groupby(keys, sort=False).agg(
        passes=("passes", "mean"), most=("passes", "max"), seconds=("seconds", "mean")
    )
    table["seed_sd"] = rows.groupby([*keys, "seed"]).precision.mean().groupby(keys).std()
    table = table.assign(mean=kinds.mean(axis=1), worst=kinds.min(axis=1), on=kinds.idxmin(axis=1))
    print(table.join(kinds).round(3).to_string())
    print(f"{rows.seed.nunique()} seeds, {rows.tokens.mean():.0f} tokens a text. Texts:", end=" ")
    print((rows.kind.value_counts() // len(table)).to_dict())
    if given.plot:
        plot(table.reset_index(), f"{rows.tokens.mean():.0f} tokens", given.plot)


if __name__ == "__main__":
    main()
