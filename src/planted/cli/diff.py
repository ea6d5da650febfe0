"""`planted diff`."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli import options


def diff(
    model: Annotated[str, typer.Option(help=f"The new model. {options.MODEL_HELP}")],
    against: Annotated[str, typer.Option(help="The old model, in any of the same forms.")],
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html, diff.json and turned.parquet.")],
    cues: options.Cues = None,
    fail_above: Annotated[
        float | None, typer.Option(help="Exit with 3 if a class or group has lost more than this share of its texts.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(help="The most tokens for each model's tests of the cues. Left out, as in an audit.")
    ] = None,
    labels: options.Labels = None,
    seed: options.Seed = 0,
    threshold: options.Threshold = None,
    against_threshold: Annotated[
        list[str] | None, typer.Option(help="The old model's, if it is not --threshold.")
    ] = None,
    revision: options.Revision = None,
    against_revision: Annotated[str | None, typer.Option(help="The old model's branch, tag or commit.")] = None,
    device: options.DeviceName = "auto",
    text: options.Text = None,
    label: options.Label = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    header: options.Header = None,
    missing: options.Missing = None,
) -> None:
    """Say whether a new model is better than an old one, and what got worse."""
    from planted.auditing.diff.result import DiffResult, check_limit
    from planted.auditing.gate import FAILED, SUMMARY
    from planted.cli.terminal import print_lines
    from planted.store.outputs import OutputFolder
    from planted.verbs import diff as verb
    from planted.verbs.request import DataRequest, ModelRequest

    reading = {"encoding": encoding, "sheet": sheet, "header": header, "missing": missing}
    request = verb.DiffRequest(
        old=ModelRequest(against, device, options.threshold_from(against_threshold or threshold), against_revision),
        new=ModelRequest(model, device, options.threshold_from(threshold), revision),
        data=DataRequest(data, text, options.label_from(label), seed, reading),
        cues=cues,
        budget=budget,
        labels=options.labels_from(labels),
    )
    if fail_above is not None:
        check_limit(fail_above)
    OutputFolder(out, DiffResult.verb, request.inputs()).check(DiffResult.names)
    result = verb.diff(request)
    result.save(out)
    print_lines([*result.summary, f"Report: {out / 'index.html'}"])
    if fail_above is not None:
        gate = result.gate(fail_above)
        OutputFolder(out, DiffResult.verb).write_text(SUMMARY, gate.markdown(result.summary))
        print_lines(gate.lines)
        raise typer.Exit(0 if gate.passed else FAILED)
