"""Plans the jobs that teach a battery to models, verify it, and explain the verified texts."""

from itertools import product

from planted.config.battery import BatteryOptions
from planted.config.methods import group_methods
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.pipeline.audit import subject_source
from planted.pipeline.plan import Plan, Source, run_folder
from planted.store.runs import PlantedRun, Run

# A job is given only the options that it uses, so that changing another does not run it again.
_TRAINING_OPTIONS = {"kinds", "words", "lessons"}
_VERIFICATION_OPTIONS = {"trials", "holds"}


def add_batteries(plan: Plan, config: Config, options: BatteryOptions) -> list[PlantedRun[str]]:
    """Plans a run for each data set, model and seed that teaches and verifies the battery, a set of planted rules."""
    runs = []
    for dataset, model in product(config.datasets, config.models):
        corpus = plan.corpus(dataset)
        source = plan.trainable(model)
        settings = dict(source.settings)
        # A battery trains a model for other default epochs, so the job hashes the model under a name of its own.
        settings["trained"] = settings.pop("model")
        start = Source(settings, source.inputs, source.context)
        for seed in config.seeds:
            run: Run[str] = Run(dataset=dataset.name, shortcut="battery", model=model.name, seed=seed)
            runs.append(_add_run(plan, run, corpus, options, "stages.battery:train", start, original=Source()))
    return runs


def add_copies(plan: Plan, config: Compare) -> list[PlantedRun[str]]:
    """Plans the training and verification of a copy of the user's model for each seed, and returns the runs."""
    original = subject_source(plan, config)
    corpus = plan.corpus(config.dataset, "stages.corpus:for_repair", repair=True)
    start = original | Source({"epochs": config.epochs})
    runs = []
    for seed in config.seeds:
        run: Run[str] = Run(dataset=config.dataset.name, shortcut="battery", model=config.model_name, seed=seed)
        runs.append(_add_run(plan, run, corpus, config.battery, "stages.battery:copy", start, original))
    return runs


def _add_run(
    plan: Plan, run: Run[str], corpus: str, options: BatteryOptions, stage: str, start: Source, original: Source
) -> PlantedRun[str]:
    """Plans the `stage` that trains the model `start`, and the verification, and returns the run with its artifacts.

    `original` is the user's model, from which a copy's drift is measured. It is empty for a model that is no copy.
    """
    name = f"{run.dataset}/{run.shortcut}/{run.model}/seed{run.seed}-*"
    checkpoint = plan.add(
        "train",
        stage,
        f"checkpoints/{name}",
        start.settings | {"seed": run.seed, "battery": options.model_dump(include=_TRAINING_OPTIONS)},
        start.inputs | {"corpus": corpus},
        start.context,
    )
    verification = plan.add(
        "verify",
        "stages.battery:verify",
        f"verification/{name}.parquet",
        original.settings | {"seed": run.seed, "battery": options.model_dump(include=_VERIFICATION_OPTIONS)},
        {"corpus": corpus, **original.inputs, "mixed": checkpoint},
        original.context | plan.hardware | plan.model_context(checkpoint),
    )
    return PlantedRun(**run.keys, corpus=corpus, checkpoint=checkpoint, verification=verification)


def add_attributions(
    plan: Plan, run: PlantedRun[str], methods: list[str], start: int, end: int, more: Source
) -> list[str]:
    """Plans the methods on the run's verified texts from `start` up to `end`, and returns their files.

    There is a job for each shard of texts and each group of methods. `more` is added to the inputs and context of each.
    """
    inputs = {"source": run.checkpoint, "rows": run.verification}
    model = Source({}, inputs, plan.model_context(run.checkpoint)) | more
    folder = f"attributions/{run_folder(run.checkpoint)}"
    shard_size = plan.config.shard_examples
    files = []
    for shard_start in range(start, end, shard_size):
        rows = {"start": shard_start, "examples": min(shard_start + shard_size, end), "seed": run.seed}
        for group, members in group_methods(methods).items():
            files.append(plan.explain(folder, group, members, rows, model))
    return files
