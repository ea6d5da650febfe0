"""The jobs of the shortcut study."""

from itertools import product
from typing import Any

from planted.config.methods import group_methods
from planted.config.schema import Config, Shortcut
from planted.store.files import digest
from planted.studies.plan import Plan, Source


def add_jobs(plan: Plan, config: Config) -> None:
    marks = config.verify.model_dump()
    stopping = config.verify.model_dump(include={"accuracy", "necessity"})
    groups = group_methods(config.methods)
    sources = {model.name: plan.trainable(model) for model in config.models}
    corpora = {dataset.name: plan.corpus(dataset) for dataset in config.datasets}
    runs: list[dict[str, Any]] = []
    for (dataset, corpus), shortcut, model, seed in product(corpora.items(), config.shortcuts, sources, config.seeds):
        source, run = sources[model], f"{dataset}/{shortcut.name}/{model}/seed{seed}"
        split = _plant(plan, dataset, corpus, shortcut, seed)
        settings, inputs = source.settings | {"seed": seed}, source.inputs | {"corpus": corpus}
        folder = f"checkpoints/{dataset}/clean/{model}/seed{seed}-*"
        clean = plan.add("train", "shortcuts.train:clean", folder, settings, inputs, source.context)
        settings, inputs = settings | {"verify": stopping}, inputs | {"split": split}
        mixed = plan.add("train", "shortcuts.train:mixed", f"checkpoints/{run}-*", settings, inputs, source.context)

        entry = {"dataset": dataset, "shortcut": shortcut.name, "model": model, "seed": seed, "corpus": corpus}
        entry |= {"split": split, "checkpoint": mixed, "clean_checkpoint": clean}
        settings = {"verify": marks, "seed": seed}
        inputs = {"corpus": corpus, "split": split, "clean": clean, "mixed": mixed}
        file = f"verification/{run}-*.parquet"
        entry["verification"] = plan.add("verify", "shortcuts.verify:run", file, settings, inputs, source.context)

        folder = f"attributions/{run}-{mixed.rpartition('-')[2]}"
        explained = Source({}, {"source": mixed, "rows": split}, {"model": source.context["model"]})
        sets = [("attributions", "", "test"), *[("placebo_attributions", "placebo-", "placebo")] * shortcut.placebo]
        for key, prefix, name in sets:
            rows = {"file": f"{name}.parquet", "examples": config.examples, "seed": seed}
            entry[key] = [plan.explain(folder, prefix + group, groups[group], rows, explained) for group in groups]
        runs.append(entry)

    files = [file for run in runs for key in ("attributions", "placebo_attributions") for file in run.get(key, ())]
    files += [run["verification"] for run in runs] + list(corpora.values())
    manifest = {"config": config.model_dump(), "runs": runs, "artifacts": sorted(plan.jobs)}
    stamp = f"{plan.report}/.stamp-{digest(manifest)}"
    plan.add("score", "shortcuts.score:run", f"{stamp}.scores", manifest, {file: file for file in files})
    plan.add("report", "shortcuts.report:run", f"{stamp}.report", {}, {"scores": f"{stamp}.scores"})


def _plant(plan: Plan, dataset: str, corpus: str, shortcut: Shortcut, seed: int) -> str:
    unused = {"decoys", "max_distance"} if shortcut.kind == "single_token" else set()
    settings = {"shortcut": shortcut.model_dump(exclude_none=True, exclude={"name", *unused}), "seed": seed}
    folder = f"splits/{dataset}/{shortcut.name}/seed{seed}-*"
    return plan.add("plant", "shortcuts.plant:run", folder, settings, {"corpus": corpus}, {"name": shortcut.name})
