"""Starting the workflow: for a config that `planted run` finds, or for a verb."""

import os
import subprocess
from pathlib import Path
from typing import Any, NoReturn

import typer

from planted.config.load import check_config, read_settings
from planted.errors import PlantedError, suggest
from planted.pipeline.adapter import WORKFLOW, run_snakemake, snakemake_command
from planted.store.files import digest


def find_config(name: str | None) -> Path:
    """A file, or a bundled experiment. With no name: config.yaml in the working directory, or else the default."""
    bundled = {"default": WORKFLOW / "config.yaml"}
    bundled |= {file.stem: file for file in sorted((WORKFLOW / "workflow" / "experiments").glob("*.yaml"))}
    if Path(name or "config.yaml").is_file():
        return Path(name or "config.yaml")
    if (name or "default") not in bundled:
        choices = [*bundled, *map(str, Path().glob("*.y*ml"))]
        raise PlantedError(f"'{name}' is neither a file nor a bundled experiment. {suggest(str(name), choices)}")
    return bundled[name or "default"]


def usual_results() -> Path:
    """The results folder of what a plain `planted run` would run."""
    return Path(str(read_settings(find_config(None)).get("results", "results"))).expanduser()


def run_experiment(name: str | None, options: list[str]) -> NoReturn:
    for option in options:
        if option.startswith("--configfile") or ("=" not in option and option.endswith((".yaml", ".yml"))):
            raise PlantedError("Give the config first, and without --configfile: planted run my.yaml [options]")
    file = find_config(name)
    settings = read_settings(file)
    if not any(option.startswith(("--config", "-C")) for option in options):  # else the Snakefile checks the sum
        check_config(settings, str(file))
    run_snakemake(settings, options)


def run_verb(settings: dict[str, Any], out: Path, results: Path, threads: int | None, profile: str | None) -> Any:
    """Returns the config, once the workflow has ended well."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if out.is_file():
        raise PlantedError(f"--out is the file {out}. Name a folder.")
    settings |= {"name": f"{settings['study']}-{digest(str(out.resolve()))}", "out": out.as_posix()}
    config = check_config(settings | {"results": str(results), "threads": threads or (4 if profile else cores)})
    options = ["--profile", profile] if profile else ["--cores", str(max(cores, config.threads))]
    if status := subprocess.run(snakemake_command(config.model_dump(), options), check=False).returncode:
        raise typer.Exit(2 if status == 2 else 1)
    return config
