"""fastText's lines, which have their labels beside the text."""

import csv
import re
from collections.abc import Iterable

from planted.data.sheet import Sheet

_LABEL = re.compile(r"\s*__label__([^\s,]+)")
_QUOTED = '"__label__'
_COMMENT = "__comment__"


def is_fasttext(start: str) -> bool:
    """Says whether a file's first line starts or ends with a label."""
    return bool(_LABEL.match(start.removeprefix('"')) or re.match(r"[^\n\t]*[^\s,;|] __label__\S+\s*?\n", start))


def read_fasttext(file: Iterable[str]) -> Sheet:
    """doccano writes these lines as a CSV file of one column, so with quotes, and puts comments after the text."""
    lines = list(file)
    if any(line.startswith(_QUOTED) for line in lines):
        lines = [",".join(cells) for cells in csv.reader(lines)]
    texts, labels = [], []
    for line in filter(str.strip, lines):
        line = line.partition(_COMMENT)[0]
        labels.append(list(dict.fromkeys(_LABEL.findall(line))))
        texts.append(re.sub(r"^, ?", "", _LABEL.sub("", line).strip()))  # fastText's own scripts put a comma there
    return Sheet.of(["text", "label"], [texts, labels], of_records=True)
