"""What the terminal shows: errors, and the short table that ends a run."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from planted.errors import PlantedError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the program with the message alone, where there would be a traceback."""
    try:
        yield
    except PlantedError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None


def plain_console() -> Console:
    """Prints users' text as it is, never as rich's markup."""
    return Console(markup=False, highlight=False, emoji=False)


def print_summary(report: Path) -> None:
    cells = json.loads((report / "verdict.json").read_bytes())
    names = ("Data set", "Model", "Verdict", "Worst precision", "Verified")
    table = Table(*(Column(name, overflow="fold") for name in names), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for cell in cells:
        precision = "" if cell["precision"] is None else f"{cell['precision']:.2f}"
        verified = f"{cell['runs'] - len(cell['unverified'])} of {cell['runs']}"
        table.add_row(cell["dataset"], cell["model"], cell["headline"], precision, verified)
    console = plain_console()
    console.print(table)
    for cell in cells:
        for run, advice in cell["unverified"].items():
            console.print(f"Unverified: {cell['model']} on {cell['dataset']}, {run}. {advice}", soft_wrap=True)
    console.print(f"Report: {report / 'index.html'}", soft_wrap=True)
