"""`planted audit`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli import options
from planted.config import sizes

_INTERRUPTED = 130  # the exit status after Ctrl-C


def audit(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html, audit.json and audit.parquet.")],
    model: Annotated[
        str | None, typer.Option(help=f"{options.MODEL_HELP} Left out, the data is audited alone.")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            help="The most tokens that the model reads. Left out, a few minutes' worth, or all that a gate needs."
        ),
    ] = None,
    cues: options.Cues = None,
    only: Annotated[bool, typer.Option("--only", help="Test the named cues, and skip the search.")] = False,
    fail_above: Annotated[
        float | None, typer.Option(help="Exit with 3 unless the cues flip less than this share.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="An earlier audit: exit with 3 only on what is new or worse.")
    ] = None,
    accept: Annotated[Path | None, typer.Option(help="A file of legitimate cues, to hide.")] = None,
    labels: options.Labels = None,
    method: Annotated[
        str | None, typer.Option(help="An explanation method, or a verdict's folder. Its heat maps add candidates.")
    ] = None,
    encoder: Annotated[
        str, typer.Option(help="Tells what words mean: english, multilingual, or a sentence encoder's name or folder.")
    ] = "english",
    examples: Annotated[int | None, typer.Option(help="The most texts in each half of the corpus.")] = None,
    trials: Annotated[int | None, typer.Option(help="The most texts in each test of a cue.")] = None,
    screen: Annotated[int, typer.Option(help="How many of the commonest words the search tries.")] = sizes.SCREEN,
    seed: options.Seed = 0,
    threshold: options.Threshold = None,
    revision: options.Revision = None,
    device: options.DeviceName = "auto",
    threads: options.Threads = None,
    profile: options.Profile = None,
    results: options.Results = None,
    text: options.Text = None,
    label: options.Label = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    header: options.Header = None,
    missing: options.Missing = None,
) -> None:
    """Find what a model has latched on to, and what in the data gives labels away."""
    from planted.pipeline.runner import set_environment

    if threads:
        set_environment(threads, offline=False)  # the libraries read it when they are imported

    from planted.auditing.gate import FAILED, SUMMARY
    from planted.auditing.result import OVERVIEW, AuditResult, read_baseline
    from planted.cli.launch import Launcher
    from planted.cli.terminal import print_lines, print_table
    from planted.store.outputs import OutputFolder
    from planted.verbs import audit as verb
    from planted.verbs.request import DataRequest, ModelRequest, files_among

    reading = {"encoding": encoding, "sheet": sheet, "header": header, "missing": missing}
    request = verb.AuditRequest(
        ModelRequest(model, device, options.threshold_from(threshold), revision),
        DataRequest(data, text, options.label_from(label), seed, reading),
        cues=cues,
        only=only,
        budget=budget,
        gate=fail_above is not None or baseline is not None,
        has_baseline=baseline is not None,
        encoder=encoder,
        method=method,
        accept=accept,
        limit=sizes.LIMIT if fail_above is None else fail_above,
        labels=options.labels_from(labels),
        examples=examples,
        trials=trials,
        screen=screen,
        results=results,
    )
    OutputFolder(out, AuditResult.verb, request.inputs() + files_among(baseline)).check(AuditResult.names)
    if baseline:
        read_baseline(baseline)  # a faulty one is refused before the work
    workflow = Launcher(out, results, threads or sizes.CLUSTER_THREADS, profile) if profile else None
    result = verb.audit(request, workflow)
    result.save(out)
    print_table(OVERVIEW, result.overview())
    print_lines([*result.summary, f"Report: {out / 'index.html'}"])
    if request.gate:
        gate = result.gate(baseline)
        OutputFolder(out, AuditResult.verb).write_text(SUMMARY, gate.markdown(result.summary))
        print_lines(gate.lines)
        raise typer.Exit(0 if gate.passed else FAILED)
    print_lines(["Next: {} {}".format(*result.next_command())])
    if result.record.interrupted:
        raise typer.Exit(_INTERRUPTED)
