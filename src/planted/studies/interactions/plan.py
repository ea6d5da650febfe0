"""The jobs of the interaction study."""

from itertools import product
from pathlib import Path
from typing import Any

from planted.config.methods import parse_method
from planted.config.parts import SPANEX_HALVES, Dataset
from planted.config.schema import Config
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Run, Source
from planted.studies.interactions.method_names import parse_pair_method

_STAGE = "studies.interactions.stages:"


def add_jobs(plan: Plan, config: Config) -> None:
    needs = Source(context={"needs_pairs": config.interactions.perturbation})
    sources = {model.name: plan.trainable(model) | needs for model in config.models}
    runs: list[Run] = []
    for dataset in config.datasets:
        human = _spanex(plan, dataset) if dataset.spanex else None
        corpus = plan.corpus(dataset) if dataset.sources or not human else human
        for (model, source), seed in product(sources.items(), config.seeds):
            run = {"dataset": dataset.name, "model": model, "seed": seed, "corpus": corpus}
            if config.interactions.planted:
                runs.append(_planted(plan, config, run, source))
            if config.interactions.perturbation or human:
                runs.append(_real(plan, config, run | {"examples": human or corpus, "human": bool(human)}, source))
    read = "interactions verification predictions perturbed examples"
    plan.conclude(__package__, runs, read, "interactions annotators verification")


def _spanex(plan: Plan, dataset: Dataset) -> str:
    name, folder = dataset.spanex or "", f"corpora/{dataset.name}.spanex-*"
    if name in SPANEX_HALVES and not Path(name).exists():
        wanted = {"hub": "copenlu/spanex", "file": f"{name}.jsonl"}
        inputs = {"fetched": plan.fetch("hub_file", "spanex", wanted)}
        return plan.add("corpus", f"{_STAGE}read_spanex", folder, {}, inputs)
    settings = {"spanex": plan.content("data", existing(name, dataset.name, folder=True))}
    return plan.add("corpus", f"{_STAGE}read_spanex", folder, settings, {}, {"file": name})


def _planted(plan: Plan, config: Config, run: Run, source: Source) -> Run:
    rule = config.interactions.rule or "pair"
    name, run = f"{run['dataset']}/{rule}/{run['model']}/seed{run['seed']}", run | {"shortcut": rule}
    seeded = {"seed": run["seed"]}
    marks = seeded | {"verify": {"synthetic_accuracy": config.verify.accuracy, "holds": config.interactions.holds}}
    folder = "splits/{dataset}/{shortcut}/seed{seed}-*".format_map(run)
    split = plan.add("plant", f"{_STAGE}plant", folder, seeded | {"rule": rule}, {"corpus": run["corpus"]})
    inputs = source.inputs | {"corpus": run["corpus"], "split": split}
    mixed = plan.add(
        "train", f"{_STAGE}train", f"checkpoints/{name}-*", source.settings | marks, inputs, source.context
    )
    inputs = {"split": split, "mixed": mixed}
    checked = plan.add("verify", f"{_STAGE}verify", f"verification/{name}-*.parquet", marks, inputs, source.context)
    run = run | {"examples": checked if rule == "spans" else split, "checkpoint": mixed, "verification": checked}
    return run | {"interactions": _extract(plan, config, run, split)}


def _real(plan: Plan, config: Config, run: Run, source: Source) -> Run:
    checkpoint = plan.clean_checkpoint(run["dataset"], run["corpus"], source, run["seed"])
    run = run | {"shortcut": None, "checkpoint": checkpoint}
    run["predictions"] = plan.predictions(run["checkpoint"], run["seed"], run["corpus"])
    run["interactions"] = _extract(plan, config, run, run["corpus"])
    inputs = {"rows": run["examples"]} | {f"pairs-{at}": file for at, file in enumerate(run["interactions"])}
    run["perturbed"] = plan.measure(
        f"{_STAGE}mask_pairs", run["checkpoint"], run["seed"], "perturbed", {"examples": config.examples}, inputs
    )
    return run


def _extract(plan: Plan, config: Config, run: Run, training: str) -> list[str]:
    files = []
    for method in map(parse_pair_method, config.methods):
        settings: dict[str, Any] = {"pairs": method.name, "examples": config.examples}
        inputs, inner = {"rows": run["examples"]}, method
        if "head" in method.options:
            settings["layer"], inputs["training"] = config.interactions.layer, training
        if salience := method.options.get("salience"):
            inner = parse_method(salience)
        settings |= plan.function(inner)
        modules = [each.module for each in (method, inner)]
        files.append(
            plan.measure(
                f"{_STAGE}extract_pairs",
                run["checkpoint"],
                run["seed"],
                method.group,
                settings,
                inputs,
                modules=modules,
            )
        )
    return files
