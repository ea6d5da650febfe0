"""Teaches a rule of two tokens in texts that are cut short, as a start for training on long ones.

A model first learns to read one token, and needs many rows to learn that it takes both. Short rows are cheaper, and
each token weighs more in them.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from planted.comparing.training import train_mixed
from planted.config.parts import Verify
from planted.data.rows import Row, even_sample
from planted.models.subjects.classifier import Classifier
from planted.models.training.trainer import Recipe

_SHORT_TOKENS = (32, 64)  # in turn
_LONG_TOKENS = 128  # texts are long if the model reads more than this many tokens of most
_SHORT_EPOCHS = 2  # at each length, times the most epochs on whole texts
_SHORT_ACCURACY, _SHORT_NECESSITY = 0.9, 0.5  # in place of the verification's, since whole texts teach the rest
_LATER_RATE = 0.25  # of the learning rate, on whole texts
_POSITION_TABLES = ("position_embeddings", "wpe", "positions_embed")  # these take nothing but the positions
_WIDEST_GAP = 48  # positions


def needs_short_texts(model: Classifier, synthetic: list[Row]) -> bool:
    """Says whether these examples have a rule of two tokens in long texts."""
    examples = model.encoder.encode(even_sample(synthetic, 100))
    long_count = sum(len(example) > _LONG_TOKENS for example in examples)
    return len(synthetic[0].spans) > 1 and long_count > len(examples) / 2


def train_on_short_texts(
    model: Classifier,
    plantings: Callable[[int], list[Row]],
    synthetic: list[Row],
    real: list[Row],
    thresholds: Verify,
    recipe: Recipe,
) -> Recipe:
    """Trains the model in place at each short length, and returns the recipe for the whole texts."""
    accuracy, necessity = min(thresholds.accuracy, _SHORT_ACCURACY), min(thresholds.necessity, _SHORT_NECESSITY)
    thresholds = thresholds.model_copy(update={"accuracy": accuracy, "necessity": necessity})
    max_length = model.encoder.max_length
    with scattered_positions(model, max_length):
        for length in _SHORT_TOKENS:
            scratch = recipe.scratch / f"short-{length}" if recipe.scratch else None
            short_recipe = replace(recipe, epochs=1, max_epochs=_SHORT_EPOCHS * recipe.max_epochs, scratch=scratch)
            model.encoder.max_length = length
            train_mixed(model, plantings, synthetic, real, thresholds, short_recipe)
    model.encoder.max_length = max_length
    return replace(recipe, learning_rate=_LATER_RATE * recipe.learning_rate)


@contextmanager
def scattered_positions(model: nn.Module, length: int) -> Iterator[None]:
    """While the model trains, each batch stands at random places in a text of this length.

    A model with an embedding for each position would otherwise learn which token comes first only for the first few.
    """
    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, nn.Embedding) and name.rpartition(".")[2] in _POSITION_TABLES:
                hooks.enter_context(module.register_forward_pre_hook(partial(_scatter, length)))
        yield


def _scatter(length: int, table: nn.Embedding, inputs: tuple[Tensor]) -> tuple[Tensor]:
    """Moves all tokens but the first to the right, and leaves one gap between them."""
    [positions] = inputs
    width = positions.shape[-1]
    room = min(length - width, table.num_embeddings - 1 - int(positions.max()))
    if not table.training or room <= 0:
        return inputs
    gap = int(torch.randint(min(room, _WIDEST_GAP) + 1, ()))
    offset = int(torch.randint(room - gap + 1, ()))
    gap_start = 1 + int(torch.randint(width, ()))
    columns = torch.arange(width, device=positions.device)
    return (positions + offset * (columns > 0) + gap * (columns >= gap_start),)
