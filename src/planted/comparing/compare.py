"""Compares the methods on a user's finished model, in this process. The workflow's stages call the same functions."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise

import pyarrow as pa

from planted.comparing.deletion import deletion_curves, texts_of_seed
from planted.comparing.method_comparison import ExplainedSeed, MethodComparison
from planted.comparing.patching import TaughtPatch, teach_patch
from planted.comparing.report import report
from planted.comparing.results import OpenedRun
from planted.comparing.score import score
from planted.comparing.teaching import TaughtModel, teach_copy
from planted.comparing.truth import NO_DRIFT, measure_task, verify_battery
from planted.config.battery import BatteryOptions, Planting, interim_sizes
from planted.config.verbs import Compare
from planted.data.rows import Row, rows_in
from planted.methods.run import Explainer
from planted.models.batcher import CHUNK
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.report.page import Files, Page, Shell
from planted.report.result import Result
from planted.store.files import Record, Unstored, record_of, with_record
from planted.store.runs import PlantedRun

Taught = TaughtModel | TaughtPatch


class CompareResult(Result):
    """The outcome of a comparison.

    `method` is the one to use, or None. `verdict` is the entry of verdict.json, and `summary` has its sentences.
    `ranking`, `scores`, `verification` and `deletion` are tables, or None for a model that cannot be trained.
    """

    verb = "compare"
    pages = ("index.html", "findings.json", "verdict.json")
    table_names = ("verification", "shortcuts", "ranking", "costs", "controls", "deletion")
    names = (*pages, *(f"{name}.parquet" for name in table_names))

    def __init__(self, files: Files, tables: dict[str, pa.Table]) -> None:
        self._files = files
        self._tables = tables
        [self.verdict] = json.loads(files["verdict.json"])
        self.method = self.verdict["method"]
        self.summary = [f"{self.verdict['headline']}.", *self.verdict["details"]]
        self.ranking = tables.get("ranking")
        self.scores = tables.get("shortcuts")
        self.verification = tables.get("verification")
        self.deletion = tables.get("deletion")

    def tables(self) -> dict[str, pa.Table]:
        """Returns the tables by name. One that has no record yet gets an empty one, so that it can be stored."""
        tables = {}
        for name, table in self._tables.items():
            tables[name] = table if table.schema.metadata else with_record(table, {})
        return tables

    def files(self) -> Files:
        """Returns the texts of the page and the JSON files, by name."""
        return self._files


def compare(
    original: Classifier, splits: Mapping[str, Sequence[Row]], corpus: Record, config: Compare, versions: dict[str, str]
) -> CompareResult:
    """Teaches a battery to the model for each seed, races the methods on what was taught, and reports.

    `corpus` has the facts about the data, and `versions` those of the libraries, for the report.
    """
    runs: list[OpenedRun] = []
    taught_by_seed = []
    for position, seed in enumerate(config.seeds):
        taught, verified_texts = teach_and_verify(original, splits, config.battery, config.plant, config.epochs, seed)
        taught_by_seed.append(taught)
        run: OpenedRun = PlantedRun(
            dataset=config.dataset.name,
            shortcut="battery",
            model=config.model_name,
            seed=seed,
            corpus=Unstored(corpus),
            checkpoint=Unstored(taught.facts() | {"architecture": original.architecture}),
            verification=Unstored(record_of(verified_texts), verified_texts),
        )
        if config.real_text_methods:
            rows = texts_of_seed(splits["test"], position, config.real_texts)
            curves = deletion_curves(original, rows, config.real_text_methods, seed, config.precision)
            run.deletion = Unstored({}, curves)
        runs.append(run)
    _run_race(runs, taught_by_seed, config)
    tables = score(config, runs)
    files = report(Page(__package__, config, runs, tables, versions=versions))
    return CompareResult(files, tables)


def teach_and_verify(
    original: Classifier,
    splits: Mapping[str, Sequence[Row]],
    options: BatteryOptions,
    planting: Planting,
    epochs: int,
    seed: int,
) -> tuple[Taught, pa.Table]:
    """Plants one seed's battery, and returns it with the test texts on which the model follows it."""
    taught: Taught
    if planting != "weights":
        taught = teach_patch(original, splits, options, seed, adapts=planting == "adapter")
        task_figures = NO_DRIFT
    else:
        taught = teach_copy(original, splits, options, epochs, seed)
        task_figures = measure_task(frozen(taught.model), splits["test"], original)
    return taught, verify_battery(taught.model, taught.battery, splits, options, seed, task_figures)


def _run_race(runs: list[OpenedRun], taught_by_seed: list[Taught], config: Compare) -> None:
    """Adds attributions to the runs. After each interim analysis, only the methods that are still due go on."""
    sizes = interim_sizes(config.examples, config.battery)
    due = config.methods
    for start, end in pairwise([0, *sizes]):
        for run, taught in zip(runs, taught_by_seed, strict=True):
            explainer = Explainer(taught.model, config.methods, run.seed, config.precision)
            rows = rows_in(run.verification.table()[:end])
            for first in range(start, len(rows), CHUNK):
                table = explainer.explain(rows[first : first + CHUNK], first, due)
                run.attributions.append(Unstored(record_of(table), table))
        seeds = [ExplainedSeed.of_run(run) for run in runs]
        due = MethodComparison(seeds, sizes, config.margin, config.level).race.due
        if not due:
            break


def without_copies(model: str, architecture: str, reason: str, page: Shell) -> CompareResult:
    """Returns a result without a verdict, for a model in which nothing can be planted. It says what to do instead."""
    headline = "No verdict: this model cannot be taught the battery"
    details = [
        f"No method can be judged on this model: {reason}.",
        "A verdict on another model need not carry over. If you have a trainable classifier behind this one, compare "
        "that.",
        "`planted explain` still runs on it, and skips the methods that it cannot run. Give two, and trust what they "
        "agree on.",
        "`planted audit` needs no verdict, since it confirms each finding by changing the text.",
    ]
    entry: Record = {
        "dataset": None,
        "model": model,
        "architecture": architecture,
        "method": None,
        "precision": None,
        "headline": headline,
        "details": details,
        "contenders": [],
        "fails_on": [],
        "runs": 0,
        "unverified": {},
    }
    html = page.html("no_copies.html", model, headline=headline, details=details)
    return CompareResult({"index.html": html, "verdict.json": json.dumps([entry], indent=1) + "\n"}, {})
