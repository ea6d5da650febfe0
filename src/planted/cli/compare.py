"""The command `planted compare`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli import options
from planted.config.sizes import MAX_DRIFT, MAX_EPOCHS


def compare(
    model: options.ModelName,
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html and verdict.json.")],
    method: Annotated[
        list[str] | None,
        typer.Option("--method", "--methods", help="A method, once for each. Left out, the default experiment's."),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(help="The most tokens that the model reads. It sets the sizes that are left out.")
    ] = None,
    plant: Annotated[
        str, typer.Option(help="What is trained: auto, adapter or embeddings (for the planted words), or weights.")
    ] = "auto",
    seeds: Annotated[int | None, typer.Option(help="How often to plant. Fewer than five name no winner.")] = None,
    seed: Annotated[int, typer.Option(help="The first seed. It also seeds the split.")] = 0,
    examples: Annotated[int | None, typer.Option(help="The most texts that a method explains for each seed.")] = None,
    words: Annotated[int | None, typer.Option(help="Texts are cut to this many words.")] = None,
    lessons: Annotated[int | None, typer.Option(help="Planted training examples; with weights, in an epoch.")] = None,
    trials: Annotated[int | None, typer.Option(help="The texts on which each kind of rule is verified.")] = None,
    epochs: Annotated[int, typer.Option(help="With weights: the most epochs that a copy trains for.")] = MAX_EPOCHS,
    max_drift: Annotated[
        float, typer.Option(help="With weights: the share of predictions that a copy may change.")
    ] = MAX_DRIFT,
    threshold: options.Threshold = None,
    revision: options.Revision = None,
    device: options.DeviceName = "auto",
    threads: Annotated[int, typer.Option(help="The threads for each job. Jobs run side by side.")] = 1,
    profile: options.Profile = None,
    results: options.Results = None,
    text: options.Text = None,
    label: options.Label = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    header: options.Header = None,
    missing: options.Missing = None,
) -> None:
    """Find out which explanations can be trusted on a model."""
    from planted.cli.launch import Launcher
    from planted.cli.terminal import print_lines, print_verdicts
    from planted.comparing.sizing import Wishes
    from planted.store.outputs import OutputFolder
    from planted.verbs import compare as verb
    from planted.verbs.request import DataRequest, ModelRequest

    reading = {"encoding": encoding, "sheet": sheet, "header": header, "missing": missing}
    request = verb.CompareRequest(
        ModelRequest(model, device, options.threshold_from(threshold), revision),
        DataRequest(data, text, options.label_from(label), seed, reading),
        methods=method or None,
        plant=plant,
        wishes=Wishes(budget, seeds, examples, words, lessons, trials),
        epochs=epochs,
        max_drift=max_drift,
    )
    output = OutputFolder(out, verb.CompareResult.verb, request.data.files())
    output.check(verb.CompareResult.names)  # so that a folder in the way is refused before the work
    result = verb.compare(request, Launcher(out, results, threads, profile))
    result.save(out)
    if result.verdict["runs"]:
        print_verdicts([result.verdict])
    else:
        print_lines(result.summary)
    print_lines([f"Report: {out / 'index.html'}"])
