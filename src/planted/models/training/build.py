"""Building a classifier and its training recipe from its settings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from planted.config.parts import Model
from planted.errors import PlantedError
from planted.models.network import Network
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.lstm import BiLSTM
from planted.models.subjects.views import CHOICE_LABELS, Layout, Views, matching_columns
from planted.models.training import vectors
from planted.models.training.defaults import HIDDEN_SIZE, epochs_of, learning_rate, rows_per_epoch
from planted.models.training.trainer import Recipe


def new_classifier(
    settings: Model,
    source: Path | None,
    labels: list[str],
    texts: Iterable[str],
    new_tokens: Sequence[str] = (),
    layout: Layout = None,
) -> Classifier:
    """Returns a transformer or a BiLSTM with an untrained head for these labels, and `new_tokens` in its vocabulary.

    `source` is a model folder or a GloVe file. `texts` are read only if the vocabulary comes from the corpus. With a
    `layout`, the classifier reads long documents in windows, or a question with each of its choices.
    """
    classes = CHOICE_LABELS if layout == "choices" else labels
    model: Classifier
    if settings.pretrained:
        from planted.models.subjects.pretrained import new_transformer

        model = new_transformer(str(source), classes, settings.max_length)
    else:
        model = _new_lstm(settings, source, classes, texts)
    model.add_tokens(new_tokens)
    return Views(model, labels, layout) if layout else model


def _new_lstm(settings: Model, source: Path | None, labels: list[str], texts: Iterable[str]) -> BiLSTM:
    """Returns a BiLSTM whose word vectors come from a transformer's folder or a GloVe file, or are random."""
    if source and source.is_dir():
        encoder, word_vectors = vectors.from_transformer(str(source), settings.max_length)
    else:
        encoder, word_vectors = vectors.from_corpus(texts, settings.max_length, source)
    return BiLSTM(encoder, word_vectors, labels, settings.hidden_size or HIDDEN_SIZE)


def adopted(given: Classifier, settings: Model, labels: list[str], layout: Layout) -> Views:
    """Wraps a model that is already fine-tuned, so that its outputs are the data's `labels`, in their order."""
    if given.problem != "classes":
        problem = given.problem.replace("_", "-")
        raise PlantedError(f"'{settings.name}' is a {problem} model. A study needs one class a text.")
    inner = given
    inner_columns = list(range(len(given.labels)))
    model_labels = given.labels
    if isinstance(given, Views):
        inner = given.inner
        inner_columns = given.columns
        if given.layout == "choices":
            model_labels = CHOICE_LABELS
    inner.encoder.max_length = min(inner.encoder.max_length, settings.max_length)
    columns = matching_columns(model_labels, labels, settings.labels or {}, layout)
    return Views(inner, labels, layout, [inner_columns[column] for column in columns])


def recipe_for(settings: Model, model: Network, rows: int, seed: int) -> Recipe:
    """Returns the training recipe for a model and a training set with this many rows."""
    min_epochs, max_epochs = epochs_of(settings, rows)
    return Recipe(
        learning_rate=learning_rate(settings, model.width),
        batch_size=settings.batch_size,
        epochs=min_epochs,
        max_epochs=max_epochs,
        seed=seed,
        part=rows_per_epoch(settings, rows) / rows,
    )
