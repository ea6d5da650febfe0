"""A run of the workflow that has ended well, as its report folder shows it."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planted.store.files import Record, check_folder, read_record, read_table

if TYPE_CHECKING:
    import pyarrow as pa


class FinishedRun:
    def __init__(self, results: Path, name: str) -> None:
        self._results, self._folder = results, results / "reports" / name

    def table(self, name: str) -> "pa.Table":
        return read_table(self._folder / f"{name}.parquet")

    def text(self, name: str) -> str:
        return (self._folder / name).read_text(encoding="utf-8")

    def artifact(self, key: str) -> Path:
        """Returns a folder that the first run names, once it has been found whole."""
        folder = self._results / self._manifest["runs"][0][key]
        check_folder(folder)
        return folder

    def records(self) -> dict[str, Record]:
        """Returns the record of every artifact behind the report."""
        return {name: read_record(self._results / name) for name in self._manifest["artifacts"]}

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return json.loads(self.text("manifest.json"))
