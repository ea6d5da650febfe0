"""Starts the Snakemake workflow: for the config that `planted run` names, or for a command such as `compare`."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import typer

from planted.config.load import check_config, read_settings
from planted.config.verbs import Audit, Verb
from planted.errors import PlantedError
from planted.pipeline.adapter import run_snakemake, snakemake_command
from planted.pipeline.bundled import find_config, usual_results
from planted.pipeline.finished import FinishedRun
from planted.store.files import digest

_INPUT_ERROR = 2  # the exit status for a fault in the input or the set-up
_OTHER_ERROR = 1


def run_experiment(name: str | None, options: list[str]) -> NoReturn:
    """Checks a config file or bundled experiment, and runs it by Snakemake with these options. It never returns."""
    if any(_names_config_file(option) for option in options):
        raise PlantedError("Give the config first, and without --configfile: planted run my.yaml [options]")
    file = find_config(name)
    settings = read_settings(file)
    overrides_settings = any(option.startswith(("--config", "-C")) for option in options)
    if not overrides_settings:  # with overrides, the Snakefile checks the merged settings
        check_config(settings, str(file))
    run_snakemake(settings, options)


def _names_config_file(option: str) -> bool:
    """Says whether a Snakemake option is --configfile, or a YAML file that is not the value in a KEY=VALUE."""
    is_yaml_file = option.endswith((".yaml", ".yml")) and "=" not in option
    return is_yaml_file or option.startswith("--configfile")


def workflow_for(out: Path, results: Path | None, threads: int, profile: str | None) -> Callable[[Verb], FinishedRun]:
    """Returns a function that runs the jobs of an audit, comparison or repair, and exits if one fails.

    The jobs write under `results`, and never into `out`, which only gives the run its name.
    """

    def run(config: Verb) -> FinishedRun:
        folder = (results or usual_results()).expanduser()
        name = f"{config.study}-{digest(str(out.resolve()))}"
        settings = config.model_dump() | {"name": name, "results": str(folder), "threads": threads}
        check_config(settings)
        cores = max(_available_cores(), threads)
        options = ["--profile", profile] if profile else ["--cores", str(cores)]
        if isinstance(config, Audit):  # its exit status must come from this run
            options += ["--forcerun", "probe"]
        status = subprocess.run(snakemake_command(settings, options), check=False).returncode
        if status != 0:
            raise typer.Exit(_INPUT_ERROR if status == _INPUT_ERROR else _OTHER_ERROR)
        return FinishedRun(folder, name)

    return run


def _available_cores() -> int:
    """Returns the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
