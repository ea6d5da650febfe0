"""Starting the workflow: for a config that `planted run` finds, or for a verb."""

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


def run_experiment(name: str | None, options: list[str]) -> NoReturn:
    for option in options:
        if option.startswith("--configfile") or ("=" not in option and option.endswith((".yaml", ".yml"))):
            raise PlantedError("Give the config first, and without --configfile: planted run my.yaml [options]")
    file = find_config(name)
    settings = read_settings(file)
    if not any(option.startswith(("--config", "-C")) for option in options):  # else the Snakefile checks the sum
        check_config(settings, str(file))
    run_snakemake(settings, options)


def workflow_for(out: Path, results: Path | None, threads: int, profile: str | None) -> Callable[[Verb], FinishedRun]:
    """Returns a function that runs a verb's jobs. They write under `results`, and never into `out`."""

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
        if status:
            raise typer.Exit(2 if status == 2 else 1)
        return FinishedRun(folder, name)

    return run


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
