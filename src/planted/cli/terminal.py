"""The short table that ends a run."""

import json
import re
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from planted.config.schema import Audit, Config, Run
from planted.store.files import read_table


def plain_console() -> Console:
    """Prints users' text as it is, never as rich's markup."""
    return Console(markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Control characters would drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def _table(*names: str) -> Table:
    return Table(*(Column(name, overflow="fold") for name in names), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def print_outcome(config: Run, report: Path, times: str) -> None:
    if isinstance(config, Audit):
        _print_cues(report)
    elif isinstance(config, Config) and config.study == "shortcuts":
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
        for run, advice in cell["unverified"].items():
            console.print(f"Unverified: {cell['model']} on {cell['dataset']}, {run}. {advice}", soft_wrap=True)


def _print_cues(out: Path) -> None:
    found = [row for row in read_table(out / "audit.parquet").to_pylist() if row["score"] > 0]
    table = _table("Rank", "Cue", "Class", "Support", "Removed (control)", "Inserted (control)")
    for row in found[:10]:
        rates = [
            f"{row[f'{test}_flip']:.0%} ({row[f'{test}_control']:.0%})" if row[f"{test}_n"] else "no texts"
            for test in ("removal", "insertion")
        ]
        table.add_row(str(row["rank"]), " + ".join(row["words"]), row["label"], str(row["support"]), *rates)
    console = plain_console()
    console.print(table if found else "No cue was confirmed.")
    if found:
        console.print("These shares of predictions flip. A strong cue may be legitimate: that is yours to judge.")
