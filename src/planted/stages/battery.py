"""The stages that teach and verify a battery, for a model that is trained here or for a copy of the user's."""

from dataclasses import replace

from planted.comparing.battery import Battery
from planted.comparing.deletion import deletion_curves, texts_of_seed
from planted.comparing.patching import teach_patch
from planted.comparing.teaching import EPOCHS, copyable, teach, teach_copy, with_gentler_rate
from planted.comparing.truth import NO_DRIFT, measure_task, verify_battery
from planted.config.battery import BatteryOptions
from planted.config.parts import Model
from planted.config.sizes import MAX_EPOCHS
from planted.data.rows import read_splits
from planted.models.devices import training_precision
from planted.models.precision import frozen
from planted.pipeline.jobs import Job
from planted.stages.models import PATCH, classifier, ran_on, store_table, subject
from planted.stages.train import recipe, store_model, untrained
from planted.store.files import record_of


def train(job: Job) -> None:
    """Trains a model of the config on its task and a battery together, and stores it."""
    model = untrained(job)
    model_config = Model(**job.context["model"])
    max_epochs = model_config.max_epochs or max(MAX_EPOCHS, model_config.epochs or 0)
    min_epochs = min(model_config.epochs or EPOCHS, max_epochs)
    battery_recipe = replace(recipe(job, model), epochs=min_epochs, max_epochs=max_epochs)
    if model_config.pretrained and not model_config.learning_rate:
        battery_recipe = with_gentler_rate(battery_recipe)
    splits = read_splits(job.input("corpus"), ("train", "validation"))
    taught = teach(model, splits, BatteryOptions(**job.settings["battery"]), battery_recipe)
    store_model(job, taught.model, **taught.facts())


def copy(job: Job) -> None:
    """Teaches a battery to a copy of the user's model, and stores the copy."""
    original = frozen(copyable(subject(job)))
    training_precision(original.device)
    options = BatteryOptions(**job.settings["battery"])
    splits = read_splits(job.input("corpus"), ("train", "validation"))
    taught = teach_copy(original, splits, options, job.settings["epochs"], job.seed, job.scratch)
    store_model(job, taught.model, **taught.facts())


def patch(job: Job) -> None:
    """Teaches a battery to the user's frozen model, and stores only the patch."""
    original = frozen(copyable(subject(job)))
    splits = read_splits(job.input("corpus"), ("train",))
    taught = teach_patch(original, splits, BatteryOptions(**job.settings["battery"]), job.seed, job.settings["adapts"])
    facts = taught.facts() | ran_on(original) | {"labels": original.labels, "architecture": original.architecture}
    with job.write_folder(**facts) as folder:
        taught.patch.save(folder)


def verify(job: Job) -> None:
    """Checks a taught model's truth tables, and stores the test texts on which they hold."""
    splits = read_splits(job.input("corpus"), ("train", "test"))
    if job.has(PATCH):
        model = copyable(subject(job))
        task_figures = NO_DRIFT
    else:
        model = frozen(classifier(job, "mixed"))
        is_copy = job.has("source") or job.has("subject")
        task_figures = measure_task(model, splits["test"], frozen(copyable(subject(job))) if is_copy else None)
    battery = Battery(**job.facts(PATCH if job.has(PATCH) else "mixed")["battery"])
    options = BatteryOptions(**job.settings["battery"])
    verified_texts = verify_battery(model, battery, splits, options, job.seed, task_figures)
    store_table(job, model, verified_texts, **record_of(verified_texts))


def deletion(job: Job) -> None:
    """Stores what deleting each method's top words does to the user's model, on one seed's share of the test texts."""
    model = frozen(copyable(subject(job)))
    settings = job.settings
    test = read_splits(job.input("corpus"), ("test",))["test"]
    rows = texts_of_seed(test, settings["position"], settings["count"])
    store_table(job, model, deletion_curves(model, rows, settings["methods"], job.seed, settings["precision"]))
