"""The options that several commands share, and their parsing."""

import re
from pathlib import Path
from typing import Annotated

import typer

from planted.errors import PlantedError

MODEL_HELP = (
    "A hub name, a folder, a module:name that is or builds a model, or a .joblib file. Loading a .joblib file runs its "
    "code, so name only one that you trust."
)
ModelName = Annotated[str, typer.Option(help=MODEL_HELP)]
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[LABEL=]NUMBER",
        help="The score from which the model gives the second of two classes, or the named label. Left out, the "
        "model's own rule.",
    ),
]
Revision = Annotated[str | None, typer.Option(help="The branch, tag or commit of a hub name. Left out, main.")]
Cues = Annotated[
    list[str] | None,
    typer.Option(metavar="FAMILY_OR_FILE", help="A family, a file of cues, or an audit's folder. Once for each."),
]
Text = Annotated[list[str] | None, typer.Option(help="The text column, or twice for pairs. Left out, guessed.")]
Label = Annotated[
    list[str] | None, typer.Option(help="The label column, or once for each column of 1 and 0. Left out, guessed.")
]
Encoding = Annotated[str | None, typer.Option(help="A text file's encoding. Left out, detected.")]
Header = Annotated[int | None, typer.Option(help="The header's line, or 0 for none. Left out, looked for.")]
Missing = Annotated[
    list[str] | None,
    typer.Option(help='A value that means "no label", once for each, or "". Left out, the usual ones.'),
]
SheetName = Annotated[str | None, typer.Option(help="The sheet of a workbook that has several.")]
Results = Annotated[
    Path | None, typer.Option(help="Where work is kept. Left out, your cache folder; under --profile, `results`.")
]
Data = Annotated[Path, typer.Option(help="A data file, folder or pattern. Labels are optional.")]
Labels = Annotated[list[str] | None, typer.Option(help="DATA=MODEL: the model's name for a label. Once for each.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and all draws.")]
DeviceName = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Threads = Annotated[int | None, typer.Option(help="The number of threads. Left out, one for each core.")]
Profile = Annotated[str | None, typer.Option(help="A Snakemake profile, such as profiles/slurm.")]


def label_from(columns: list[str] | None) -> str | None:
    """Returns the values of --label as a data set's `label`."""
    return ",".join(columns) if columns else None


def labels_from(values: list[str] | None) -> dict[str, str]:
    """Parses --labels, and returns the model's name for each of the data's labels."""
    advice = "Write --labels as DATA=MODEL, as in --labels 0=NEGATIVE --labels 1=POSITIVE."
    return _parse_assignments(values or [], advice)


def threshold_from(values: list[str] | None) -> float | dict[str, float] | None:
    """Parses --threshold, and returns one number, a number for each named label, or None if it was not given."""
    advice = "Write --threshold as one number, or as LABEL=NUMBER for each label, as in --threshold toxic=0.3."
    if not values:
        return None
    try:
        if len(values) == 1 and "=" not in values[0]:
            return float(values[0])
        return {label: float(number) for label, number in _parse_assignments(values, advice).items()}
    except ValueError as error:
        raise PlantedError(advice) from error


def _parse_assignments(options: list[str], advice: str) -> dict[str, str]:
    """Parses options that each hold KEY=VALUE, or several with commas between. `advice` is the error message."""
    assignments = {}
    for option in options:
        for assignment in re.split(r",(?=[^,=]*=)", option):  # a comma that no KEY= follows is part of a value
            key, _, value = assignment.partition("=")
            if not (key and value):
                raise PlantedError(advice)
            assignments[key.strip()] = value.strip()
    return assignments
