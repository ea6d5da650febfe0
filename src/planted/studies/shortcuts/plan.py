"""The jobs of the shortcut study."""

from planted.config.schema import Config
from planted.pipeline.plan import Plan
from planted.pipeline.shortcut_runs import add_runs


def add_jobs(plan: Plan, config: Config) -> None:
    read, tables = "corpus verification attributions placebo_attributions", "verification shortcuts ranking costs"
    plan.conclude(__package__, add_runs(plan, config), read, tables, "findings.json verdict.json")
