"""The results reference must name every file and column that a run writes."""

import re

import pyarrow.parquet as pq
from experiments import ROOT

_REFERENCE = (ROOT / "docs" / "reference" / "results.md").read_text()
_CODE_SPANS = re.findall(r"`[^`]+`", _REFERENCE)
_DOCUMENTED = set(re.findall(r"[\w.]+", " ".join(_CODE_SPANS)))


def undocumented(results):
    """Returns the folders, files and columns under `results` that the reference does not name."""
    names = {folder.name for folder in results.iterdir()}
    for file in results.glob("[!.]*/**/*"):
        kind = file.relative_to(results).parts[0]
        if kind in ("downloads", "logs") or file.is_dir() or file.name.startswith("."):
            continue
        if file.suffix == ".parquet":
            names |= {column.path.split(".list")[0].split(".")[0] for column in pq.read_metadata(file).schema}
        if kind in ("reports", "corpora", "splits", "checkpoints") and not re.search(r"-\d+\.|jsonl$", file.name):
            names.add(re.sub(r"^\w+(?=\.rationales)", "", file.name))
    return names - _DOCUMENTED


def example(file):
    """Returns the code that the guide to writing methods gives for this file."""
    return re.search(
        rf"```python\n(# {file}\n.*?)```", (ROOT / "docs/guides/write-a-method.md").read_text(), re.DOTALL
    )[1]
