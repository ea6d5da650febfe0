"""`planted inspect` and `planted init`."""

import json
from pathlib import Path
from typing import Any

from planted.config.parts import Dataset
from planted.config.section import as_name
from planted.data.corpus import read_corpus
from planted.data.split import complete_splits
from planted.errors import PlantedError
from planted.escaping import printable
from planted.pipeline.bundled import WORKFLOW
from planted.store.files import write_text

_KINDS = {"classes": "", "multi_label": " (several for each text)", "regression": " (a number to predict)"}


def describe(summary: dict[str, Any]) -> str:
    text = summary["text"]
    lines = [
        f"Rows:        {summary['rows']:,}",
        f"Text:        {text if isinstance(text, str) else ' and '.join(text)}",
        f"Label:       {summary['label'] or 'no column found; name one with --label'}{_KINDS[summary['problem']]}",
        *(f"             {name}: {count:,}" for name, count in summary["labels"].items()),
        f"Left out:    {', '.join(f'{count:,} ({reason})' for reason, count in summary['dropped'].items()) or 'none'}",
        *[f"Encoding:    {summary['encoding']}"] * bool(summary["encoding"]),
        f"Fingerprint: {summary['fingerprint']}",
        *(f"Note:        {note}" for note in summary["notes"]),
        *(f"Warning:     {warning}" for warning in summary["warnings"]),
    ]
    if rare := [
        repr(name) for name, count in summary["labels"].items() if count < 3 and summary["problem"] == "classes"
    ]:
        lines.append(f"Warning:     too few rows to split have the label {', '.join(rare[:10])}. Is it misspelt?")
    return printable("\n".join(lines))


def write_config(out: Path, dataset: Dataset | None) -> None:
    """The default config, with the user's data in place of the default's once it is known to be usable."""
    if out.exists():
        raise PlantedError(f"{out} exists already. Move it away, or name another file with --out.")
    lines = (WORKFLOW / "config.yaml").read_text(encoding="utf-8").splitlines()
    body = "\n".join(line for line in lines if not line.startswith("#"))
    if dataset:
        corpus = read_corpus(dataset)
        if corpus.split_column and len(corpus.splits) == 1:
            corpus = read_corpus(dataset := dataset.model_copy(update={"split": corpus.split_column}))
        print(describe(corpus.summary()))
        complete_splits(corpus, dataset)
        entry = dataset.model_dump(exclude_defaults=True) | {"text": corpus.text_columns, "label": corpus.label_column}
        keys = "\n    ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items())
        advice = "# max_train: 10000  # trains on a sample, to save time"
        start, end = body.index("datasets:"), body.index("\nmodels:")
        body = f"{body[:start]}datasets:\n  - {keys}\n    {advice}\n{body[end:]}"
    name = json.dumps(dataset.name if dataset else as_name(Path.cwd().name))
    heading = f"# Run it with: planted run {out}\n# Paths start from the folder that you run in.\n"
    write_text(out, heading + body.replace("name: default", f"name: {name}", 1) + "\n")
    print(f"Wrote {out}. Next: planted run {out}")
