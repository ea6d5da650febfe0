"""The jobs behind models that have learnt the battery."""

from itertools import product

from planted.config.battery import BatteryOptions
from planted.config.methods import group_methods
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.pipeline.audit import subject_source
from planted.pipeline.plan import Plan, Source, run_folder
from planted.store.runs import PlantedRun, Run


def add_batteries(plan: Plan, config: Config, options: BatteryOptions) -> list[PlantedRun[str]]:
    """Plans a run for each data set, model and seed."""
    runs = []
    for dataset, model in product(config.datasets, config.models):
        corpus, source = plan.corpus(dataset), plan.trainable(model)
        settings = dict(source.settings)
        settings["trained"] = settings.pop("model")  # whose epochs follow other defaults than a plain model's
        start = Source(settings, source.inputs, source.context)
        for seed in config.seeds:
            cell: Run[str] = Run(dataset=dataset.name, shortcut="battery", model=model.name, seed=seed)
            runs.append(_add_run(plan, cell, corpus, options, "train", start, original=Source()))
    return runs


def add_copies(plan: Plan, config: Compare) -> list[PlantedRun[str]]:
    """Plans a run for each seed, with a copy of the user's model."""
    original = subject_source(plan, config)
    corpus = plan.corpus(config.dataset, "stages.corpus:for_repair", repair=True)
    start = original | Source({"epochs": config.epochs})
    runs = []
    for seed in config.seeds:
        cell: Run[str] = Run(dataset=config.dataset.name, shortcut="battery", model=config.model_name, seed=seed)
        runs.append(_add_run(plan, cell, corpus, config.battery, "copy", start, original))
    return runs


def _add_run(
    plan: Plan, cell: Run[str], corpus: str, options: BatteryOptions, stage: str, start: Source, original: Source
) -> PlantedRun[str]:
    """Plans the training of the model `start`, and its verification. A copy is held to its `original`."""
    name = f"{cell.dataset}/{cell.shortcut}/{cell.model}/seed{cell.seed}-*"
    teaching = {"seed": cell.seed, "battery": options.model_dump(include={"kinds", "words", "lessons"})}
    settings, inputs = start.settings | teaching, start.inputs | {"corpus": corpus}
    checkpoint = plan.add("train", f"stages.battery:{stage}", f"checkpoints/{name}", settings, inputs, start.context)

    checking = {"seed": cell.seed, "battery": options.model_dump(include={"trials", "holds"})}
    settings, inputs = original.settings | checking, {"corpus": corpus, **original.inputs, "mixed": checkpoint}
    context = original.context | plan.hardware | plan.model_context(checkpoint)
    verification = plan.add(
        "verify", "stages.battery:verify", f"verification/{name}.parquet", settings, inputs, context
    )
    return PlantedRun(**cell.keys, corpus=corpus, checkpoint=checkpoint, verification=verification)


def add_attributions(
    plan: Plan, run: PlantedRun[str], methods: list[str], start: int, end: int, more: Source
) -> list[str]:
    """Plans the methods on the run's verified texts from `start` up to `end`, and returns their files."""
    inputs = {"source": run.checkpoint, "rows": run.verification}
    model = Source({}, inputs, plan.model_context(run.checkpoint)) | more
    size, folder = plan.config.shard_examples, f"attributions/{run_folder(run.checkpoint)}"
    files = []
    for first in range(start, end, size):
        rows = {"start": first, "examples": min(first + size, end), "seed": run.seed}
        for group, members in group_methods(methods).items():
            files.append(plan.explain(folder, group, members, rows, model))
    return files
