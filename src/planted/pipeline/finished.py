"""Reading the results of a workflow run that has ended well."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planted.store.files import Record, check_folder, read_record, read_table

if TYPE_CHECKING:
    import pyarrow as pa


class FinishedRun:
    """The report folder of the experiment `name`, and the artifacts that its manifest lists."""

    def __init__(self, results: Path, name: str) -> None:
        self._results = results
        self._folder = results / "reports" / name

    def table(self, name: str) -> "pa.Table":
        """Reads one of the report's tables. `name` has no suffix."""
        return read_table(self._folder / f"{name}.parquet")

    def text(self, name: str) -> str:
        """Reads one of the report's text files."""
        return (self._folder / name).read_text(encoding="utf-8")

    def artifact(self, key: str) -> Path:
        """Returns the folder that the manifest's first run names under `key`, after checking it for damage."""
        first_run = self._manifest["runs"][0]
        folder = self._results / first_run[key]
        check_folder(folder)
        return folder

    def records(self) -> dict[str, Record]:
        """Returns the record of every artifact behind the report."""
        return {name: read_record(self._results / name) for name in self._manifest["artifacts"]}

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return json.loads(self.text("manifest.json"))
