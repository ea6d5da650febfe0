"""Writes tables as CSV and LaTeX, escaped so that a user's text is never run as a formula or a command."""

import csv
import io
from collections.abc import Sequence
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX_ESCAPES = str.maketrans(
    {
        "&": r"\&",
        "%": r"\%",
        "$": r"\$",
        "#": r"\#",
        "_": r"\_",
        "{": r"\{",
        "}": r"\}",
        "λ": r"$\lambda$",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\n": " ",
        "\\": r"\textbackslash{}",
        "|": r"\textbar{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)


def to_csv(columns: Sequence[str], rows: Sequence[dict[str, Any]]) -> str:
    """Returns these columns of the rows as CSV text, with a header."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(_escape_formula(column) for column in columns)
    for row in rows:
        writer.writerow(_escape_formula(row[column]) for column in columns)
    return output.getvalue()


def _escape_formula(cell: Any) -> Any:
    """Puts an apostrophe before a text that a spreadsheet would run as a formula. Other cells are left as they are."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell


def to_latex(tables: Sequence[tuple[str, Sequence[Sequence[str]]]]) -> str:
    """Returns a whole LaTeX document, which needs no package, from (caption, rows) pairs with the header row first."""
    lines = [r"\documentclass{article}", r"\begin{document}"]
    for caption, rows in tables:
        lines += _latex_table(caption, rows)
    if not tables:
        lines.append("No results.")
    lines.append(r"\end{document}")
    return "\n".join(lines) + "\n"


def _latex_table(caption: str, rows: Sequence[Sequence[str]]) -> list[str]:
    """Returns the lines of a LaTeX table on a page of its own. The first row is the header."""
    header, *body = rows
    alignment = "l" + "c" * (len(header) - 1)
    return [
        r"\begin{table}[ht]",
        r"\centering\footnotesize",
        r"\caption{" + caption.translate(_LATEX_ESCAPES) + "}",
        r"\begin{tabular}{" + alignment + "}",
        r"\hline",
        _latex_row(header),
        r"\hline",
        *map(_latex_row, body),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
        r"\clearpage",
    ]


def _latex_row(cells: Sequence[str]) -> str:
    """Returns one line of a LaTeX table, with its cells escaped."""
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"
