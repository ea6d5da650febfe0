"""Plans the jobs of the shortcut study, and those of `planted compare`."""

from itertools import pairwise

from planted.config.battery import interim_sizes
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.pipeline.battery_runs import add_attributions, add_batteries, add_compared
from planted.pipeline.plan import Plan, Source
from planted.pipeline.shortcut_runs import add_runs
from planted.store.runs import PlantedRun, group_by

_SCORING_PACKAGE = "planted.comparing"
_ARTIFACTS_READ = "corpus verification attributions placebo_attributions deletion"  # by scoring and the report
_TABLES = "verification shortcuts ranking costs"
_BATTERY_TABLES = f"{_TABLES} controls"
_PAGES = "findings.json verdict.json"


def add_jobs(plan: Plan, config: Config | Compare) -> None:
    """Plans the battery with its race or, for a config without a battery, the paper's protocol."""
    if isinstance(config, Compare):
        runs = add_compared(plan, config)
    elif config.battery:
        runs = add_batteries(plan, config, config.battery)
    else:
        runs = add_runs(plan, config)

    if config.battery:
        for model_runs in group_by(runs, lambda run: (run.dataset, run.model)).values():
            _add_race(plan, config, model_runs)
    tables = _BATTERY_TABLES if config.battery else _TABLES
    if isinstance(config, Compare):
        tables += " deletion"
    plan.conclude(_SCORING_PACKAGE, runs, reads=_ARTIFACTS_READ, tables=tables, pages=_PAGES)


def _add_race(plan: Plan, config: Config | Compare, runs: list[PlantedRun[str]]) -> None:
    """Plans the attributions for the seeds of one model, in rounds that each end with an interim analysis.

    Which methods will drop out is not known yet, so every round has jobs for all. From the second round on, they read
    the last analysis, and do nothing unless it lists their method.
    """
    sizes = interim_sizes(config.examples, config.battery)
    last_analysis: dict[str, str] = {}
    for round_number, (start, end) in enumerate(pairwise([0, *sizes])):
        race = Source(inputs=last_analysis, context={"look": round_number})
        for run in runs:
            run.attributions += add_attributions(plan, run, config.methods, start, end, race)
        if end < sizes[-1]:  # the final analysis is a part of scoring
            last_analysis = {"race": _add_interim_analysis(plan, config, runs, sizes)}


def _add_interim_analysis(plan: Plan, config: Config | Compare, runs: list[PlantedRun[str]], sizes: list[int]) -> str:
    """Plans the job that compares the methods on the attributions planned so far, and returns its output."""
    inputs = {}
    for index, run in enumerate(runs):
        inputs[f"verification{index}"] = run.verification
        for number, file in enumerate(run.attributions):
            inputs[f"attributions{index}-{number}"] = file
    # The names of stored artifacts are hashes of these keys, so the interim sizes stay under "looks".
    settings = {"looks": sizes, "margin": config.margin, "level": config.level, "runs": len(runs)}
    first = runs[0]
    pattern = f"measurements/{first.dataset}/{first.shortcut}/{first.model}/race-*.parquet"
    return plan.add("race", "studies.shortcuts.stages:interim_analysis", pattern, settings, inputs)
