"""The jobs behind models that were taught one rule each, as in the paper's protocol."""

from planted.config.parts import Shortcut
from planted.config.schema import Config
from planted.pipeline.plan import Plan, Source
from planted.store.runs import PlantedRun, Run


def add_runs(plan: Plan, config: Config) -> list[PlantedRun[str]]:
    """Plans a run for each data set, shortcut, model and seed that has a method to explain with."""
    cells: list[Run[str]] = [Run(**keys) for keys in config.runs]
    models, datasets = {cell.model for cell in cells}, {cell.dataset for cell in cells}
    sources = {model.name: plan.trainable(model) for model in config.models if model.name in models}
    corpora = {dataset.name: plan.corpus(dataset) for dataset in config.datasets if dataset.name in datasets}
    shortcuts = {shortcut.name: shortcut for shortcut in config.shortcuts}
    return [
        _add_run(plan, config, cell, corpora[cell.dataset], sources[cell.model], shortcuts[str(cell.shortcut)])
        for cell in cells
    ]


def _add_run(
    plan: Plan, config: Config, cell: Run[str], corpus: str, model: Source, shortcut: Shortcut
) -> PlantedRun[str]:
    """Plans the planting, both trainings, the verification and the attributions of one run."""
    name = f"{cell.dataset}/{cell.shortcut}/{cell.model}/seed{cell.seed}-*"
    split = _plant(plan, cell.dataset, corpus, shortcut, cell.seed)
    clean = plan.clean_checkpoint(cell.dataset, corpus, model, cell.seed)

    stopping = config.verify.model_dump(exclude_none=True, include={"accuracy", "necessity", "sample"})
    inputs = model.inputs | {"corpus": corpus, "split": split}
    if "epoch_rows" in model.settings["model"]:  # short epochs go on until the clean model's accuracy is reached
        stopping["accuracy_loss"] = config.verify.accuracy_loss
        inputs["clean"] = clean
    settings = model.settings | {"seed": cell.seed, "verify": stopping}
    mixed = plan.add("train", "stages.train:mixed", f"checkpoints/{name}", settings, inputs, model.context)

    settings = {"verify": config.verify.model_dump(exclude_none=True), "seed": cell.seed}
    inputs = {"corpus": corpus, "split": split, "clean": clean, "mixed": mixed}
    file = f"verification/{name}.parquet"
    verification = plan.add("verify", "stages.verify:shortcut", file, settings, inputs, model.context)

    run = PlantedRun(
        **cell.keys, corpus=corpus, split=split, checkpoint=mixed, clean_checkpoint=clean, verification=verification
    )
    run.attributions = plan.attributions(mixed, cell.seed, split, config.examples_by_method(cell.keys))
    if shortcut.placebo and config.study == "shortcuts":  # no other study scores the placebo
        probes = config.examples_by_method(cell.keys, placebo=True)
        run.placebo_attributions = plan.attributions(mixed, cell.seed, split, probes, "placebo")
    return run


def _plant(plan: Plan, dataset: str, corpus: str, shortcut: Shortcut, seed: int) -> str:
    unused = {"decoys", "max_distance"} if shortcut.kind == "single_token" else set()
    settings = {"shortcut": shortcut.model_dump(exclude_none=True, exclude={"name", *unused}), "seed": seed}
    folder = f"splits/{dataset}/{shortcut.name}/seed{seed}-*"
    return plan.add("plant", "stages.plant:plant", folder, settings, {"corpus": corpus}, {"name": shortcut.name})
