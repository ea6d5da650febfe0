"""The short table that ends a run."""

import json
from collections.abc import Iterable
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from planted.config.schema import Config, WorkflowConfig
from planted.escaping import printable


def plain_console() -> Console:
    """Prints users' text as it is, never as rich's markup."""
    return Console(markup=False, highlight=False, emoji=False)


def _table(*names: str) -> Table:
    return Table(*(Column(name, overflow="fold") for name in names), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        plain_console().print(printable(line), soft_wrap=True)


def print_outcome(config: WorkflowConfig, report: Path, times: str) -> None:
    """Ends a run of the workflow. A verb's command prints its result itself."""
    if not isinstance(config, Config):
        print_lines([times])
        return
    if config.study == "shortcuts":
        print_verdicts(json.loads((report / "verdict.json").read_bytes()))
    else:
        print_lines(f"- {finding}" for finding in json.loads((report / "findings.json").read_bytes()))
    print_lines([times, f"Report: {report / 'index.html'}"])


def print_verdicts(cells: list[dict[str, Any]]) -> None:
    """Prints the entries of a verdict.json."""
    table = _table("Data set", "Model", "Verdict", "Worst precision", "Verified")
    for cell in cells:
        precision = "" if cell["precision"] is None else f"{cell['precision']:.2f}"
        verified = f"{cell['runs'] - len(cell['unverified'])} of {cell['runs']}"
        table.add_row(*map(printable, [cell["dataset"], cell["model"], cell["headline"], precision, verified]))
    plain_console().print(table)
    if len(cells) == 1:
        print_lines(cells[0]["details"])
    for cell in cells:
        for run, advice in cell["unverified"].items():
            print_lines([f"Unverified: {cell['model']} on {cell['dataset']}, {run}. {advice}"])


def print_audit(findings: list[dict[str, Any]]) -> None:
    """Prints the first few cues of each family that the model relies on."""
    table = _table("Family", "Cue", "Text", "Towards", "Effect", "Rows")
    relied = [row for row in findings if row["status"] == "relies"]
    for _, rows in groupby(relied, key=lambda row: row["family"]):
        for row in islice(rows, 5):
            effect = f"{row['effect']:.0%} ({row['low']:.0%} to {row['high']:.0%})"
            side = "" if row["segment"] is None else ("first", "second")[row["segment"]]
            cells = [row["family"], row["cue"], side, row["label"], effect, f"{row['rows']:,}"]
            table.add_row(*map(printable, cells))
    if relied:
        plain_console().print(table)
