"""Real passages, among which a fact is planted."""

from pathlib import Path

from planted.data.files import read_file
from planted.data.grids import Reading
from planted.errors import about


def read_passages(path: Path, column: str) -> list[str]:
    with about(str(path)):
        sheet = read_file(path, Reading({column}))
        return list(dict.fromkeys(str(cell) for cell in sheet[sheet.find(column)] if cell))
