"""A model from wherever the user has it."""

import copy
import inspect
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from planted.errors import PlantedError
from planted.models.devices import describe, pick_device, usual_state
from planted.models.network import frozen_copy
from planted.models.precision import frozen
from planted.models.subjects.causal import Causal, load_causal
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.function import Estimator, Function
from planted.models.subjects.lstm import SETTINGS, load_lstm
from planted.models.subjects.subject import Subject
from planted.models.subjects.views import VIEWS, Views
from planted.store.user_code import imported, names_function


@contextmanager
def opened(source: Any, device: str) -> Iterator[Subject]:
    """For a call from Python. A network runs in torch's usual state, and a function in whatever the caller has set."""
    with ExitStack() as stack:
        if isinstance(source, str) and names_function(source):  # it may import more when it is called
            stack.enter_context(imported(source, "model"))
        if _is_network(source := _built(source)):
            stack.enter_context(usual_state())
            yield load_classifier(source).to(pick_device(device))
        else:
            yield load_subject(source)


def open_causal(source: Any, device: str) -> Causal:
    """A caller's own model stays where it is, in its own precision."""
    with usual_state():
        if isinstance(source, str | os.PathLike):
            return frozen(Causal(*load_causal(source, torch.float32)).to(pick_device(device)))
        model, tokenizer = source if isinstance(source, tuple | list) and len(source) == 2 else (source, source)
        writes = hasattr(model, "can_generate") and model.can_generate() and not model.config.is_encoder_decoder
        if not (writes and hasattr(tokenizer, "backend_tokenizer")):
            raise PlantedError("Give a causal language model: by name, as a folder, or as (model, fast tokenizer).")
        return frozen(Causal(frozen_copy(model), copy.deepcopy(tokenizer)))


def where(subject: Subject) -> str | None:
    return describe(subject.device) if isinstance(subject, Classifier) else None


def load_subject(source: Any) -> Subject:
    if _is_network(source := _built(source)):
        return load_classifier(source)
    if isinstance(source, Subject):
        return source
    if any(hasattr(source, name) for name in ("predict_proba", "decision_function", "predict")):
        return Estimator(source)
    if callable(source):
        return Function(source)
    raise PlantedError(
        f"A {type(source).__name__} is no model. Give a hub name, a folder, a (model, tokenizer) pair, a pipeline of "
        "transformers or scikit-learn, or a function from a list of texts to probabilities."
    )


def load_classifier(source: Any) -> Classifier:
    """From a hub name, a folder, a pipeline or a (model, tokenizer) pair. A BiLSTM needs no import of transformers."""
    if isinstance(source, str | os.PathLike):
        folder = Path(source).expanduser()
        inner = load_lstm(folder) if (folder / SETTINGS).exists() else _pretrained().load_transformer(str(source))
        return Views(inner, **json.loads((folder / VIEWS).read_bytes())) if (folder / VIEWS).exists() else inner
    if _is_a(source, "Pipeline"):
        return _pretrained().from_pipeline(source)
    if isinstance(source, tuple | list) and len(source) == 2:
        return _pretrained().borrow(*source)
    raise PlantedError("Give the model together with its tokenizer, as (model, tokenizer).")


def _pretrained() -> Any:
    from planted.models.subjects import pretrained

    return pretrained


def _is_network(source: Any) -> bool:
    stock = _is_a(source, "Pipeline") or _is_a(source, "PreTrainedModel") or _is_a(source, "PeftModel")
    return stock or isinstance(source, str | os.PathLike | tuple | list)


def _is_a(source: Any, name: str) -> bool:
    """By name, which spares importing the library."""
    kinds = type(source).__mro__
    return any(kind.__name__ == name and kind.__module__.startswith(("transformers", "peft")) for kind in kinds)


def _built(source: Any) -> Any:
    """What a `module:name` is or, if that needs no argument, what it returns."""
    if not (isinstance(source, str) and names_function(source)):
        return source
    with imported(source, "model") as found:
        if _is_network(found) or not callable(found):
            return found
        with suppress(TypeError, ValueError):  # it has no signature
            parameters = inspect.signature(found).parameters.values()
            if any(each.default is each.empty and each.kind != each.VAR_KEYWORD for each in parameters):
                return found
        try:
            return found()
        except Exception as error:
            raise PlantedError(f"Building the model {source} failed with {type(error).__name__}: {error}") from error
