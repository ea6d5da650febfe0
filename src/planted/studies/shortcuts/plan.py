"""The jobs of the shortcut study."""

from planted.config.schema import Config
from planted.studies.plan import Plan
from planted.studies.planting.plan import add_runs


def add_jobs(plan: Plan, config: Config) -> None:
    runs = add_runs(plan, config)
    files = [file for run in runs for key in ("attributions", "placebo_attributions") for file in run.get(key, ())]
    files += [run[key] for run in runs for key in ("verification", "corpus")]
    plan.conclude("shortcuts", runs, files, ["verification", "shortcuts", "ranking", "costs"])
