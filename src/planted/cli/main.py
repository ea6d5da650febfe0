"""The `planted` command. Each command imports what it needs, so that all of them start quickly."""

from typing import Annotated

import typer

from planted.cli.terminal import plain_errors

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


def main() -> None:
    with plain_errors():
        app()
