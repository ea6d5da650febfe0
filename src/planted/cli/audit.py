"""`planted audit`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli import options
from planted.config import sizes


def audit(
    model: options.ModelName,
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html, audit.json and audit.parquet.")],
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
        str | None, typer.Option(help="Proposes candidates: a name, or a verdict's folder. Left out, a finished run's.")
    ] = None,
    examples: Annotated[int, typer.Option(help="The most texts in each half of the corpus.")] = sizes.AUDIT_EXAMPLES,
    trials: Annotated[int, typer.Option(help="The most texts in each test of a cue.")] = sizes.AUDIT_TRIALS,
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
    """Find what a model has latched on to."""
    from planted.pipeline.runner import set_environment

    if threads:
        set_environment(threads, offline=False)  # the libraries read it when they are imported

    from planted.auditing.gate import FAILED
    from planted.auditing.result import AuditResult
    from planted.cli.launch import workflow_for
    from planted.cli.terminal import print_audit, print_lines
    from planted.cues.files import read_audit
    from planted.store.outputs import OutputFolder
    from planted.verbs import audit as verb
    from planted.verbs.request import DataRequest, ModelRequest, files_among

    reading = {"encoding": encoding, "sheet": sheet, "header": header, "missing": missing}
    request = verb.AuditRequest(
        ModelRequest(model, device, options.threshold_from(threshold), revision),
        DataRequest(data, text, label, seed, reading),
        cues=cues,
        only=only,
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
        read_audit(baseline)  # a faulty one is refused before the work
    workflow = workflow_for(out, results, threads or sizes.CLUSTER_THREADS, profile) if profile else None
    result = verb.audit(request, workflow)
    print_audit(result.findings.to_pylist())
    print_lines([*result.summary, *result.notes])
    result.save(out)
    print_lines([f"Report: {out / 'index.html'}"])
    if fail_above is not None or baseline:
        gate = result.gate(baseline)
        print_lines(gate.lines)
        raise typer.Exit(0 if gate.passed else FAILED)
