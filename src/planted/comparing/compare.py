"""A comparison of methods on a user's finished model, in this process. The workflow calls the same functions."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise

import pyarrow as pa

from planted.comparing.battery import Battery
from planted.comparing.method_comparison import Field
from planted.comparing.report import report
from planted.comparing.score import score
from planted.comparing.teaching import taught_copy
from planted.comparing.truth import verify_battery
from planted.config.battery import interim_sizes
from planted.config.verbs import Compare
from planted.data.rows import Row, rows_in
from planted.methods.run import Explainer
from planted.metrics.grouping import Rows
from planted.models.batcher import CHUNK
from planted.models.precision import frozen
from planted.models.subjects.classifier import Classifier
from planted.report.page import Files, Page, Shell
from planted.report.result import Result
from planted.store.files import Record, Unstored, record_of, with_record


class CompareResult(Result):
    """`method` is the one to use, or None. `verdict` is the entry of verdict.json, and the rest are tables."""

    verb = "compare"
    pages = ("index.html", "findings.json", "verdict.json")
    table_names = ("verification", "shortcuts", "ranking", "costs", "controls")
    names = (*pages, *(f"{name}.parquet" for name in table_names))

    def __init__(self, files: Files, tables: dict[str, pa.Table]) -> None:
        self._files, self._tables = files, tables
        [self.verdict] = json.loads(files["verdict.json"])
        self.method, self.summary = self.verdict["method"], [f"{self.verdict['headline']}.", *self.verdict["details"]]
        self.ranking, self.scores, self.verification = map(tables.get, ("ranking", "shortcuts", "verification"))

    def tables(self) -> dict[str, pa.Table]:
        return {
            name: table if table.schema.metadata else with_record(table, {}) for name, table in self._tables.items()
        }

    def files(self) -> Files:
        return self._files


def compare(
    original: Classifier, splits: Mapping[str, Sequence[Row]], corpus: Record, config: Compare, versions: dict[str, str]
) -> CompareResult:
    runs: Rows = []
    explainers = []
    for seed in config.seeds:
        copy, facts = taught_copy(original, splits, config.battery, config.epochs, seed)
        explainers.append(Explainer(copy, config.methods, seed, config.precision))
        texts = verify_battery(frozen(copy), Battery(**facts["battery"]), splits, config.battery, seed, original)
        run: Record = {"dataset": config.dataset.name, "shortcut": "battery", "model": config.model_name, "seed": seed}
        run |= {"corpus": Unstored(corpus), "checkpoint": Unstored(facts | {"architecture": copy.architecture})}
        runs.append(run | {"verification": Unstored(record_of(texts), texts), "attributions": []})
    sizes, due = interim_sizes(config.examples, config.battery), config.methods
    for start, end in pairwise([0, *sizes]):
        for run, explainer in zip(runs, explainers, strict=True):
            rows = rows_in(run["verification"].table()[:end])
            for first in range(start, len(rows) if due else 0, CHUNK):
                table = explainer.explain(rows[first : first + CHUNK], first, due)
                run["attributions"].append(Unstored(record_of(table), table))
        due = Field(runs, sizes, config.margin, config.level).race.due
    tables = score(config, runs)
    return CompareResult(report(Page(__package__, config, runs, tables, versions=versions)), tables)


def without_copies(model: str, architecture: str, reason: str, page: Shell) -> CompareResult:
    """What can be said of a model in which nothing can be planted."""
    details = [
        f"No method can be judged on this model: {reason}.",
        "A verdict on another model need not carry over. If you have a trainable classifier behind this one, compare "
        "that.",
        "`planted explain` still runs on it, and skips the methods that it cannot run. Give two, and trust what they "
        "agree on.",
        "`planted audit` needs no verdict, since it confirms each finding by changing the text.",
    ]
    headline = "No verdict: this model cannot be taught the battery"
    entry: Record = {"dataset": None, "model": model, "architecture": architecture, "method": None, "precision": None}
    entry |= {"headline": headline, "details": details, "contenders": [], "fails_on": [], "runs": 0, "unverified": {}}
    html = page.html("no_copies.html", model, headline=headline, details=details)
    return CompareResult({"index.html": html, "verdict.json": json.dumps([entry], indent=1) + "\n"}, {})
