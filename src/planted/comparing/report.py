"""Writes the report of a comparison: its page and its verdict.json."""

import json
from dataclasses import asdict
from typing import Any

from planted.comparing.controls import CONTROLS
from planted.comparing.examples import MAX_PAGE_SCORES, browser_examples
from planted.comparing.kinds import KINDS
from planted.comparing.model_report import ModelReport
from planted.comparing.results import ModelResults, OpenedRun
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.metrics.verification import Verification
from planted.report import charts
from planted.report.page import Files, Page
from planted.store.runs import group_by


def report(page: Page[Config, OpenedRun] | Page[Compare, OpenedRun]) -> Files:
    """Returns the texts of index.html, findings.json and verdict.json, made from the scored tables and the runs."""
    tables = {name: page.table(name) for name in page.tables}
    models = []
    for (dataset, name), runs in group_by(page.runs, lambda run: (run.dataset, run.model)).items():
        models.append(ModelReport(ModelResults.from_tables(dataset, name, tables), runs, page.config))

    scored = [model for model in models if model.has_scores]
    page.latex([model.tables["precision"] for model in scored], "precision.tex")
    for model in scored:
        page.downloads |= model.figures()

    files = page.files(
        "shortcuts.html",
        [f"{model.title}: {model.verdict.headline}." for model in models],
        models=models,
        verifications=[Verification.from_row(row) for row in tables["verification"]],
        corpora={run.dataset: run.corpus.record for run in page.runs},
        browser=_browser_data(scored, page.config.level),
        shade=charts.shade,
        kinds=KINDS,
        control_descriptions=CONTROLS,
    )
    verdicts = [model.verdict_entry() for model in models]
    return files | {"verdict.json": json.dumps(verdicts, indent=1) + "\n"}


def _browser_data(models: list[ModelReport], level: str) -> list[dict[str, Any]]:
    """Returns what the page's example browser shows: for each model and shortcut, the first verified run's examples."""
    count = sum(len(model.first_verified_runs()) for model in models)
    entries = []
    for model in models:
        for shortcut, run in model.first_verified_runs().items():
            examples = browser_examples(run, shortcut, level, max_scores=MAX_PAGE_SCORES // count)
            if not examples:
                continue
            entry = {
                "model": model.title,
                "shortcut": shortcut,
                "methods": [method for method in model.methods if method in examples[0].methods],
                "examples": [asdict(example) for example in examples],
            }
            entries.append(entry)
    return entries
