"""The work of the commands `planted inspect`, `planted sample` and `planted init`."""

import json
from pathlib import Path
from typing import Any

from planted.config.parts import Dataset
from planted.config.section import as_name
from planted.data.corpus import read_corpus
from planted.data.sources import film_reviews
from planted.data.split import complete_splits
from planted.errors import PlantedError
from planted.escaping import printable
from planted.pipeline.bundled import WORKFLOW
from planted.store.files import write_text

_PROBLEM_NOTES = {"classes": "", "multi_label": " (several for each text)", "regression": " (a number to predict)"}
_MIN_ROWS_TO_SPLIT = 3  # of a label: one each for the train, validation and test split
_MAX_LISTED_LABELS = 10


def describe(summary: dict[str, Any]) -> str:
    """Returns a corpus's summary as lines for the terminal: its rows, columns, labels and warnings."""
    text_columns = summary["text"]
    if not isinstance(text_columns, str):
        text_columns = " and ".join(text_columns)
    label_column = summary["label"] or "no column found; name one with --label"
    dropped = ", ".join(f"{count:,} ({reason})" for reason, count in summary["dropped"].items())

    lines = [
        f"Rows:        {summary['rows']:,}",
        f"Text:        {text_columns}",
        f"Label:       {label_column}{_PROBLEM_NOTES[summary['problem']]}",
    ]
    for label, count in summary["labels"].items():
        lines.append(f"             {label}: {count:,}")
    lines.append(f"Left out:    {dropped or 'none'}")
    if summary["encoding"]:
        lines.append(f"Encoding:    {summary['encoding']}")
    lines.append(f"Fingerprint: {summary['fingerprint']}")
    for note in summary["notes"]:
        lines.append(f"Note:        {note}")
    for warning in summary["warnings"]:
        lines.append(f"Warning:     {warning}")
    rare_labels = [repr(label) for label, count in summary["labels"].items() if count < _MIN_ROWS_TO_SPLIT]
    if rare_labels and summary["problem"] == "classes":
        listed = ", ".join(rare_labels[:_MAX_LISTED_LABELS])
        lines.append(f"Warning:     too few rows to split have the label {listed}. Is it misspelt?")
    return printable("\n".join(lines))


def write_sample(out: Path, whole_reviews: bool) -> None:
    """Writes labelled film reviews, or sentences from them, to a new CSV file. Their order is random, and fixed."""
    _refuse_existing(out)
    sheet = film_reviews("imdb" if whole_reviews else "rotten_tomatoes")
    frame = sheet.table.to_pandas().sample(frac=1, random_state=0)
    frame["label"] = frame["label"].map(dict(enumerate(sheet.class_names["label"])))
    write_text(out, frame.to_csv(index=False, lineterminator="\n"))
    credit = "Maas et al. (2011)" if whole_reviews else "Pang and Lee (2005)"
    print(printable(f"Wrote {len(frame):,} rows to {out}. They are from {credit}."))


def _refuse_existing(out: Path) -> None:
    if out.exists():
        raise PlantedError(f"{out} exists already. Move it away, or name another file with --out.")


def write_config(out: Path, dataset: Dataset | None) -> None:
    """Writes the default config to a new file, with the user's data set, if there is one, in place of the default's."""
    _refuse_existing(out)
    default_lines = (WORKFLOW / "config.yaml").read_text(encoding="utf-8").splitlines()
    body = "\n".join(line for line in default_lines if not line.startswith("#"))
    if dataset:
        body = _replace_datasets(body, _checked_settings(dataset))
    name = dataset.name if dataset else as_name(Path.cwd().name)
    body = body.replace("name: default", f"name: {json.dumps(name)}", 1)
    heading = f"# Run it with: planted run {out}\n# Paths start from the folder that you run in.\n"
    write_text(out, heading + body + "\n")
    print(f"Wrote {out}. Next: planted run {out}")


def _checked_settings(dataset: Dataset) -> dict[str, Any]:
    """Reads the data, prints its summary and checks that it can be split. Returns its settings for a config file.

    The settings spell out the columns that were guessed, including one that names each row's split.
    """
    corpus = read_corpus(dataset)
    if corpus.split_column and len(corpus.splits) == 1:
        dataset = dataset.model_copy(update={"split": corpus.split_column})
        corpus = read_corpus(dataset)
    print(describe(corpus.summary()))
    complete_splits(corpus, dataset)  # raises if the data cannot be split
    return dataset.model_dump(exclude_defaults=True) | {"text": corpus.text_columns, "label": corpus.label_column}


def _replace_datasets(config_text: str, settings: dict[str, Any]) -> str:
    """Replaces the `datasets` section of a config's YAML text, which `models` must follow, by this one data set."""
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    lines.append("# max_train: 10000  # trains on a sample, to save time")
    section = "datasets:\n  - " + "\n    ".join(lines) + "\n"
    start = config_text.index("datasets:")
    end = config_text.index("\nmodels:")
    return config_text[:start] + section + config_text[end:]
