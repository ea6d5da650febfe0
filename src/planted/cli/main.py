"""The `planted` command. Each command imports what it needs, so that all of them start quickly."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from planted.cli.audit import audit
from planted.cli.compare import compare
from planted.cli.diff import diff
from planted.cli.explain import explain
from planted.cli.options import Encoding, Header, Label, Missing, SheetName, Text, label_from
from planted.cli.repair import repair
from planted.errors import PlantedError, plain_errors
from planted.escaping import printable
from planted.progress import log_to_terminal

_BYTES_PER_MB = 2**20
_DEFAULT_IOU_THRESHOLD = 0.5
_SCORE_SECTIONS = {"iou_scores", "rationale_prf", "token_prf", "token_soft_metrics", "classification_scores"}
_LIST_FLAG_ENDINGS = ("_thresholds", "--cues")  # of the flags that take several values in a row

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def planted() -> None:
    """Explain a text model, compare the explanations, audit it for shortcuts, repair it, and diff it."""


app.command()(explain)
app.command()(compare)
app.command()(audit)
app.command()(repair)
app.command()(diff)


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
    name = None
    if options and not options[0].startswith("-"):
        name = options.pop(0)
    run_experiment(name, options)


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
    """Show how a data file is read: its columns, labels and dropped rows."""
    from planted.cli.first_steps import describe
    from planted.config.load import dataset_at
    from planted.data.corpus import read_corpus

    dataset = dataset_at(
        data, text=text, label=label_from(label), encoding=encoding, sheet=sheet, header=header, missing=missing
    )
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

    dataset = None
    if data:
        dataset = dataset_at(
            data, text=text, label=label_from(label), encoding=encoding, sheet=sheet, header=header, missing=missing
        )
    write_config(out, dataset)


@app.command()
def sample(
    out: Annotated[Path, typer.Option(help="The CSV file to write.")] = Path("reviews.csv"),
    whole: Annotated[bool, typer.Option("--whole", help="25,000 whole reviews, in place of 8,530 sentences.")] = False,
) -> None:
    """Write labelled film reviews to a file, to try the other commands on."""
    from planted.cli.first_steps import write_sample

    write_sample(out.expanduser(), whole)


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
    inputs = read_scored(data_dir, split, results, partial)
    scores = score(*inputs, iou_thresholds or [_DEFAULT_IOU_THRESHOLD], aopc_thresholds or AOPC_SHARES)
    if strict and "classification_scores" not in scores:
        raise PlantedError("The results have no classification. Add it, or drop --strict.")
    text = _format_scores(scores)
    print(text)
    if score_file:
        try:
            write_text(score_file, text)
        except OSError as error:
            raise PlantedError(f"Cannot write {score_file}: {error.strerror}. Name another --score_file.") from error


def _format_scores(scores: Any) -> str:
    """Returns the scores as the JSON text that `score-eraser` prints and writes."""
    return json.dumps(scores, indent=4, sort_keys=True)


def _holds_scores(file: Path) -> bool:
    """Says whether a file may be overwritten: it is empty, or holds scores just as `score-eraser` writes them."""
    try:
        text = file.read_text(encoding="utf-8")
        if not text:
            return True
        scores = json.loads(text)
    except (OSError, ValueError):
        return False
    has_only_score_sections = isinstance(scores, dict) and set(scores) <= _SCORE_SECTIONS
    return has_only_score_sections and text == _format_scores(scores)


@app.command()
def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="List them, and remove nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    results: Annotated[
        Path | None, typer.Option(help="The results folder. Left out, that of ./config.yaml, or `results`.")
    ] = None,
    cache: Annotated[bool, typer.Option("--cache", help="Empty the cache of the verbs instead.")] = False,
) -> None:
    """Remove the artifacts that no experiment's manifest names. To give an experiment up, delete its report first."""
    from planted.pipeline.bundled import usual_results
    from planted.pipeline.cache import cache_folder, cached_answers, cached_runs
    from planted.pipeline.clean import discard, size, unused
    from planted.pipeline.locks import lock_results

    if cache and results:
        raise PlantedError("--cache and --results name two folders. Give one.")
    results = cache_folder() if cache else results or usual_results()
    if not (cache or results.is_dir()):
        raise PlantedError(f"There is no folder {results}. Name it with --results, or give --cache for the verbs' own.")
    if not dry_run:
        for folder in cached_runs() if cache else [results]:
            lock_results(folder)
    paths = [*cached_answers(), *cached_runs()] if cache else unused(results)
    for path in paths:
        print(printable(str(path)))
    megabytes = sum(size(path) for path in paths) / _BYTES_PER_MB
    print(f"{len(paths)} unused artifact(s), {megabytes:,.1f} MB.")
    if dry_run or not paths:
        return
    if not (yes or typer.confirm("Remove them?")):
        print("Nothing was removed.")
        return
    for path in paths:
        discard(results, path)
    print("Removed.")


def _repeat_list_flags(arguments: list[str]) -> list[str]:
    """Rewrites `--cues a b` as `--cues a --cues b`, since typer wants the flag before each value.

    It does the same for the thresholds of ERASER's official scorer, as in `--iou_thresholds 0.3 0.5`.
    """
    rewritten: list[str] = []
    list_flag = None
    for argument in arguments:
        if argument.startswith("--"):
            list_flag = argument if argument.endswith(_LIST_FLAG_ENDINGS) else None
        elif list_flag and rewritten[-1] != list_flag:
            rewritten.append(list_flag)
        rewritten.append(argument)
    return rewritten


def main() -> None:
    """Runs the command line. A fault in the input ends it with a message, and no traceback."""
    log_to_terminal()
    with plain_errors():
        app(_repeat_list_flags(sys.argv[1:]))
