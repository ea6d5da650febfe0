"""The `planted` command. Each command imports what it needs, so that all of them start quickly."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from planted.cli.audit import audit
from planted.cli.compare import compare
from planted.cli.explain import explain
from planted.cli.options import Encoding, Header, Label, Missing, Results, SheetName, Text
from planted.cli.repair import repair
from planted.errors import PlantedError, plain_errors
from planted.escaping import printable
from planted.progress import log_to_terminal

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def planted() -> None:
    """Explain a text model, compare the explanations, audit it for shortcuts, and repair it."""


app.command()(explain)
app.command()(compare)
app.command()(audit)
app.command()(repair)


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[FILE or EXPERIMENT] [SNAKEMAKE OPTIONS]")] = None,
) -> None:
    """Run a config file or a bundled experiment.

    With neither, it runs config.yaml in this folder, or else the default experiment. Options go to Snakemake, as in
    `planted run my.yaml --cores 4` or `planted run --dry-run`.
    """
    from planted.cli.launch import run_experiment

    options = list(arguments or ())
    run_experiment(options.pop(0) if options and not options[0].startswith("-") else None, options)


@app.command()
def inspect(
    data: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    text: Text = None,
    label: Label = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    header: Header = None,
    missing: Missing = None,
) -> None:
    """Show what is understood of a data file."""
    from planted.cli.first_steps import describe
    from planted.config.load import dataset_at
    from planted.data.corpus import read_corpus

    dataset = dataset_at(data, text=text, label=label, encoding=encoding, sheet=sheet, header=header, missing=missing)
    summary = read_corpus(dataset, need_labels=None).summary()
    print(json.dumps(summary, indent=1) if as_json else describe(summary))


@app.command()
def init(
    data: Annotated[Path | None, typer.Argument(help="Left out, the config uses the default corpus.")] = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("config.yaml"),
    text: Text = None,
    label: Label = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    header: Header = None,
    missing: Missing = None,
) -> None:
    """Write a commented config for a data file."""
    from planted.cli.first_steps import write_config
    from planted.config.load import dataset_at

    write_config(
        out,
        dataset_at(data, text=text, label=label, encoding=encoding, sheet=sheet, header=header, missing=missing)
        if data
        else None,
    )


@app.command("score-eraser")
def score_eraser(
    data_dir: Annotated[Path, typer.Option("--data_dir", help="An ERASER data set: a folder or an archive.")],
    split: Annotated[str, typer.Option(help="train, val or test.")],
    results: Annotated[Path, typer.Option(help="Predictions in ERASER's results format.")],
    score_file: Annotated[Path | None, typer.Option("--score_file", help="Where to write the scores too.")] = None,
    iou_thresholds: Annotated[list[float] | None, typer.Option("--iou_thresholds", help="Left out, 0.5.")] = None,
    aopc_thresholds: Annotated[
        list[float] | None, typer.Option("--aopc_thresholds", help="Left out, 0.01 0.05 0.1 0.2 0.5.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse results without a classification.")] = False,
    partial: Annotated[bool, typer.Option("--partial", help="Score only the annotations in the results.")] = False,
) -> None:
    """Score predictions as ERASER's official scorer does."""
    from planted.metrics.faithfulness import AOPC_SHARES
    from planted.store.files import write_text
    from planted.studies.rationales.eraser_results import read_scored
    from planted.studies.rationales.scorer import score

    if score_file and score_file.exists() and not _holds_scores(score_file):
        raise PlantedError(f"{score_file} would be lost, and holds no scores. Name another --score_file.")
    scores = score(
        *read_scored(data_dir, split, results, partial), iou_thresholds or [0.5], aopc_thresholds or AOPC_SHARES
    )
    if strict and "classification_scores" not in scores:
        raise PlantedError("The results have no classification. Add it, or drop --strict.")
    text = json.dumps(scores, indent=4, sort_keys=True)
    print(text)
    if score_file:
        try:
            write_text(score_file, text)
        except OSError as error:
            raise PlantedError(f"Cannot write {score_file}: {error.strerror}. Name another --score_file.") from error


def _holds_scores(file: Path) -> bool:
    """Says whether a file is empty, or just as `score-eraser` writes it."""
    try:
        text = file.read_text(encoding="utf-8")
        scores = json.loads(text or "{}")
    except (OSError, ValueError):
        return False
    sections = ("iou_scores", "rationale_prf", "token_prf", "token_soft_metrics", "classification_scores")
    is_ours = isinstance(scores, dict) and set(scores) <= set(sections)
    return is_ours and text in ("", json.dumps(scores, indent=4, sort_keys=True))


@app.command()
def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="List them, and remove nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    results: Results = None,
) -> None:
    """Remove the artifacts that no experiment's manifest names. To give an experiment up, delete its report first."""
    from planted.pipeline.bundled import usual_results
    from planted.pipeline.clean import discard, size, unused
    from planted.pipeline.locks import lock_results

    results = results or usual_results()
    if not results.is_dir():
        raise PlantedError(f"There is no folder {results}. Name the results folder with --results.")
    if not dry_run:
        lock_results(results)
    found = unused(results)
    for path in found:
        print(printable(str(path)))
    print(f"{len(found)} unused artifact(s), {sum(map(size, found)) / 2**20:,.1f} MB.")
    if found and not dry_run:
        if not (yes or typer.confirm("Remove them?")):
            print("Nothing was removed.")
            return
        for path in found:
            discard(results, path)
        print("Removed.")


def _repeat_list_flags(arguments: list[str]) -> Iterator[str]:
    """For `--cues a b` and the official scorer's `--iou_thresholds 0.3 0.5`: typer wants the flag before each value."""
    flag = None
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if argument.startswith("--"):
            flag = argument if argument.endswith(("_thresholds", "--cues")) else None
        elif flag and before != flag:
            yield flag
        yield argument


def main() -> None:
    log_to_terminal()
    with plain_errors():
        app(list(_repeat_list_flags(sys.argv[1:])))
