"""What the results of the Python verbs share."""

import html
import os
from abc import ABC, abstractmethod
from pathlib import Path

import pyarrow as pa

from planted.errors import PlantedError
from planted.report.page import Files
from planted.store.files import record_of, write_table, write_text


class Result(ABC):
    summary: list[str]

    @abstractmethod
    def tables(self) -> dict[str, pa.Table]: ...

    @abstractmethod
    def files(self) -> Files: ...

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes what the command writes to its --out."""
        try:
            self._save(Path(folder).expanduser())
        except OSError as error:
            raise PlantedError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from error

    def _save(self, folder: Path) -> None:
        for name, table in self.tables().items():
            write_table(folder / f"{name}.parquet", table, record_of(table))
        for name, text in self.files().items():
            write_text(folder / name, text)

    def _repr_html_(self) -> str:
        page = html.escape(self.files()["index.html"])
        return f'<iframe sandbox="allow-downloads" style="width:100%;height:45em;border:0" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return "\n".join(self.summary)
