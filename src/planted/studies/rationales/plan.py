"""The jobs of the rationale study."""

from itertools import product

from planted.config.schema import Config
from planted.pipeline.battery_runs import add_attributions, add_batteries
from planted.pipeline.plan import Plan, Run, Source
from planted.pipeline.shortcut_runs import add_runs


def add_jobs(plan: Plan, config: Config) -> None:
    if config.plants_shortcuts:
        runs, tables = _planted_runs(plan, config), "rationales metric_validity verification"
    else:
        runs, tables = _human_runs(plan, config), "rationales"
    plan.conclude(__package__, runs, "corpus verification predictions perturbed attributions", tables)


def _planted_runs(plan: Plan, config: Config) -> list[Run]:
    planted = add_batteries(plan, config, config.battery) if config.battery else add_runs(plan, config)
    runs = []
    for each in planted:
        if config.battery:
            each.attributions = add_attributions(plan, each, config.methods, 0, config.examples, Source())
        runs.append(run := each.manifest_entry())
        settings = {"examples": config.examples, "level": config.level}
        inputs = {"rows": run["verification" if config.battery else "split"], **_named(run["attributions"])}
        run["perturbed"] = plan.measure(
            "studies.rationales.stages:perturb_planted", run["checkpoint"], run["seed"], "perturbed", settings, inputs
        )
    return runs


def _human_runs(plan: Plan, config: Config) -> list[Run]:
    sources = {model.name: plan.trainable(model) for model in config.models}
    corpora = {dataset.name: plan.corpus(dataset) for dataset in config.datasets}
    runs = []
    kinds = (False, True) if config.rationales.select_then_predict else (False,)
    for (dataset, corpus), (model, source), seed, selects in product(
        corpora.items(), sources.items(), config.seeds, kinds
    ):
        run: Run = {"dataset": dataset, "shortcut": None, "model": model, "seed": seed, "corpus": corpus}
        if selects:
            run["model"] += ".selected"
            folder = "checkpoints/{dataset}/clean/{model}/seed{seed}-*".format_map(run)
            given = source | Source({"seed": seed}, {"corpus": corpus})
            stage = "studies.rationales.stages:train_selected"
            run["checkpoint"] = plan.add("train", stage, folder, given.settings, given.inputs, given.context)
        else:
            run["checkpoint"] = plan.clean_checkpoint(dataset, corpus, source, seed)
        run["attributions"] = plan.attributions(
            run["checkpoint"], run["seed"], corpus, dict.fromkeys(config.methods, config.examples)
        )
        run["predictions"] = plan.predictions(run["checkpoint"], run["seed"], run["corpus"])
        settings = {
            "examples": config.examples,
            **config.rationales.model_dump(exclude_none=True, exclude={"select_then_predict"}),
        }
        inputs = {"rows": corpus, **_named(run["attributions"])}
        run["perturbed"] = plan.measure(
            "studies.rationales.stages:perturb_human", run["checkpoint"], run["seed"], "perturbed", settings, inputs
        )
        runs.append(run)
    return runs


def _named(files: list[str]) -> dict[str, str]:
    return {f"attributions-{number}": file for number, file in enumerate(files)}
