"""The jobs of the shortcut study, and those of `planted compare`."""

from itertools import pairwise

from planted.config.battery import looks
from planted.config.methods import group_methods
from planted.config.schema import Compare, Config
from planted.metrics.grouping import grouped
from planted.pipeline.battery_runs import add_batteries, add_copies, model_context
from planted.pipeline.plan import Plan, Run, Source, run_folder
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
            inputs = {"source": run["checkpoint"], "rows": run["verification"], **due}
            model = Source({}, inputs, model_context(plan, run) | {"look": look})
            for first in range(start, end, config.shard_examples):
                rows = {"start": first, "examples": min(first + config.shard_examples, end), "seed": run["seed"]}
                run.setdefault("attributions", []).extend(
                    plan.explain(f"attributions/{run_folder(run)}", group, methods, rows, model)
                    for group, methods in group_methods(config.methods).items()
                )
        if end < sizes[-1]:
            inputs = {f"verification{at}": run["verification"] for at, run in enumerate(runs)}
            for at, run in enumerate(runs):
                inputs |= {f"attributions{at}-{number}": file for number, file in enumerate(run["attributions"])}
            settings = {"looks": sizes, "margin": config.margin, "level": config.level, "runs": len(runs)}
            pattern = "measurements/{dataset}/{shortcut}/{model}/race-*.parquet".format_map(runs[0])
            due = {"race": plan.add("race", "studies.shortcuts.stages:next_look", pattern, settings, inputs)}
