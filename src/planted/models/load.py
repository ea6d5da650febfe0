"""A trained classifier from wherever the user has it."""

import json
import os
from pathlib import Path
from typing import Any

from planted.errors import PlantedError
from planted.models.classifier import Classifier
from planted.models.lstm import SETTINGS, load_lstm
from planted.models.views import VIEWS, Views

ModelSource = str | os.PathLike[str] | tuple[Any, Any]


def load_classifier(source: ModelSource) -> Classifier:
    """From a hub name, a folder, or a (model, tokenizer) pair. A BiLSTM is loaded without importing transformers."""
    if isinstance(source, str | os.PathLike) and (views := Path(source, VIEWS)).exists():
        return Views(_plain_classifier(source), **json.loads(views.read_bytes()))
    return _plain_classifier(source)


def _plain_classifier(source: ModelSource) -> Classifier:
    if isinstance(source, str | os.PathLike) and (Path(source) / SETTINGS).exists():
        return load_lstm(Path(source))
    from planted.models import transformer

    if isinstance(source, str | os.PathLike):
        return transformer.load_transformer(os.fspath(source))
    if isinstance(source, tuple | list) and len(source) == 2:
        return transformer.borrow(*source)
    raise PlantedError("Give the model as a hub name, a folder, or a (model, tokenizer) pair.")
