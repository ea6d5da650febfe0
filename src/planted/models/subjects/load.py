"""A model from wherever the user has it."""

import copy
import inspect
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from planted.config.load import check
from planted.config.subjects import ModelOptions
from planted.errors import PlantedError
from planted.models.devices import describe, pick_device, usual_state
from planted.models.network import frozen_copy
from planted.models.precision import frozen
from planted.models.subjects.causal import Causal, load_causal
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.estimator import Estimator, is_estimator
from planted.models.subjects.folders import loading, locate
from planted.models.subjects.function import Function
from planted.models.subjects.lstm import SETTINGS, load_lstm
from planted.models.subjects.subject import Subject
from planted.models.subjects.views import VIEWS, Views
from planted.store.files import write_json
from planted.store.user_code import imported, names_function, names_pickle, working_directory_on_path

DECISION = "decision.json"  # in a checkpoint that decides by a threshold
_NO_OPTIONS = ModelOptions()


@contextmanager
def opened(source: Any, device: str, options: ModelOptions = _NO_OPTIONS) -> Iterator[Subject]:
    """Loads a model for a call from Python. A network runs in torch's usual state, and a function in the caller's."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):  # the user's code may import more when it is called
            stack.enter_context(working_directory_on_path())
        source = _built(source)
        if _is_network(source):
            stack.enter_context(usual_state())
        subject = load_subject(source, options)
        if isinstance(subject, Classifier):
            subject.to(pick_device(device))
        yield subject


def open_causal(source: Any, device: str, revision: str | None = None) -> Causal:
    """Loads a language model. A caller's own stays where it is, in its own precision."""
    with usual_state():
        if isinstance(source, str | os.PathLike):
            folder = locate(source, revision)
            causal = Causal(*load_causal(folder, torch.float32))
            causal.revision = folder.commit
            return frozen(causal.to(pick_device(device)))
        _refuse_revision(revision)
        if not _is_causal_pair(source):
            raise PlantedError("Give a causal language model: by name, as a folder, or as (model, fast tokenizer).")
        model, tokenizer = source
        return frozen(Causal(frozen_copy(model), copy.deepcopy(tokenizer)))


def _is_causal_pair(source: Any) -> bool:
    """Says whether the source is a causal language model together with a fast tokenizer."""
    if not isinstance(source, tuple | list) or len(source) != 2:
        return False
    model, tokenizer = source
    generates = hasattr(model, "can_generate") and model.can_generate()
    return generates and not model.config.is_encoder_decoder and hasattr(tokenizer, "backend_tokenizer")


def where(subject: Subject) -> str | None:
    """Names the device that a network runs on."""
    return describe(subject.device) if isinstance(subject, Classifier) else None


def load_subject(source: Any, options: ModelOptions = _NO_OPTIONS) -> Subject:
    """Makes a subject of anything that the verbs take as a model. The user's own objects stay unchanged."""
    source = _built(source)
    if isinstance(source, str | os.PathLike):
        with loading(os.fspath(source)):
            subject = _from_folder(source, options.revision)
    else:
        _refuse_revision(options.revision)
        with loading(type(source).__name__):
            subject = _from_object(source)
    if options.threshold is not None:
        subject.set_threshold(options.threshold)
    return subject


def load_classifier(source: Any) -> Classifier:
    """Loads a model that must have tokens and gradients."""
    subject = load_subject(source)
    if not isinstance(subject, Classifier):
        raise PlantedError(f"The model {source} is quantised, and this needs its gradients. Give its full weights.")
    return subject


def save_classifier(model: Classifier, folder: Path) -> None:
    """Saves a classifier so that `load_classifier` gives it back with its threshold."""
    model.save(folder)
    if model.threshold is not None:
        write_json(folder / DECISION, {"threshold": model.threshold, "link": model.link})


def _from_folder(source: str | os.PathLike[str], revision: str | None) -> Subject:
    """Loads a folder or a hub name. A BiLSTM needs no import of transformers."""
    is_lstm = Path(source, SETTINGS).expanduser().exists()
    folder = locate(source, revision, head=None if is_lstm else "ForSequenceClassification")
    if is_lstm:
        subject: Subject = load_lstm(folder.path)
    else:
        from planted.models.subjects.pretrained import from_folder

        subject = from_folder(folder)
    if (folder.path / VIEWS).exists() and isinstance(subject, Classifier):
        subject = Views(subject, **json.loads((folder.path / VIEWS).read_bytes()))
    decision = folder.settings(DECISION)
    if decision:
        subject.link = subject.threshold_link = decision["link"]
        subject.set_threshold(decision["threshold"])
    subject.revision = folder.commit
    return subject


def _from_object(source: Any) -> Subject:
    """Wraps a subject, a pipeline, a (model, tokenizer) pair, an estimator, or a function or a `predict` method."""
    if isinstance(source, Subject):
        return source.afresh()
    if _is_a(source, "Pipeline"):
        from planted.models.subjects.pipelines import from_pipeline

        return from_pipeline(source)
    if _is_network(source):
        if not isinstance(source, tuple | list) or len(source) != 2:
            raise PlantedError("Give the model together with its tokenizer, as (model, tokenizer).")
        from planted.models.subjects.pretrained import from_objects

        return from_objects(*source)
    if is_estimator(source):
        return Estimator(source)
    function = getattr(source, "predict", source)
    if not callable(function):
        raise PlantedError(
            f"A {type(source).__name__} is no model. Give a hub name, a folder, a (model, tokenizer) pair, a pipeline "
            "of transformers or scikit-learn, or a function from a list of texts to probabilities."
        )
    subject = Function(function, getattr(source, "labels", None), getattr(source, "problem", None))
    threshold = check(ModelOptions, {"threshold": getattr(source, "threshold", None)}, "the model").threshold
    if threshold is not None:
        subject.set_threshold(threshold)
    return subject


def _refuse_revision(revision: str | None) -> None:
    """Refuses a revision, for a model that is not given by its hub name."""
    if revision is not None:
        raise PlantedError("Only a model that is given by its hub name has a revision. Leave the revision out.")


def _is_network(source: Any) -> bool:
    """Says whether the source stands for a neural network: a name, a folder, a pair, or an object of transformers."""
    stock = _is_a(source, "Pipeline") or _is_a(source, "PreTrainedModel") or _is_a(source, "PeftModel")
    return stock or isinstance(source, str | os.PathLike | tuple | list)


def _is_a(source: Any, name: str) -> bool:
    """Checks for a class of transformers or PEFT by its name, which spares importing the library."""
    for base in type(source).__mro__:
        if base.__name__ == name and base.__module__.startswith(("transformers", "peft")):
            return True
    return False


def _built(source: Any) -> Any:
    """Returns what a .joblib file holds, or what a `module:name` is or builds. Anything else is returned as it is."""
    if isinstance(source, str | os.PathLike) and names_pickle(os.fspath(source)):
        import joblib

        with loading(os.fspath(source)):
            return joblib.load(Path(source).expanduser())
    if not (isinstance(source, str) and names_function(source)):
        return source
    with imported(source, "model") as target:
        if _is_network(target) or not callable(target) or _needs_arguments(target):
            return target
        try:
            return target()
        except (Exception, SystemExit) as error:
            raise PlantedError(f"Building the model {source} failed with {type(error).__name__}: {error}") from error


def _needs_arguments(function: Any) -> bool:
    """Says whether a callable must be given arguments. If so it is a model, and otherwise it builds one."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # it has no signature
        return False
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
            return True
    return False
