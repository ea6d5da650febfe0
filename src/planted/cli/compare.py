"""`planted compare`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli.options import (
    Data,
    DeviceName,
    Encoding,
    Header,
    Label,
    Missing,
    ModelName,
    Profile,
    Results,
    SheetName,
    Text,
    dataset_of,
)
from planted.config.sizes import EXAMPLES, LESSONS, MAX_DRIFT, MAX_EPOCHS, SEEDS, TRIALS, WORDS


def compare(
    model: ModelName,
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html and verdict.json.")],
    method: Annotated[
        list[str] | None, typer.Option("--method", "--methods", help="Once for each. Left out, the default's.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many copies to teach. Fewer than five name no winner.")] = SEEDS,
    seed: Annotated[int, typer.Option(help="The first copy's. It also seeds the split.")] = 0,
    examples: Annotated[int, typer.Option(help="The most texts that a method explains on each copy.")] = EXAMPLES,
    words: Annotated[int, typer.Option(help="Texts are cut to this many words.")] = WORDS,
    lessons: Annotated[int, typer.Option(help="Planted rows in an epoch.")] = LESSONS,
    epochs: Annotated[int, typer.Option(help="The most that a copy trains for.")] = MAX_EPOCHS,
    trials: Annotated[int, typer.Option(help="Texts of each kind whose truth table is checked.")] = TRIALS,
    max_drift: Annotated[float, typer.Option(help="The share of predictions that a copy may change.")] = MAX_DRIFT,
    device: DeviceName = "auto",
    threads: Annotated[int, typer.Option(help="For each of the copies, which train side by side.")] = 1,
    profile: Profile = None,
    results: Results = None,
    text: Text = None,
    label: Label = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    header: Header = None,
    missing: Missing = None,
) -> None:
    """Find out which explanations can be trusted on a model."""
    from planted.api import answer_without_copies
    from planted.cli.launch import run_verb, usual_results
    from planted.models.subjects.load import opened

    dataset = dataset_of(
        data, text=text, label=label, encoding=encoding, sheet=sheet, header=header, missing=missing, split_seed=seed
    )
    with opened(model, "cpu") as subject:  # only loading it tells whether it can be taught
        if result := answer_without_copies(subject, model):
            result.save(out)
            return print(result, f"Report: {out / 'index.html'}", sep="\n")
    del subject
    settings = {"study": "compare", "model": model, "dataset": dataset, "device": device, "examples": examples}
    settings |= {"seeds": [*range(seed, seed + seeds)], "epochs": epochs, "max_drift": max_drift}
    settings |= {"battery": {"words": words, "lessons": lessons, "trials": trials}} | (
        {"methods": method} if method else {}
    )
    run_verb(settings, out, results or usual_results(), threads, profile)
    return None
