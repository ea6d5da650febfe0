"""The jobs of the rationale study."""

from itertools import product

from planted.config.schema import Config
from planted.pipeline.battery_runs import add_attributions, add_batteries
from planted.pipeline.plan import Plan, Source
from planted.pipeline.shortcut_runs import add_runs
from planted.store.runs import Run
from planted.studies.rationales.records import SELECTED_SUFFIX, HumanRun, ValidityRun

_STAGES = "studies.rationales.stages"


def add_jobs(plan: Plan, config: Config) -> None:
    """Plans the study, on planted shortcuts or on human rationales."""
    exports = "eraser eraser-gold"
    if config.plants_shortcuts:
        read = "corpus verification perturbed attributions"
        tables = "rationales metric_validity verification"
        plan.conclude(__package__, _add_validity_runs(plan, config), reads=read, tables=tables, exports=exports)
    else:
        read = "corpus predictions perturbed attributions"
        plan.conclude(__package__, _add_human_runs(plan, config), reads=read, tables="rationales", exports=exports)


def _add_validity_runs(plan: Plan, config: Config) -> list[ValidityRun[str]]:
    """Plans the runs of a battery or of single shortcuts, and the perturbation of their explained examples."""
    planted_runs = add_batteries(plan, config, config.battery) if config.battery else add_runs(plan, config)
    settings = {"examples": config.examples, "level": config.level}
    runs = []
    for run in planted_runs:
        if config.battery:
            run.attributions = add_attributions(plan, run, config.methods, 0, config.examples, Source())
        rows = run.split or run.verification  # a battery has no split, and its verification holds the texts
        inputs = _perturbation_inputs(rows, run.attributions)
        perturbed = plan.measure(f"{_STAGES}:perturb_planted", run.checkpoint, run.seed, "perturbed", settings, inputs)
        runs.append(ValidityRun[str](**run.manifest_entry(), perturbed=perturbed))
    return runs


def _add_human_runs(plan: Plan, config: Config) -> list[HumanRun[str]]:
    """Plans a run for each data set, model and seed, and beside it a select-then-predict run if the config asks."""
    sources = {model.name: plan.trainable(model) for model in config.models}
    corpora = {dataset.name: plan.corpus(dataset) for dataset in config.datasets}
    runs = []
    for dataset, model, seed in product(corpora, sources, config.seeds):
        corpus = corpora[dataset]
        plain = Run[str](dataset=dataset, shortcut=None, model=model, seed=seed)
        examples = config.examples_by_method(plain.keys)
        if not examples:
            continue
        checkpoint = plan.clean_checkpoint(dataset, corpus, sources[model], seed)
        runs.append(_add_measurements(plan, config, plain, examples, corpus, checkpoint))
        if config.rationales.select_then_predict:
            selected = Run[str](dataset=dataset, shortcut=None, model=model + SELECTED_SUFFIX, seed=seed)
            checkpoint = _add_selected_training(plan, selected, corpus, sources[model])
            runs.append(_add_measurements(plan, config, selected, examples, corpus, checkpoint))
    return runs


def _add_selected_training(plan: Plan, run: Run[str], corpus: str, model: Source) -> str:
    """Plans the training of a select-then-predict model, and returns its checkpoint."""
    folder = f"checkpoints/{run.dataset}/clean/{run.model}/seed{run.seed}-*"
    settings = model.settings | {"seed": run.seed}
    inputs = model.inputs | {"corpus": corpus}
    return plan.add("train", f"{_STAGES}:train_selected", folder, settings, inputs, model.context)


def _add_measurements(
    plan: Plan, config: Config, run: Run[str], examples_by_method: dict[str, int], corpus: str, checkpoint: str
) -> HumanRun[str]:
    """Plans a checkpoint's attributions, predictions and perturbations, and returns the run with all of them."""
    attributions = plan.attributions(checkpoint, run.seed, corpus, examples_by_method)
    predictions = plan.predictions(checkpoint, run.seed, corpus)

    options = config.rationales.hashed_settings(exclude={"select_then_predict"})
    settings = {"examples": max(examples_by_method.values()), **options}
    inputs = _perturbation_inputs(corpus, attributions)
    perturbed = plan.measure(f"{_STAGES}:perturb_human", checkpoint, run.seed, "perturbed", settings, inputs)
    return HumanRun(
        **run.keys,
        corpus=corpus,
        checkpoint=checkpoint,
        attributions=attributions,
        predictions=predictions,
        perturbed=perturbed,
    )


def _perturbation_inputs(rows: str, attributions: list[str]) -> dict[str, str]:
    """Returns the inputs of a perturbation job, under the names by which its stage finds them."""
    inputs = {"rows": rows}
    for number, file in enumerate(attributions):
        inputs[f"attributions-{number}"] = file
    return inputs
