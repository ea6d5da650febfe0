"""Starting Snakemake on the workflow that comes with the package."""

import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from planted.config.load import check_config, read_settings
from planted.errors import PlantedError, suggest
from planted.store.files import digest, write_json


def workflow_folder() -> Path:
    """In a wheel the workflow lies inside the package, and in a clone at the root."""
    package = Path(__file__).parents[1]
    return package / "_workflow" if (package / "_workflow").is_dir() else package.parents[1]


def find_config(name: str | None) -> Path:
    """A file, or a bundled experiment. With no name: config.yaml in the working directory, or else the default."""
    bundled = {"default": workflow_folder() / "config.yaml"}
    bundled |= {file.stem: file for file in sorted((workflow_folder() / "workflow" / "experiments").glob("*.yaml"))}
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


def run_snakemake(settings: dict[str, Any], options: list[str]) -> NoReturn:
    """Becomes Snakemake. Cluster jobs read the config again, so they get a copy that later edits do not reach."""
    copy = Path(".snakemake", "planted", digest(settings), "config.json").absolute()
    write_json(copy, settings)
    folder = workflow_folder()
    options = [
        _bundled_profile(option) if before == "--profile" else option
        for before, option in zip(["", *options], options, strict=False)
    ]
    if not any(option.startswith(("--cores", "-c", "--jobs", "-j", "--profile", "--executor")) for option in options):
        options += ["--cores", "all"]
    command = [sys.executable, "-P", "-m", "snakemake", *options, "--snakefile", str(folder / "Snakefile")]
    if "--workflow-profile" not in options:
        command += ["--workflow-profile", str(folder / "profiles" / "default")]
    os.execv(sys.executable, [*command, "--configfile", str(copy)])


def _bundled_profile(name: str) -> str:
    bundled = workflow_folder() / name
    return str(bundled) if not Path(name).exists() and bundled.is_dir() else name
