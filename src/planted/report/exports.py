"""Tables as CSV and LaTeX, in which text stays text."""

import csv
import io
from collections.abc import Sequence
from typing import Any

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"λ": r"$\lambda$", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\\": r"\textbackslash{}", "|": r"\textbar{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}"}
)


def to_csv(columns: Sequence[str], rows: Sequence[dict[str, Any]]) -> str:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    writer = csv.writer(output)
    for cells in [columns, *([row[column] for column in columns] for row in rows)]:
        writer.writerow("'" + cell if _is_formula(cell) else cell for cell in cells)
    return output.getvalue()


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def to_latex(tables: Sequence[tuple[str, Sequence[Sequence[str]]]]) -> str:
    """A whole document, from (caption, rows) pairs whose first row is the header. It needs no package."""
    lines = [r"\documentclass{article}", r"\begin{document}"]
    for caption, (header, *rows) in tables:
        head, *body = (" & ".join(cell.translate(_LATEX) for cell in cells) + r" \\" for cells in [header, *rows])
        lines += [r"\begin{table}[ht]", r"\centering\footnotesize", rf"\caption{{{caption.translate(_LATEX)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}", r"\hline", head, r"\hline", *body, r"\hline"]
        lines += [r"\end{tabular}", r"\end{table}", r"\clearpage"]
    return "\n".join([*lines, *([] if tables else ["No results."]), r"\end{document}", ""])
