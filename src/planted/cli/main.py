"""The `planted` command. Each command imports what it needs, so that all of them start quickly."""

from pathlib import Path
from typing import Annotated

import typer

from planted.cli.terminal import plain_errors
from planted.errors import PlantedError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def planted() -> None:
    """Plant a known shortcut in real data, and measure which explanations find it."""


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
def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="List them, and remove nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    results: Annotated[Path | None, typer.Option(help="Left out, that of ./config.yaml, or else `results`.")] = None,
) -> None:
    """Remove the artifacts that no experiment's manifest names. To give an experiment up, delete its report first."""
    from planted.cli.clean import discard, size, unused
    from planted.cli.launch import usual_results
    from planted.cli.locks import lock_results

    results = results or usual_results()
    if not results.is_dir():
        raise PlantedError(f"There is no folder {results}. Name the results folder with --results.")
    if not dry_run:
        lock_results(results)
    found = unused(results)
    for path in found:
        print(path)
    print(f"{len(found)} unused artifact(s), {sum(map(size, found)) / 2**20:,.1f} MB.")
    if found and not dry_run:
        if not (yes or typer.confirm("Remove them?")):
            print("Nothing was removed.")
            return
        for path in found:
            discard(results, path)
        print("Removed.")


def main() -> None:
    with plain_errors():
        app()
