"""The jobs behind verified shortcut runs."""

from planted.config.parts import Shortcut
from planted.config.schema import Config
from planted.pipeline.plan import Plan, Run


def add_runs(plan: Plan, config: Config) -> list[Run]:
    """A run for each data set, shortcut, model and seed, with the paths of its artifacts."""
    marks = config.verify.model_dump(exclude_none=True)
    stopping = config.verify.model_dump(exclude_none=True, include={"accuracy", "necessity", "sample"})
    allowed_loss = {"accuracy_loss": config.verify.accuracy_loss}
    runs = config.runs
    models, datasets = ({run[key] for run in runs} for key in ("model", "dataset"))
    sources = {model.name: plan.trainable(model) for model in config.models if model.name in models}
    corpora = {dataset.name: plan.corpus(dataset) for dataset in config.datasets if dataset.name in datasets}
    shortcuts = {shortcut.name: shortcut for shortcut in config.shortcuts}
    for run in runs:
        dataset, shortcut, seed = run["dataset"], shortcuts[run["shortcut"]], run["seed"]
        corpus, source, name = corpora[dataset], sources[run["model"]], "{dataset}/{shortcut}/{model}".format_map(run)
        split = _plant(plan, dataset, corpus, shortcut, seed)
        clean = plan.clean_checkpoint(dataset, corpus, source, seed)
        sampled = "epoch_rows" in source.settings["model"]
        settings = source.settings | {"seed": seed, "verify": stopping | (allowed_loss if sampled else {})}
        inputs = source.inputs | {"corpus": corpus, "split": split} | ({"clean": clean} if sampled else {})
        folder = f"checkpoints/{name}/seed{seed}-*"
        mixed = plan.add("train", "stages.train:mixed", folder, settings, inputs, source.context)
        run |= {"corpus": corpus, "split": split, "checkpoint": mixed, "clean_checkpoint": clean}

        settings = {"verify": marks, "seed": seed}
        inputs = {"corpus": corpus, "split": split, "clean": clean, "mixed": mixed}
        file = f"verification/{name}/seed{seed}-*.parquet"
        run["verification"] = plan.add("verify", "stages.verify:shortcut", file, settings, inputs, source.context)

        run["attributions"] = plan.attributions(run, split, config.examples_by_method(run))
        if shortcut.placebo and config.study == "shortcuts":  # no other study scores the placebo
            probes = config.examples_by_method(run, placebo=True)
            run["placebo_attributions"] = plan.attributions(run, split, probes, "placebo")
    return runs


def _plant(plan: Plan, dataset: str, corpus: str, shortcut: Shortcut, seed: int) -> str:
    unused = {"decoys", "max_distance"} if shortcut.kind == "single_token" else set()
    settings = {"shortcut": shortcut.model_dump(exclude_none=True, exclude={"name", *unused}), "seed": seed}
    folder = f"splits/{dataset}/{shortcut.name}/seed{seed}-*"
    return plan.add("plant", "stages.plant:plant", folder, settings, {"corpus": corpus}, {"name": shortcut.name})
