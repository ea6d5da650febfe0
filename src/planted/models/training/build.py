"""A classifier and its training recipe, from its settings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from planted.config.parts import Model
from planted.errors import PlantedError
from planted.models.network import Network
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.lstm import BiLSTM
from planted.models.subjects.views import CHOICE_LABELS, Layout, Views, matching_columns
from planted.models.training import vectors
from planted.models.training.defaults import HIDDEN_SIZE, epochs_of, learning_rate
from planted.models.training.trainer import Recipe


def new_classifier(
    settings: Model,
    source: Path | None,
    labels: list[str],
    texts: Iterable[str],
    new_tokens: Sequence[str] = (),
    layout: Layout = None,
) -> Classifier:
    """`source` is a model folder or a GloVe file. `texts` are read only if the vocabulary comes from the corpus."""
    classes = CHOICE_LABELS if layout == "choices" else labels
    if settings.pretrained:
        from planted.models.subjects.pretrained import new_transformer

        model: Classifier = new_transformer(str(source), classes, settings.max_length)
    else:
        if source and source.is_dir():
            encoder, start = vectors.from_transformer(str(source), settings.max_length)
        else:
            encoder, start = vectors.from_corpus(texts, settings.max_length, source)
        model = BiLSTM(encoder, start, classes, settings.hidden_size or HIDDEN_SIZE)
    model.add_tokens(new_tokens)
    return Views(model, labels, layout) if layout else model


def adopted(given: Classifier, settings: Model, labels: list[str], layout: Layout) -> Views:
    """A fine-tuned model, seen so that its classes are these labels."""
    if given.problem != "classes":
        raise PlantedError(
            f"'{settings.name}' is a {given.problem.replace('_', '-')} model. A study needs one class a text."
        )
    inner, known = (given.inner, given.columns) if isinstance(given, Views) else (given, range(len(given.labels)))
    names = CHOICE_LABELS if isinstance(given, Views) and given.layout == "choices" else given.labels
    inner.encoder.max_length = min(inner.encoder.max_length, settings.max_length)
    columns = matching_columns(names, labels, settings.labels or {}, layout)
    return Views(inner, labels, layout, [known[column] for column in columns])


def recipe_for(settings: Model, model: Network, rows: int, seed: int) -> Recipe:
    rate, part = learning_rate(settings, model.width), min(settings.epoch_rows or rows, rows) / rows
    return Recipe(rate, settings.batch_size, *epochs_of(settings, rows), seed, part=part)
