"""The options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from planted.config.parts import Dataset

ModelName = Annotated[str, typer.Option(help="A hub name, a folder, or a module:name that is or builds a model.")]
Text = Annotated[list[str] | None, typer.Option(help="The text column; give it twice for pairs. Left out, guessed.")]
Label = Annotated[str | None, typer.Option(help="The label column. Left out, guessed.")]
Encoding = Annotated[str | None, typer.Option(help="Of a text file. Left out, detected.")]
Header = Annotated[int | None, typer.Option(help="The header's line, or 0 for none. Left out, looked for.")]
Missing = Annotated[
    list[str] | None, typer.Option(help='A label that stands for none, once for each, or "". Left out, the usual ones.')
]
SheetName = Annotated[str | None, typer.Option(help="The sheet of a workbook that has several.")]
Results = Annotated[
    Path | None, typer.Option(help="The results folder. Left out, that of ./config.yaml, or `results`.")
]
Data = Annotated[Path, typer.Option(help="A data file, folder or pattern. Labels are optional.")]
Labels = Annotated[list[str] | None, typer.Option(help="DATA=MODEL: the model's name for a label. Once for each.")]
Seed = Annotated[int, typer.Option(help="Seeds the split and all draws.")]
DeviceName = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Threads = Annotated[int | None, typer.Option(help="Left out, all cores.")]
Profile = Annotated[str | None, typer.Option(help="A Snakemake profile, such as profiles/slurm.")]


def dataset_of(path: Path, **options: Any) -> "Dataset":
    from planted.config.load import as_name, check
    from planted.config.parts import Dataset

    given = {key: value for key, value in options.items() if value is not None and value != []}
    return check(
        Dataset,
        {
            "name": as_name(Path(os.path.abspath(path)).name.split(".")[0].strip("*?") or "data"),
            "path": str(path),
            **given,
        },
        "the options",
    )
