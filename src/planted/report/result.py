"""The base class of what `compare`, `audit`, `repair` and `diff` return."""

import html
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from planted.errors import PlantedError
from planted.escaping import printable
from planted.report.page import Files
from planted.store.outputs import OutputFolder


class Result(ABC):
    """A verb's result. It prints as its summary, shows its page in a notebook, and can be saved to a folder."""

    verb: ClassVar[str]
    names: ClassVar[tuple[str, ...]]  # all that the verb may write into its folder
    summary: list[str]
    inputs: Sequence[Path] = ()  # the files and folders that the work read

    @abstractmethod
    def tables(self) -> dict[str, pa.Table]:
        """Returns the tables to save as Parquet files, under their names without the extension."""

    @abstractmethod
    def files(self) -> Files:
        """Returns the text files to save, under their names. One of them is index.html."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the files that the verb's command writes to its --out.

        Args:
            folder: Where to write. Nothing in it is replaced but that verb's own, unchanged files.
        """
        output = OutputFolder(Path(folder), self.verb, self.inputs)
        try:
            output.prepare(self.names)
            self._write(output)
        except OSError as error:
            raise PlantedError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from error

    def _write(self, folder: OutputFolder) -> None:
        """Writes the tables and text files, and removes those of an earlier result that this one lacks."""
        tables = {f"{name}.parquet": table for name, table in self.tables().items()}
        files = self.files()
        for name, table in tables.items():
            folder.write_table(name, table)
        for name, text in files.items():
            folder.write_text(name, text)
        kept = {*tables, *files, *self._written_apart()}
        for name in set(self.names) - kept:
            folder.remove(name)

    def _written_apart(self) -> list[str]:
        """Names what a subclass writes by itself."""
        return []

    def _repr_html_(self) -> str:
        """Returns the report's page in a sandboxed frame, for a notebook."""
        page = html.escape(self.files()["index.html"])
        return f'<iframe sandbox="allow-downloads" style="width:100%;height:45em;border:0" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return printable("\n".join(self.summary))
