"""The results reference must name every file and column that a run writes."""

import re

import pyarrow.parquet as pq
from experiments import ROOT

_WORDS = set(
    re.findall(r"[\w.]+", " ".join(re.findall(r"`[^`]+`", (ROOT / "docs" / "reference" / "results.md").read_text())))
)


def undocumented(results):
    names = {folder.name for folder in results.iterdir()}
    for file in results.glob("[!.]*/**/*"):
        kind = file.relative_to(results).parts[0]
        if kind in ("downloads", "logs") or file.is_dir() or file.name.startswith("."):
            continue
        if file.suffix == ".parquet":
            names |= {column.path.split(".list")[0].split(".")[0] for column in pq.read_metadata(file).schema}
        if kind in ("reports", "corpora", "splits", "checkpoints") and not re.search(r"-\d+\.|jsonl$", file.name):
            names.add(re.sub(r"^\w+(?=\.rationales)", "", file.name))
    return names - _WORDS


def example(file):
    """The code that the guide to writing methods gives for this file."""
    return re.search(
        rf"```python\n(# {file}\n.*?)```", (ROOT / "docs/guides/write-a-method.md").read_text(), re.DOTALL
    )[1]
