"""The short table that ends a run."""

import json
import re
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from planted.config.schema import Config, Run
from planted.config.verbs import Audit, Compare, Repair


def plain_console() -> Console:
    """Prints users' text as it is, never as rich's markup."""
    return Console(markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Control characters would drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def _table(*names: str) -> Table:
    return Table(*(Column(name, overflow="fold") for name in names), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def print_outcome(config: Run, report: Path, times: str) -> None:
    if isinstance(config, Audit | Repair):
        _print_summary(json.loads((report / f"{config.study}.json").read_bytes()))
    elif isinstance(config, Compare) or (isinstance(config, Config) and config.study == "shortcuts"):
        _print_verdicts(report)
    else:
        for finding in json.loads((report / "findings.json").read_bytes()):
            plain_console().print(f"- {finding}", soft_wrap=True)
    plain_console().print(f"{times}\nReport: {report / 'index.html'}", soft_wrap=True)


def _print_verdicts(report: Path) -> None:
    cells = json.loads((report / "verdict.json").read_bytes())
    table = _table("Data set", "Model", "Verdict", "Worst precision", "Verified")
    for cell in cells:
        precision = "" if cell["precision"] is None else f"{cell['precision']:.2f}"
        verified = f"{cell['runs'] - len(cell['unverified'])} of {cell['runs']}"
        table.add_row(cell["dataset"], cell["model"], cell["headline"], precision, verified)
    console = plain_console()
    console.print(table)
    for cell in cells:
        for line in cell["details"] if len(cells) == 1 else ():
            console.print(printable(line), soft_wrap=True)
        for run, advice in cell["unverified"].items():
            console.print(f"Unverified: {cell['model']} on {cell['dataset']}, {run}. {advice}", soft_wrap=True)


def _print_summary(found: dict[str, Any]) -> None:
    """Of an audit or a repair."""
    console, table = plain_console(), _table("Family", "Cue", "Text", "Towards", "Effect", "Rows")
    relied = [row for row in found.get("findings", ()) if row["status"] == "relies"]
    for _, rows in groupby(relied, key=lambda row: row["family"]):
        for row in islice(rows, 5):
            effect, side = f"{row['effect']:.0%} ({row['low']:.0%} to {row['high']:.0%})", row["segment"]
            cells = row["family"], row["cue"], "" if side is None else ("first", "second")[side], row["label"], effect
            table.add_row(*map(printable, cells), f"{row['rows']:,}")
    if relied:
        console.print(table)
    for line in [*found["summary"], *found["notes"]]:
        console.print(printable(line), soft_wrap=True)
