"""The jobs of the shortcut study, and those of `planted compare`."""

from itertools import pairwise

from planted.config.battery import looks
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.metrics.grouping import grouped
from planted.pipeline.battery_runs import add_attributions, add_batteries, add_copies
from planted.pipeline.plan import Plan, Run, Source
from planted.pipeline.shortcut_runs import add_runs

_TABLES, _PAGES = "verification shortcuts ranking costs", "findings.json verdict.json"


def add_jobs(plan: Plan, config: Config | Compare) -> None:
    if isinstance(config, Compare):
        runs = add_copies(plan, config)
    elif config.battery:
        runs = add_batteries(plan, config, config.battery)
    else:
        read = "corpus verification attributions placebo_attributions"
        return plan.conclude(__package__, add_runs(plan, config), read, _TABLES, _PAGES)
    for cell in grouped(runs, "dataset", "model").values():
        _add_race(plan, config, cell)
    return plan.conclude(__package__, runs, "corpus verification attributions", f"{_TABLES} controls", _PAGES)


def _add_race(plan: Plan, config: Config | Compare, runs: list[Run]) -> None:
    """Every look has jobs for all methods. From the second on, a `race` job tells them which have anything to do."""
    sizes, due = looks(config.examples, config.battery), dict[str, str]()
    for look, (start, end) in enumerate(pairwise([0, *sizes])):
        for run in runs:
            more = Source(inputs=due, context={"look": look})
            run.setdefault("attributions", []).extend(add_attributions(plan, run, config.methods, start, end, more))
        if end < sizes[-1]:
            inputs = {f"verification{at}": run["verification"] for at, run in enumerate(runs)}
            for at, run in enumerate(runs):
                inputs |= {f"attributions{at}-{number}": file for number, file in enumerate(run["attributions"])}
            settings = {"looks": sizes, "margin": config.margin, "level": config.level, "runs": len(runs)}
            pattern = "measurements/{dataset}/{shortcut}/{model}/race-*.parquet".format_map(runs[0])
            due = {"race": plan.add("race", "studies.shortcuts.stages:next_look", pattern, settings, inputs)}
