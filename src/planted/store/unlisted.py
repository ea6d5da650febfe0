"""Recognising outputs that carry no checksum: an earlier release's, or those copied without their folder's ledger.

Whether such a file was changed cannot be known, so it is set aside and never replaced.
"""

import json
import re
from pathlib import Path

from planted.errors import PlantedError
from planted.store.files import read_record

_PAGE_TITLE = " · planted</title>".encode()
_IN_A_REPORT = ("audit.json", "repair.json", "verdict.json", "findings.json", "manifest.json")
_EXPORT_DEPTH = 5  # the most folders between a report and one of its exports
_REPAIR_MARK = ".repaired"
_REPAIRED_FILE = re.compile(
    r"\.repaired|\.snakemake_timestamp|(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model.*\.safetensors.*"
)


def looks_like_ours(file: Path) -> bool:
    """Says whether a file bears the signs of one of planted's outputs."""
    if (file.parent / _REPAIR_MARK).exists():
        return bool(_REPAIRED_FILE.fullmatch(file.name))
    if file.suffix == ".parquet":
        return _has_record(file)
    if file.name in _IN_A_REPORT:
        return _is_page(file.with_name("index.html")) or _has_manifest(file.parent)
    if file.suffix == ".jsonl":  # an export, in a subfolder of an experiment's report
        return any(_has_manifest(folder) for folder in file.parents[1:_EXPORT_DEPTH])
    return _is_page(file)


def _has_manifest(folder: Path) -> bool:
    """Says whether the folder holds the manifest that an experiment's scoring writes."""
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(manifest, dict) and {"format", "artifacts", "config", "runs"} <= manifest.keys()


def _is_page(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return _PAGE_TITLE in content.read(2000)


def _has_record(file: Path) -> bool:
    try:
        read_record(file)
    except PlantedError:
        return False
    return True
