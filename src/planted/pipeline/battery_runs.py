"""Plans the jobs that teach a battery to models, verify it, and explain the verified texts."""

from itertools import product

from planted.config.battery import BatteryOptions
from planted.config.methods import group_methods, parse_method
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.pipeline.audit import subject_source
from planted.pipeline.naming import name_hash
from planted.pipeline.plan import Plan, Source, run_folder
from planted.store.runs import PlantedRun, Run

# A job is given only the options that it uses, so that changing another does not run it again.
_TRAINING_OPTIONS = {"kinds", "words", "lessons"}
_VERIFICATION_OPTIONS = {"trials", "holds"}
_PATCH_STAGE = "stages.battery:patch"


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


def add_compared(plan: Plan, config: Compare) -> list[PlantedRun[str]]:
    """Plans, for each seed, the teaching of the user's model, its verification, and deletion on unedited texts."""
    original = subject_source(plan, config)
    corpus = plan.corpus(config.dataset, "stages.corpus:for_repair", repair=True)
    runs = []
    for position, seed in enumerate(config.seeds):
        run: Run[str] = Run(dataset=config.dataset.name, shortcut="battery", model=config.model_name, seed=seed)
        if config.patches:
            start = original | Source({"adapts": config.plant == "adapter"})
            planted = _add_run(plan, run, corpus, config.battery, _PATCH_STAGE, start, original)
        else:
            start = original | Source({"epochs": config.epochs})
            planted = _add_run(plan, run, corpus, config.battery, "stages.battery:copy", start, original)
        if config.real_text_methods:
            planted.deletion = _add_deletion(plan, config, planted, position, original)
        runs.append(planted)
    return runs


def _add_deletion(plan: Plan, config: Compare, run: PlantedRun[str], position: int, original: Source) -> str:
    """Plans the deletion curves on the share of the test texts that belongs to the seed at this `position`."""
    methods = [parse_method(name) for name in config.real_text_methods]
    settings = {
        "methods": config.real_text_methods,
        "functions": [plan.function(method) for method in methods],
        "precision": config.precision,
        "position": position,
        "count": config.real_texts,
        "seed": run.seed,
    }
    model_hash = name_hash(original.settings, original.inputs)
    name = f"measurements/{run.dataset}/deletion/{run.model}/seed{run.seed}-{model_hash}/curves"
    source = original | Source(settings, {"corpus": run.corpus})
    return plan.measure_from("stages.battery:deletion", name, source, *sorted({method.module for method in methods}))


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
        {"corpus": corpus, **original.inputs, "patch" if stage == _PATCH_STAGE else "mixed": checkpoint},
        original.context | plan.hardware | plan.model_context(checkpoint),
    )
    return PlantedRun(**run.keys, corpus=corpus, checkpoint=checkpoint, verification=verification)


def add_attributions(
    plan: Plan, run: PlantedRun[str], methods: list[str], start: int, end: int, more: Source
) -> list[str]:
    """Plans the methods on the run's verified texts from `start` up to `end`, and returns their files.

    There is a job for each shard of texts and each group of methods. `more` is added to the inputs and context of each.
    """
    if isinstance(plan.config, Compare) and plan.config.patches:
        taught = subject_source(plan, plan.config) | Source(inputs={"patch": run.checkpoint})
    else:
        taught = Source(inputs={"source": run.checkpoint})
    model = taught | Source({}, {"rows": run.verification}, plan.model_context(run.checkpoint)) | more
    folder = f"attributions/{run_folder(run.checkpoint)}"
    shard_size = plan.config.shard_examples
    files = []
    for shard_start in range(start, end, shard_size):
        rows = {"start": shard_start, "examples": min(shard_start + shard_size, end), "seed": run.seed}
        for group, members in group_methods(methods).items():
            files.append(plan.explain(folder, group, members, rows, model))
    return files
