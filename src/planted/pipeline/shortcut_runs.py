"""Plans the jobs of the paper's protocol, in which each model is taught one rule."""

from planted.config.parts import Shortcut
from planted.config.schema import Config
from planted.pipeline.plan import Plan, Source
from planted.store.runs import PlantedRun, Run


def add_runs(plan: Plan, config: Config) -> list[PlantedRun[str]]:
    """Plans and returns a run for each data set, shortcut, model and seed that has a method to explain with."""
    runs: list[Run[str]] = [Run(**keys) for keys in config.runs]
    sources = {}
    for model in config.models:
        if any(run.model == model.name for run in runs):
            sources[model.name] = plan.trainable(model)
    corpora = {}
    for dataset in config.datasets:
        if any(run.dataset == dataset.name for run in runs):
            corpora[dataset.name] = plan.corpus(dataset)
    shortcuts = {shortcut.name: shortcut for shortcut in config.shortcuts}

    planned = []
    for run in runs:
        shortcut = shortcuts[str(run.shortcut)]
        planned.append(_add_run(plan, config, run, corpora[run.dataset], sources[run.model], shortcut))
    return planned


def _add_run(
    plan: Plan, config: Config, run: Run[str], corpus: str, model: Source, shortcut: Shortcut
) -> PlantedRun[str]:
    """Plans the planting, both trainings, the verification and the attributions, and returns the run with them."""
    name = f"{run.dataset}/{run.shortcut}/{run.model}/seed{run.seed}-*"
    split = _add_planting(plan, run, corpus, shortcut)
    clean = plan.clean_checkpoint(run.dataset, corpus, model, run.seed)

    stopping_thresholds = config.verify.hashed_settings(exclude={"clean_gap", "accuracy_loss"})
    training_inputs = model.inputs | {"corpus": corpus, "split": split}
    if "epoch_rows" in model.settings["model"]:  # short epochs go on until the clean model's accuracy is reached
        stopping_thresholds["accuracy_loss"] = config.verify.accuracy_loss
        training_inputs["clean"] = clean
    mixed = plan.add(
        "train",
        "stages.train:mixed",
        f"checkpoints/{name}",
        model.settings | {"seed": run.seed, "verify": stopping_thresholds},
        training_inputs,
        model.context,
    )
    verification = plan.add(
        "verify",
        "stages.verify:shortcut",
        f"verification/{name}.parquet",
        {"verify": config.verify.hashed_settings(), "seed": run.seed},
        {"corpus": corpus, "split": split, "clean": clean, "mixed": mixed},
        model.context,
    )

    planned = PlantedRun(
        **run.keys, corpus=corpus, split=split, checkpoint=mixed, clean_checkpoint=clean, verification=verification
    )
    planned.attributions = plan.attributions(mixed, run.seed, split, config.examples_by_method(run.keys))
    if shortcut.placebo and config.study == "shortcuts":  # no other study scores the placebo
        placebo_examples = config.examples_by_method(run.keys, placebo=True)
        planned.placebo_attributions = plan.attributions(mixed, run.seed, split, placebo_examples, "placebo")
    return planned


def _add_planting(plan: Plan, run: Run[str], corpus: str, shortcut: Shortcut) -> str:
    """Plans the job that plants the shortcut in the corpus, and returns its folder. All models share it."""
    no_effect = {"name"}  # these settings stay out of the folder's hash
    if shortcut.kind == "single_token":
        no_effect |= {"decoys", "max_distance"}
    settings = {"shortcut": shortcut.hashed_settings(exclude=no_effect), "seed": run.seed}
    folder = f"splits/{run.dataset}/{shortcut.name}/seed{run.seed}-*"
    return plan.add("plant", "stages.plant:plant", folder, settings, {"corpus": corpus}, {"name": shortcut.name})
