"""The jobs behind models that have learnt the battery."""

from itertools import product
from typing import Any

from planted.config.battery import BatteryOptions
from planted.config.methods import group_methods
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.pipeline.audit import subject_source
from planted.pipeline.plan import Plan, Run, Source, run_folder


def add_batteries(plan: Plan, config: Config, options: BatteryOptions) -> list[Run]:
    """A run for each data set, model and seed."""
    runs = []
    for dataset, model in product(config.datasets, config.models):
        corpus, source = plan.corpus(dataset), plan.trainable(model)
        settings = dict(source.settings)
        settings["trained"] = settings.pop("model")  # whose epochs follow other defaults than a plain model's
        for seed in config.seeds:
            run = {"dataset": dataset.name, "shortcut": "battery", "model": model.name, "seed": seed, "corpus": corpus}
            runs.append(_add(plan, run, options, "train", source, settings, Source()))
    return runs


def add_copies(plan: Plan, config: Compare) -> list[Run]:
    """A run for each seed, with a copy of the user's model."""
    source = subject_source(plan, config)
    corpus = plan.corpus(config.dataset, "stages.corpus:for_repair", repair=True)
    run = {"dataset": config.dataset.name, "shortcut": "battery", "model": config.model_name, "corpus": corpus}
    settings = source.settings | {"epochs": config.epochs}
    return [_add(plan, run | {"seed": seed}, config.battery, "copy", source, settings, source) for seed in config.seeds]


def _add(
    plan: Plan, run: Run, options: BatteryOptions, stage: str, source: Source, settings: dict[str, Any], held_to: Source
) -> Run:
    name, inputs = "{dataset}/{shortcut}/{model}/seed{seed}-*".format_map(run), {"corpus": run["corpus"]}
    settings = settings | {"seed": run["seed"], "battery": options.model_dump(include={"kinds", "words", "lessons"})}
    run["checkpoint"] = plan.add(
        "train", f"stages.battery:{stage}", f"checkpoints/{name}", settings, source.inputs | inputs, source.context
    )
    settings = held_to.settings | {"seed": run["seed"], "battery": options.model_dump(include={"trials", "holds"})}
    inputs |= held_to.inputs | {"mixed": run["checkpoint"]}
    context = held_to.context | plan.hardware | plan.model_context(run)
    return run | {
        "verification": plan.add(
            "verify", "stages.battery:verify", f"verification/{name}.parquet", settings, inputs, context
        )
    }


def add_attributions(plan: Plan, run: Run, methods: list[str], start: int, end: int, more: Source) -> list[str]:
    """On these of the run's verified texts."""
    model = Source({}, {"source": run["checkpoint"], "rows": run["verification"]}, plan.model_context(run)) | more
    size, folder = plan.config.shard_examples, f"attributions/{run_folder(run)}"
    return [
        plan.explain(folder, group, each, {"start": at, "examples": min(at + size, end), "seed": run["seed"]}, model)
        for at in range(start, end, size)
        for group, each in group_methods(methods).items()
    ]
