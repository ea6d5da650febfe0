"""The stages of the guided study. Those that train open no test file."""

import shutil
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

from planted.annotations.rationales import to_instances
from planted.config.auditing import Repairing
from planted.data.rows import Row, read_rows, read_splits, require_training_rows, write_splits
from planted.models.network import Network
from planted.models.precision import frozen
from planted.pipeline.jobs import Job
from planted.repairing.course import RepairTrainer
from planted.stages.models import classifier, in_chunks, on_device, store_table
from planted.stages.train import recipe, store_model, untrained
from planted.store.files import PARQUET_OPTIONS, RECORD, read_table
from planted.studies.guided import cfmnist, cues
from planted.studies.guided.choice import RULES, chosen_lambdas
from planted.studies.guided.evaluate import evaluate_images, evaluate_texts
from planted.studies.guided.evaluation import ALONE, SETS, Evaluation
from planted.studies.guided.image_files import Pictures, read_images
from planted.studies.guided.image_network import ImageNetwork, load_image_network
from planted.studies.guided.training import train_on_images, train_on_texts

_VALIDATION = dict(zip(RULES, ("validation", "validation_randomised"), strict=True))


def plant_texts(job: Job) -> None:
    [corpus], settings = job.artifacts("corpus"), cues.Cues.model_validate(job.settings)
    require_training_rows(corpus.record["sizes"]["train"])
    labels, splits = corpus.record["labels"], read_splits(job.input("corpus"))
    found = cues.marked_splits(splits, len(labels), settings, lambda name, most: to_instances(corpus, name, most))
    with job.write_folder(labels=labels, new_tokens=settings.new_tokens(len(labels))) as folder:
        write_splits(folder, found)


def plant_images(job: Job) -> None:
    objects = read_images(job.source("objects"), "L", 28)
    backgrounds = read_images(job.source("backgrounds"), "RGB", cfmnist.SIZE)[0]
    sets = dict(cfmnist.planted_sets(objects, backgrounds, cfmnist.Design.model_validate(job.settings)))
    sizes = {name: len(sets[name].labels) for name in ("train", "validation", "test")}
    with job.write_folder(labels=cfmnist.LABELS, sizes=sizes) as folder:
        for name, pictures in sets.items():
            pq.write_table(cfmnist.to_table(pictures), folder / f"{name}.parquet", **PARQUET_OPTIONS)


def train(job: Job) -> None:
    """One objective at one lambda, which is given or is chosen from a sweep."""
    sweep, settings = [each.record for each in job.artifacts("sweep")], job.settings
    lambdas = chosen_lambdas(sweep, settings["rule"]) if sweep else settings["lambdas"]
    if job.has("other_rule") and job.facts("other_rule")["lambdas"] == lambdas:
        with job.write_folder(**job.as_copy(job.facts("other_rule"))) as folder:
            shutil.copytree(job.input("other_rule"), folder, ignore=shutil.ignore_patterns(RECORD), dirs_exist_ok=True)
        return
    model: Network
    if job.has("corpus"):
        model, held_out = untrained(job), _texts(job, "split", _VALIDATION)
        rows = read_rows(job.input("split") / "train.parquet")
        history = train_on_texts(model, rows, held_out, lambdas, recipe(job, model))
    else:
        model = on_device(job, lambda _: ImageNetwork(settings["model"]["architecture"], cfmnist.LABELS))
        sets = _pictures(job, "split", _VALIDATION | {"train": "train"})
        history = train_on_images(model, sets.pop("train"), sets, lambdas, recipe(job, model))
    store_model(job, model, lambdas=lambdas, validation=history["epochs"][-1], training=history)


def remedy(job: Job) -> None:
    """`planted repair` with one strategy, for as many steps as the unguided model was trained, and at its rate."""
    original, split = frozen(classifier(job)), job.facts("split")
    how, splits = recipe(job, original), read_splits(job.input("split"), ("train", "validation"))
    options = Repairing(
        own={"cue": split["new_tokens"] or split["settings"]["words"]},
        steps=max(round(how.epochs * how.part * len(splits["train"]) / how.batch_size), 4),
        seed=job.seed,
    )
    unmarked = {name: [row._replace(spans=()) for row in rows] for name, rows in splits.items()}
    course = RepairTrainer(original, unmarked, {"labels": split["labels"], "problem": "classes"}, options)
    model = course.train(job.settings["objective"], "repaired", job.scratch, how.learning_rate)[0]
    assert model
    store_model(job, model, lambdas={}, validation={})


def on_texts(job: Job) -> None:
    methods = job.settings["methods"]
    _evaluate(job, lambda: evaluate_texts(classifier(job), _texts(job, "rows", SETS), methods, job.seed))


def on_images(job: Job) -> None:
    def evaluation() -> Evaluation:
        model = on_device(job, lambda _: load_image_network(job.input("source")))
        return evaluate_images(model, _pictures(job, "rows", SETS | ALONE), job.settings["methods"])

    _evaluate(job, evaluation)


def _evaluate(job: Job, make: Callable[[], Evaluation]) -> None:
    """Where both rules chose the same lambda, the two checkpoints are the same, and the other's table is copied."""
    trained = {key: job.facts("source")[key] for key in ("labels", "lambdas", "validation")}
    if job.has("other_rule") and job.facts("other_rule")["lambdas"] == trained["lambdas"]:
        return job.write_table(read_table(job.input("other_rule")), **job.as_copy(job.facts("other_rule")))
    evaluation = make()
    work = evaluation.work(job.settings["examples"])
    table = pa.concat_tables([evaluation.accuracies(), *in_chunks(job, work, len(work), evaluation.explain)])
    store_table(job, evaluation.model, table, **evaluation.summary(), **trained)


def _texts(job: Job, name: str, files: dict[str, str]) -> dict[str, list[Row]]:
    return {key: read_rows(job.input(name) / f"{file}.parquet") for key, file in files.items()}


def _pictures(job: Job, name: str, files: dict[str, str]) -> dict[str, Pictures]:
    return {key: cfmnist.to_pictures(job.artifacts(name)[0].part(file)) for key, file in files.items()}
