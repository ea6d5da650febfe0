"""The jobs behind verified shortcut runs."""

from itertools import product
from typing import Any

from planted.config.methods import group_methods
from planted.config.parts import Shortcut
from planted.config.schema import Config
from planted.studies.plan import Plan, Source, run_folder


def add_runs(plan: Plan, config: Config) -> list[dict[str, Any]]:
    """A run for each data set, shortcut, model and seed, with the paths of its artifacts."""
    marks = config.verify.model_dump()
    stopping = config.verify.model_dump(include={"accuracy", "necessity"})
    groups = group_methods(config.methods)
    sources = {model.name: plan.trainable(model) for model in config.models}
    corpora = {dataset.name: plan.corpus(dataset) for dataset in config.datasets}
    runs: list[dict[str, Any]] = []
    for (dataset, corpus), shortcut, model, seed in product(corpora.items(), config.shortcuts, sources, config.seeds):
        source, run = sources[model], f"{dataset}/{shortcut.name}/{model}/seed{seed}"
        split = _plant(plan, dataset, corpus, shortcut, seed)
        clean = plan.clean_checkpoint(dataset, corpus, source, seed)
        settings = source.settings | {"seed": seed, "verify": stopping}
        inputs = source.inputs | {"corpus": corpus, "split": split}
        mixed = plan.add("train", "planting.train:mixed", f"checkpoints/{run}-*", settings, inputs, source.context)

        entry = {"dataset": dataset, "shortcut": shortcut.name, "model": model, "seed": seed, "corpus": corpus}
        entry |= {"split": split, "checkpoint": mixed, "clean_checkpoint": clean}
        settings = {"verify": marks, "seed": seed}
        inputs = {"corpus": corpus, "split": split, "clean": clean, "mixed": mixed}
        file = f"verification/{run}-*.parquet"
        entry["verification"] = plan.add("verify", "planting.verify:run", file, settings, inputs, source.context)

        folder = f"attributions/{run_folder(entry)}"
        explained = Source({}, {"source": mixed, "rows": split}, {"model": source.context["model"]})
        sets = [("attributions", "", "test"), *[("placebo_attributions", "placebo-", "placebo")] * shortcut.placebo]
        for key, prefix, name in sets:
            rows = {"file": f"{name}.parquet", "examples": config.examples, "seed": seed}
            entry[key] = [plan.explain(folder, prefix + group, groups[group], rows, explained) for group in groups]
        runs.append(entry)
    return runs


def _plant(plan: Plan, dataset: str, corpus: str, shortcut: Shortcut, seed: int) -> str:
    unused = {"decoys", "max_distance"} if shortcut.kind == "single_token" else set()
    settings = {"shortcut": shortcut.model_dump(exclude_none=True, exclude={"name", *unused}), "seed": seed}
    folder = f"splits/{dataset}/{shortcut.name}/seed{seed}-*"
    return plan.add("plant", "planting.plant:run", folder, settings, {"corpus": corpus}, {"name": shortcut.name})
