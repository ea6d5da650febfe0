"""Recognising outputs that carry no checksum: an earlier release's, or those copied without their folder's ledger.

Whether such a file was changed cannot be known, so it is set aside and never replaced.
"""

import re
from pathlib import Path

from planted.errors import PlantedError
from planted.store.files import read_record

_PAGE_TITLE = " · planted</title>".encode()
_BESIDE_A_PAGE = ("audit.json", "repair.json", "verdict.json", "findings.json", "manifest.json")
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
    if file.name in _BESIDE_A_PAGE:
        return _is_page(file.with_name("index.html"))
    if file.suffix == ".jsonl":  # an export in an experiment's report
        return any(any(folder.glob(".stamp-*")) for folder in file.parents[1:3])
    return _is_page(file)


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
