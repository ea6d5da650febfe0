"""The stages of the guided study. Those that train open no test file."""

import shutil
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from planted.annotations.rationales import to_instances
from planted.config.auditing import Repairing
from planted.data.rows import Row, read_rows, read_splits, require_training_rows, write_splits
from planted.models.network import Network
from planted.models.precision import frozen
from planted.pipeline.jobs import Job
from planted.repairing.trainer import RepairTrainer
from planted.stages.models import classifier, in_chunks, on_device, store_table
from planted.stages.train import recipe, store_model, untrained
from planted.store.files import PARQUET_OPTIONS, RECORD, read_table
from planted.studies.guided import cfmnist
from planted.studies.guided.choice import IN_DISTRIBUTION, RANDOMISED, chosen_lambdas
from planted.studies.guided.cues import TextCues, marked_splits
from planted.studies.guided.evaluation import RELIANCE_SETS, TEST_SETS, Evaluation
from planted.studies.guided.image_evaluation import ImageEvaluation
from planted.studies.guided.image_files import read_images
from planted.studies.guided.image_network import ImageNetwork, load_image_network
from planted.studies.guided.text_evaluation import TextEvaluation
from planted.studies.guided.training import Lambdas, train_on_images, train_on_texts

_VALIDATION_SETS = {IN_DISTRIBUTION: "validation", RANDOMISED: "validation_randomised"}  # for each rule
_MIN_REMEDY_STEPS = 4


def plant_texts(job: Job) -> None:
    """Stores a corpus's splits with their cues marked, and the held-out ones also with the cues randomised."""
    [corpus] = job.artifacts("corpus")
    cues = TextCues.model_validate(job.settings)
    require_training_rows(corpus.record["sizes"]["train"])
    labels = corpus.record["labels"]
    splits = marked_splits(read_splits(job.input("corpus")), len(labels), cues, partial(to_instances, corpus))
    with job.write_folder(labels=labels, new_tokens=cues.new_tokens(len(labels))) as folder:
        write_splits(folder, splits)


def plant_images(job: Job) -> None:
    """Composes and stores the sets of cFMNIST images for one regime."""
    objects = read_images(job.source("objects"), "L", cfmnist.OBJECT_SIZE)
    backgrounds = read_images(job.source("backgrounds"), "RGB", cfmnist.SIZE)[0]
    design = cfmnist.Design.model_validate(job.settings)
    image_sets = dict(cfmnist.planted_sets(objects, backgrounds, design))
    sizes = {name: len(image_sets[name].labels) for name in ("train", "validation", "test")}
    with job.write_folder(labels=cfmnist.LABELS, sizes=sizes) as folder:
        for name, images in image_sets.items():
            pq.write_table(cfmnist.to_table(images), folder / f"{name}.parquet", **PARQUET_OPTIONS)


def train(job: Job) -> None:
    """Trains and stores a model with one objective, at the lambdas that are given or that a rule chooses from a sweep.

    If the other rule chose the same lambdas, its checkpoint is copied instead.
    """
    sweep = [checkpoint.record for checkpoint in job.artifacts("sweep")]
    lambdas = chosen_lambdas(sweep, job.settings["rule"]) if sweep else job.settings["lambdas"]
    if _other_rule_chose(job, lambdas):
        with job.write_folder(**job.as_copy(job.facts("other_rule"))) as folder:
            shutil.copytree(job.input("other_rule"), folder, ignore=shutil.ignore_patterns(RECORD), dirs_exist_ok=True)
        return

    fill = job.settings.get("fill", "blank")
    model: Network
    if job.has("corpus"):
        model = untrained(job)
        rows = read_rows(job.input("split") / "train.parquet")
        validation_rows = _read_text_sets(job, "split", _VALIDATION_SETS)
        history = train_on_texts(model, rows, validation_rows, lambdas, recipe(job, model), fill)
    else:
        architecture = job.settings["model"]["architecture"]
        model = on_device(job, lambda device: ImageNetwork(architecture, cfmnist.LABELS))
        [split] = job.artifacts("split")
        images = cfmnist.from_table(split.part("train"))
        validation_images = _read_image_sets(job, "split", _VALIDATION_SETS)
        history = train_on_images(model, images, validation_images, lambdas, recipe(job, model), fill)
    store_model(job, model, lambdas=lambdas, validation=history["epochs"][-1], training=history)


