"""Real passages, among which a fact is planted."""

from pathlib import Path

from planted.data.files import read_file
from planted.data.sources import about


def read_passages(path: Path, column: str) -> list[str]:
    with about(str(path)):
        sheet = read_file(path, {column})
        return list(dict.fromkeys(str(cell) for cell in sheet[sheet.find(column)] if cell))
