"""The jobs of the shortcut study, and those of `planted compare`."""

from itertools import pairwise

from planted.config.battery import interim_sizes
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.pipeline.battery_runs import add_attributions, add_batteries, add_copies
from planted.pipeline.plan import Plan, Source
from planted.pipeline.shortcut_runs import add_runs
from planted.store.runs import PlantedRun, group_by

_PACKAGE = "planted.comparing"
_READ = "corpus verification attributions placebo_attributions"
_TABLES, _PAGES = "verification shortcuts ranking costs", "findings.json verdict.json"


def add_jobs(plan: Plan, config: Config | Compare) -> None:
    """Plans the battery with its race or, without one, the paper's protocol."""
    if isinstance(config, Compare):
        runs = add_copies(plan, config)
    elif config.battery:
        runs = add_batteries(plan, config, config.battery)
    else:
        plan.conclude(_PACKAGE, [run.manifest_entry() for run in add_runs(plan, config)], _READ, _TABLES, _PAGES)
        return
    for seeds in group_by(runs, lambda run: (run.dataset, run.model)).values():
        _add_race(plan, config, seeds)
    plan.conclude(_PACKAGE, [run.manifest_entry() for run in runs], _READ, f"{_TABLES} controls", _PAGES)


def _add_race(plan: Plan, config: Config | Compare, runs: list[PlantedRun[str]]) -> None:
    """Plans all methods for each round. From the second on, a `race` job tells them which have anything to do."""
    sizes = interim_sizes(config.examples, config.battery)
    race: dict[str, str] = {}
    for number, (start, end) in enumerate(pairwise([0, *sizes])):
        for run in runs:
            more = Source(inputs=race, context={"look": number})
            run.attributions += add_attributions(plan, run, config.methods, start, end, more)
        if end < sizes[-1]:
            race = {"race": _add_interim_analysis(plan, config, runs, sizes)}


def _add_interim_analysis(plan: Plan, config: Config | Compare, runs: list[PlantedRun[str]], sizes: list[int]) -> str:
    """Plans the job that compares the methods on the attributions planned so far."""
    inputs = {f"verification{index}": run.verification for index, run in enumerate(runs)}
    for index, run in enumerate(runs):
        inputs |= {f"attributions{index}-{number}": file for number, file in enumerate(run.attributions)}
    settings = {"looks": sizes, "margin": config.margin, "level": config.level, "runs": len(runs)}
    pattern = f"measurements/{runs[0].dataset}/{runs[0].shortcut}/{runs[0].model}/race-*.parquet"
    return plan.add("race", "studies.shortcuts.stages:next_look", pattern, settings, inputs)
