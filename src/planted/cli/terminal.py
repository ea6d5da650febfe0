"""Prints the short tables and lines that end a command."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from planted.config.schema import Config, WorkflowConfig
from planted.escaping import printable

_MOST_UNVERIFIED = 6  # lines for one model


def plain_console() -> Console:
    """Returns a console that prints users' text as it is, and never reads it as rich's markup."""
    return Console(markup=False, highlight=False, emoji=False)


def _empty_table(*headings: str) -> Table:
    """Returns a table with these columns, which wrap long cells and never cut them."""
    columns = [Column(heading, overflow="fold") for heading in headings]
    return Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def print_lines(lines: Iterable[str]) -> None:
    """Prints each line, with control characters made harmless."""
    for line in lines:
        plain_console().print(printable(line), soft_wrap=True)


def print_outcome(config: WorkflowConfig, report: Path, times: str) -> None:
    """Prints an experiment's verdicts or findings, then the line `times`, and the path of its report.

    After an audit, comparison or repair it prints only `times`, since those commands print their results themselves.
    """
    if not isinstance(config, Config):
        print_lines([times])
        return
    if config.study == "shortcuts":
        verdicts = json.loads((report / "verdict.json").read_bytes())
        print_verdicts(verdicts)
    else:
        findings = json.loads((report / "findings.json").read_bytes())
        print_lines(f"- {finding}" for finding in findings)
    print_lines([times, f"Report: {report / 'index.html'}"])


def print_verdicts(verdicts: list[dict[str, Any]]) -> None:
    """Prints the entries of a verdict.json as a table, followed by advice for each run that was not verified."""
    table = _empty_table("Data set", "Model", "Verdict", "Worst precision", "Verified")
    for verdict in verdicts:
        precision = "" if verdict["precision"] is None else f"{verdict['precision']:.2f}"
        runs = verdict["runs"]
        verified = runs - len(verdict["unverified"])
        cells = [verdict["dataset"], verdict["model"], verdict["headline"], precision, f"{verified} of {runs}"]
        table.add_row(*map(printable, cells))
    plain_console().print(table)
    if len(verdicts) == 1:
        print_lines(verdicts[0]["details"])
    for verdict in verdicts:
        if verdict["method"] is None or len(verdicts) > 1:  # else the details have named them
            _print_unverified(verdict)
    if len(verdicts) == 1 and verdicts[0].get("usage"):
        print_lines([f"In Python: {verdicts[0]['usage']}"])


def _print_unverified(verdict: dict[str, Any]) -> None:
    """Prints the advice for a verdict's first few runs that were not verified."""
    for run, advice in list(verdict["unverified"].items())[:_MOST_UNVERIFIED]:
        print_lines([f"Unverified: {verdict['model']} on {verdict['dataset']}, {run}. {advice}"])
    if len(verdict["unverified"]) > _MOST_UNVERIFIED:
        print_lines([f"The report has {len(verdict['unverified']) - _MOST_UNVERIFIED} more."])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a table of users' text, unless it has no rows."""
    table = _empty_table(*headings)
    for cells in rows:
        table.add_row(*map(printable, cells))
    if table.row_count:
        plain_console().print(table)
