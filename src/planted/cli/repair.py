"""`planted repair`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli import options
from planted.config import sizes


def repair(
    model: options.ModelName,
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The folder for the model, data.parquet, index.html and repair.json.")],
    cues: options.Cues = None,
    accept: Annotated[Path | None, typer.Option(help="A file of words to leave alone, one on each line.")] = None,
    test: Annotated[Path | None, typer.Option(help="Texts for the proof. Left out, a part of --data.")] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            help="embeddings, distillation, augmentation, reweighting or guided. Left out, the first that will do."
        ),
    ] = None,
    steps: Annotated[int, typer.Option(help="Training steps, of 32 texts each.")] = sizes.STEPS,
    labels: options.Labels = None,
    seed: options.Seed = 0,
    threshold: options.Threshold = None,
    revision: options.Revision = None,
    device: options.DeviceName = "auto",
    threads: Annotated[
        int | None, typer.Option(help="For each job. Left out, all cores for a lone job, and one for the others.")
    ] = None,
    profile: options.Profile = None,
    results: options.Results = None,
    text: options.Text = None,
    label: options.Label = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    header: options.Header = None,
    missing: options.Missing = None,
) -> None:
    """Take some cues out of the data, and teach a model's copy to ignore them, with a proof."""
    from planted.cli.launch import Launcher
    from planted.cli.terminal import print_lines
    from planted.verbs import repair as verb
    from planted.verbs.request import DataRequest, ModelRequest

    reading = {"encoding": encoding, "sheet": sheet, "header": header, "missing": missing}
    request = verb.RepairRequest(
        ModelRequest(model, device, options.threshold_from(threshold), revision),
        DataRequest(data, text, options.label_from(label), seed, reading, test),
        cues=cues,
        strategies=strategy,
        steps=steps,
        labels=options.labels_from(labels),
        accept=accept,
    )
    result = verb.repair(request, Launcher(out, results, threads, profile), out)
    result.save(out)
    print_lines([*result.summary, *result.notes, f"Report: {out / 'index.html'}"])
