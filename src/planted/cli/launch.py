"""Starts the Snakemake workflow: for the config that `planted run` names, or for a command such as `compare`."""

import os
from pathlib import Path
from typing import Any, NoReturn

import typer

from planted.config.load import check_config, read_settings
from planted.config.verbs import Audit, Verb
from planted.errors import PlantedError
from planted.pipeline.adapter import call_snakemake, run_snakemake
from planted.pipeline.bundled import find_config, usual_results
from planted.pipeline.cache import verb_results
from planted.pipeline.finished import FinishedRun
from planted.pipeline.jobs import STATE
from planted.pipeline.plan import make_plan
from planted.progress import log
from planted.store.files import check_folder, digest

_INPUT_ERROR = 2  # the exit status for a fault in the input or the set-up
_OTHER_ERROR = 1
_VERBOSE = "PLANTED_VERBOSE"
_MOST_THREADS = 8  # for one job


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


class Launcher:
    """Runs the jobs of an audit, comparison or repair, and exits if one fails.

    The jobs write under `results`, and never into `out`, which only gives the run its name. With `threads` of None, a
    job that runs alone on this machine gets all of its cores, and any other job one.
    """

    def __init__(self, out: Path, results: Path | None, threads: int | None, profile: str | None) -> None:
        self._out, self._threads, self._profile = out, threads, profile
        if profile:  # a cluster's nodes share the working folder, and need not share the cache
            self._results = (results or usual_results()).expanduser()
        else:
            self._results = (results or verb_results()).expanduser().absolute()

    def __call__(self, config: Verb) -> FinishedRun:
        """Runs all of the verb's jobs."""
        settings = self._settings(config)
        # An audit's exit status must come from this run.
        options = ["--forcerun", "probe"] if isinstance(config, Audit) else []
        self._run(settings, options)
        return FinishedRun(self._results, settings["name"])

    def until(self, config: Verb, part: str) -> Path:
        """Runs the job whose setting `part` is this one, with those that it needs, and returns its output."""
        settings = self._settings(config)
        jobs = make_plan(check_config(settings)).jobs.values()
        [target] = [job.path for job in jobs if job.settings.get("part") == part]
        self._run(settings, [], target)
        check_folder(target)
        return target

    def _settings(self, config: Verb) -> dict[str, Any]:
        threads = self._threads or 1
        if not self._threads and not self._profile and config.runs_one_job_at_a_time:
            threads = min(_available_cores(), _MOST_THREADS)
        name = f"{config.study}-{digest(str(self._out.resolve()))}"
        return config.model_dump() | {"name": name, "results": str(self._results), "threads": threads}

    def _run(self, settings: dict[str, Any], options: list[str], target: Path | None = None) -> None:
        check_config(settings)
        cores = max(_available_cores(), settings["threads"])
        place = ["--profile", self._profile] if self._profile else ["--cores", str(cores)]
        is_quiet = not (self._profile or os.environ.get(_VERBOSE))  # the jobs tell their own progress and failures
        home = None if self._profile else self._results / STATE
        status = call_snakemake(settings, [*place, *options], target, home, is_quiet)
        if status not in (0, _INPUT_ERROR) and is_quiet:
            log.error("The work has stopped, and a new run goes on from here. %s=1 shows the workflow's log.", _VERBOSE)
        if status != 0:
            raise typer.Exit(_INPUT_ERROR if status == _INPUT_ERROR else _OTHER_ERROR)


def _available_cores() -> int:
    """Returns the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
