"""A new classifier from its settings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from planted.config.parts import Model
from planted.models import vectors
from planted.models.classifier import Classifier
from planted.models.lstm import BiLSTM
from planted.models.network import Network


def new_classifier(settings: Model, source: Path | None, labels: Sequence[str], texts: Iterable[str]) -> Classifier:
    """`source` is a model folder or a GloVe file. `texts` are read only if the vocabulary comes from the corpus."""
    if settings.pretrained:
        from planted.models.transformer import new_transformer

        return new_transformer(str(source), labels, settings.max_length)
    if source and source.is_dir():
        encoder, start = vectors.from_transformer(str(source), settings.max_length)
    else:
        encoder, start = vectors.from_corpus(texts, settings.max_length, source)
    return BiLSTM(encoder, start, labels, settings.hidden_size or 64)


def learning_rate(settings: Model, model: Network) -> float:
    if settings.learning_rate:
        return settings.learning_rate
    if settings.architecture:
        return 3e-3
    return 5e-4 * (128 / max(model.width, 128)) ** 1.5
