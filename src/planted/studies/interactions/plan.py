"""The jobs of the interaction study."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from planted.config.methods import parse_method
from planted.config.parts import SPANEX_HALVES, Dataset
from planted.config.schema import Config
from planted.pipeline.paths import existing
from planted.pipeline.plan import Plan, Source
from planted.store.runs import Run
from planted.studies.interactions.method_names import parse_pair_method
from planted.studies.interactions.runs import InteractionRun

_STAGES = "studies.interactions.stages"


def add_jobs(plan: Plan, config: Config) -> None:
    """Plans, for each data set, model and seed, a run on planted relations, a run on real pairs, or both."""
    options = config.interactions
    needs_pairs = Source(context={"needs_pairs": options.perturbation})
    model_sources = {model.name: plan.trainable(model) | needs_pairs for model in config.models}
    runs = []
    for dataset in config.datasets:
        spanex = _plan_spanex(plan, dataset.name, dataset.spanex) if dataset.spanex else None
        corpus = _plan_corpus(plan, dataset, spanex)
        for (model, source), seed in product(model_sources.items(), config.seeds):
            real_run: Run[str] = Run(dataset=dataset.name, shortcut=None, model=model, seed=seed)
            if options.planted:
                planted_run = replace(real_run, shortcut=options.rule)
                runs.append(_plan_planted_run(plan, config, planted_run, source, corpus))
            if options.perturbation or spanex:
                runs.append(_plan_real_run(plan, config, real_run, source, corpus, spanex))
    artifacts_read = "interactions verification predictions perturbed examples"
    tables_written = "interactions annotators verification"
    plan.conclude(__package__, runs, reads=artifacts_read, tables=tables_written)


def _plan_spanex(plan: Plan, dataset_name: str, spanex: str) -> str:
    """Plans reading SpanEx from the hub or from the user's file, and returns the name of that corpus."""
    stage = f"{_STAGES}:read_spanex"
    folder = f"corpora/{dataset_name}.spanex-*"
    if spanex in SPANEX_HALVES and not Path(spanex).exists():
        download = plan.fetch("hub_file", "spanex", {"hub": "copenlu/spanex", "file": f"{spanex}.jsonl"})
        return plan.add("corpus", stage, folder, {}, {"fetched": download})
    settings = {"spanex": plan.content("data", existing(spanex, dataset_name, folder=True))}
    return plan.add("corpus", stage, folder, settings, {}, {"file": spanex})


def _plan_corpus(plan: Plan, dataset: Dataset, spanex: str | None) -> str:
    """Returns the corpus that models are trained and tested on: the data set's own or, if it has none, SpanEx."""
    if spanex and not dataset.sources:
        return spanex
    return plan.corpus(dataset)


def _plan_planted_run(plan: Plan, config: Config, run: Run[str], model: Source, corpus: str) -> InteractionRun[str]:
    """Plans planting the relations, training a model on them, verifying it, and extracting each method's pairs."""
    split_folder = f"splits/{run.dataset}/{run.shortcut}/seed{run.seed}-*"
    split_settings = {"seed": run.seed, "rule": run.shortcut}
    split = plan.add("plant", f"{_STAGES}:plant", split_folder, split_settings, {"corpus": corpus})

    name = f"{run.dataset}/{run.shortcut}/{run.model}/seed{run.seed}"
    # No stage reads "synthetic_accuracy". It is part of the stored checkpoints' names, which would change without it.
    thresholds = {"synthetic_accuracy": config.verify.accuracy, "holds": config.interactions.holds}
    settings = {"seed": run.seed, "verify": thresholds}
    train_inputs = model.inputs | {"corpus": corpus, "split": split}
    checkpoint = plan.add(
        "train", f"{_STAGES}:train", f"checkpoints/{name}-*", model.settings | settings, train_inputs, model.context
    )
    verify_inputs = {"split": split, "mixed": checkpoint}
    verification = plan.add(
        "verify", f"{_STAGES}:verify", f"verification/{name}-*.parquet", settings, verify_inputs, model.context
    )

    # The verification's table holds the examples that passed it, and those are the ones to explain.
    planned = InteractionRun[str](
        **run.keys, corpus=corpus, examples=verification, checkpoint=checkpoint, verification=verification
    )
    planned.interactions = _plan_extraction(plan, config, planned, training_data=split)
    return planned


def _plan_real_run(
    plan: Plan, config: Config, run: Run[str], model: Source, corpus: str, spanex: str | None
) -> InteractionRun[str]:
    """Plans a model with nothing planted, its predictions, each method's pairs, and scoring those by masking."""
    checkpoint = plan.clean_checkpoint(run.dataset, corpus, model, run.seed)
    planned = InteractionRun[str](
        **run.keys, corpus=corpus, examples=spanex or corpus, checkpoint=checkpoint, human=spanex is not None
    )
    planned.predictions = plan.predictions(checkpoint, run.seed, corpus)
    planned.interactions = _plan_extraction(plan, config, planned, training_data=corpus)

    inputs = {"rows": planned.examples}
    for index, extracted in enumerate(planned.interactions):
        inputs[f"pairs-{index}"] = extracted
    settings = {"examples": config.examples}
    planned.perturbed = plan.measure(f"{_STAGES}:mask_pairs", checkpoint, run.seed, "perturbed", settings, inputs)
    return planned


def _plan_extraction(plan: Plan, config: Config, run: InteractionRun[str], training_data: str) -> list[str]:
    """Plans a table of extracted pairs for each method, and returns the tables' names.

    `training_data` is the folder of splits on which `louvain-mix` chooses its head.
    """
    stage = f"{_STAGES}:extract_pairs"
    tables = []
    for name in config.methods:
        method = parse_pair_method(name)
        settings: dict[str, Any] = {"pairs": method.name, "examples": config.examples}
        inputs = {"rows": run.examples}
        if "head" in method.options:
            settings["layer"] = config.interactions.layer
            inputs["training"] = training_data
        underlying_method = method
        if "salience" in method.options:
            underlying_method = parse_method(method.options["salience"])
        settings |= plan.function(underlying_method)
        modules = [method.module, underlying_method.module]
        tables.append(plan.measure(stage, run.checkpoint, run.seed, method.group, settings, inputs, modules=modules))
    return tables
