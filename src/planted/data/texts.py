"""Cleaning texts, and telling which are the same. A column's plain ASCII cells never become Python's strings here."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import regex

from planted.data.labels import is_empty
from planted.data.limits import MAX_CHARACTERS, is_too_long, too_long
from planted.data.rows import Texts
from planted.data.sheet import cells_of
from planted.errors import PlantedError

VISIBLE = regex.compile(r"[^\p{C}\p{Z}\p{M}\ufffd]")  # a visible character. Tokenizers drop the others.
_NOT_PLAIN = "[^ -~]"


def clean_text(cell: Any, number: int) -> str:
    """Returns a cell as a stripped string in Unicode's NFC form, with plain line ends and spaces.

    An empty cell gives "". `number` is the row's, for the message if the cell cannot be a text.
    """
    if is_empty(cell):
        return ""
    if isinstance(cell, list | dict):
        raise PlantedError(f"the text of row {number} is a {type(cell).__name__}. Join it into one string.")
    try:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        text.encode()  # fails on a lone surrogate
    except UnicodeError as error:
        raise PlantedError(f"the text of row {number} holds a broken character. Mend it.") from error
    if len(text) > MAX_CHARACTERS:
        raise too_long(f"the text of row {number}", len(text))
    return _tidied(text)


def clean_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Returns each cell's `clean_text`. One that is too long becomes null, and one with nothing to see is empty."""
    if column.type not in (pa.string(), pa.large_string()):
        cells = enumerate(cells_of(column), start=1)
        texts = [None if is_too_long(cell) else clean_text(cell, number) for number, cell in cells]
        column = pa.chunked_array([pa.array(texts, pa.large_string())])
    elif column.null_count:
        column = column.fill_null("")
    fits = pc.less_equal(pc.utf8_length(column), MAX_CHARACTERS)
    if not pc.all(fits).as_py():
        column = pc.if_else(fits, column, None)
    return _changed_where(column, f"{_NOT_PLAIN}|^ | $", lambda text: _tidied(text) if VISIBLE.search(text) else "")


def loose_key(texts: Texts) -> tuple[str, ...]:
    """Returns what is the same for texts that differ only in case or spacing, or in how their words are cut."""
    return tuple(_normalised(text).replace(" ", "") for text in texts)


def column_keys(columns: Sequence[pa.ChunkedArray], exact: bool) -> pa.ChunkedArray:
    """Returns a string for each row of clean texts. Unless `exact`, it ignores their case and runs of spaces."""
    if not exact:
        columns = [pc.ascii_lower(_changed_where(column, f"{_NOT_PLAIN}|  ", _normalised)) for column in columns]
    if len(columns) == 1:
        return columns[0].cast(pa.large_string())
    wide_columns = [column.cast(pa.large_string()) for column in columns]
    return pc.binary_join_element_wise(*wide_columns, pa.scalar("\0", pa.large_string()))


def _tidied(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\0", "")
    return unicodedata.normalize("NFC", text).strip()


def _normalised(text: str) -> str:
    """Returns the text in Unicode's NFKC form, case-folded, and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _changed_where(column: pa.ChunkedArray, pattern: str, change: Callable[[str], str]) -> pa.ChunkedArray:
    """Applies `change` to the cells in which the pattern occurs. It must leave all others as they are, but for case."""
    chunks = []
    for chunk in column.chunks:
        matches = pc.match_substring_regex(chunk, pattern).fill_null(False)
        before = chunk.filter(matches).to_pylist()
        after = list(map(change, before))
        chunks.append(chunk if after == before else pc.replace_with_mask(chunk, matches, pa.array(after, chunk.type)))
    return pa.chunked_array(chunks, column.type)