def remedy(job: Job) -> None:
    """Repairs the unguided model with one strategy of `planted repair`, and stores the result.

    The repair takes as many steps as the unguided model was trained for, at the same learning rate.
    """
    original = frozen(classifier(job))
    original_recipe = recipe(job, original)
    split_record = job.facts("split")
    unmarked_splits = {}
    for name, rows in read_splits(job.input("split"), ("train", "validation")).items():
        unmarked_splits[name] = [row._replace(spans=()) for row in rows]

    rows_seen = original_recipe.epochs * original_recipe.part * len(unmarked_splits["train"])
    steps = max(round(rows_seen / original_recipe.batch_size), _MIN_REMEDY_STEPS)
    cue_words = split_record["new_tokens"] or split_record["settings"]["words"]
    options = Repairing(own={"cue": cue_words}, steps=steps, seed=job.seed)
    corpus_record = {"labels": split_record["labels"], "problem": "classes"}

    trainer = RepairTrainer(original, unmarked_splits, corpus_record, options)
    model, _ = trainer.train(job.settings["objective"], "repaired", job.scratch, original_recipe.learning_rate)
    assert model is not None
    store_model(job, model, lambdas={}, validation={})


def on_texts(job: Job) -> None:
    """Evaluates a checkpoint of a text model, and stores the table."""
    if _other_rule_chose(job, job.facts("source")["lambdas"]):
        _copy_other_rules_evaluation(job)
        return
    model = classifier(job)
    test_sets = _read_text_sets(job, "rows", TEST_SETS)
    _store_evaluation(job, TextEvaluation(model, test_sets, job.settings["methods"], job.seed))


def on_images(job: Job) -> None:
    """Evaluates a checkpoint of an image model, and stores the table."""
    if _other_rule_chose(job, job.facts("source")["lambdas"]):
        _copy_other_rules_evaluation(job)
        return
    model = on_device(job, lambda device: load_image_network(job.input("source")))
    test_sets = _read_image_sets(job, "rows", TEST_SETS | RELIANCE_SETS)
    _store_evaluation(job, ImageEvaluation(model, test_sets, job.settings["methods"]))


def _other_rule_chose(job: Job, lambdas: Lambdas) -> bool:
    """Returns whether the job has the result for the other rule as an input, and that rule chose these lambdas too."""
    return job.has("other_rule") and job.facts("other_rule")["lambdas"] == lambdas


def _copy_other_rules_evaluation(job: Job) -> None:
    """Stores the table of the other rule's run as the job's own, for when the two runs have the same checkpoint."""
    job.write_table(read_table(job.input("other_rule")), **job.as_copy(job.facts("other_rule")))


def _store_evaluation(job: Job, evaluation: Evaluation) -> None:
    """Explains the test examples in chunks, and stores their rows after those of the accuracies."""
    requests = evaluation.requests(job.settings["examples"])
    chunks = in_chunks(job, requests, len(requests), lambda chunk, first: evaluation.explanation_table(chunk))
    table = pa.concat_tables([evaluation.accuracy_table(), *chunks])
    checkpoint_record = job.facts("source")
    training_facts = {key: checkpoint_record[key] for key in ("labels", "lambdas", "validation")}
    store_table(job, evaluation.model, table, **evaluation.summary(), **training_facts)


def _read_text_sets(job: Job, input_name: str, set_names: dict[str, str]) -> dict[str, list[Row]]:
    """Reads the sets that `set_names` has as values from one of the job's inputs, and returns them under its keys."""
    folder = job.input(input_name)
    return {key: read_rows(folder / f"{name}.parquet") for key, name in set_names.items()}


def _read_image_sets(job: Job, input_name: str, set_names: dict[str, str]) -> dict[str, cfmnist.ImageSet]:
    """Reads the sets that `set_names` has as values from one of the job's inputs, and returns them under its keys."""
    [split] = job.artifacts(input_name)
    return {key: cfmnist.from_table(split.part(name)) for key, name in set_names.items()}
