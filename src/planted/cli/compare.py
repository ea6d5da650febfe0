"""The command `planted compare`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli import options
from planted.config.sizes import EXAMPLES, LESSONS, MAX_DRIFT, MAX_EPOCHS, SEEDS, TRIALS, WORDS


def compare(
    model: options.ModelName,
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html and verdict.json.")],
    method: Annotated[
        list[str] | None,
        typer.Option("--method", "--methods", help="A method, once for each. Left out, the default experiment's."),
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many copies to train. Fewer than five name no winner.")] = SEEDS,
    seed: Annotated[int, typer.Option(help="The first copy's seed. It also seeds the split.")] = 0,
    examples: Annotated[int, typer.Option(help="The most texts that a method explains on each copy.")] = EXAMPLES,
    words: Annotated[int, typer.Option(help="Texts are cut to this many words.")] = WORDS,
    lessons: Annotated[int, typer.Option(help="The planted training examples in an epoch.")] = LESSONS,
    epochs: Annotated[int, typer.Option(help="The most epochs that a copy trains for.")] = MAX_EPOCHS,
    trials: Annotated[int, typer.Option(help="The texts on which each kind of rule is verified.")] = TRIALS,
    max_drift: Annotated[float, typer.Option(help="The share of predictions that a copy may change.")] = MAX_DRIFT,
    threshold: options.Threshold = None,
    revision: options.Revision = None,
    device: options.DeviceName = "auto",
    threads: Annotated[int, typer.Option(help="The threads for each copy. Copies train side by side.")] = 1,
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
    from planted.store.outputs import OutputFolder
    from planted.verbs import compare as verb
    from planted.verbs.request import DataRequest, ModelRequest

    reading = {"encoding": encoding, "sheet": sheet, "header": header, "missing": missing}
    request = verb.CompareRequest(
        ModelRequest(model, device, options.threshold_from(threshold), revision),
        DataRequest(data, text, options.label_from(label), seed, reading),
        methods=method or None,
        seeds=seeds,
        examples=examples,
        words=words,
        lessons=lessons,
        epochs=epochs,
        trials=trials,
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
