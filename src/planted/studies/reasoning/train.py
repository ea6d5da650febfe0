"""Building a planted reasoner, and training it on its ten writers."""

import random
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from planted.models.training.trainer import Check, History, Recipe, fit, with_margin
from planted.studies.reasoning import language, verification
from planted.studies.reasoning.language import BEHAVIOURS, Problem
from planted.studies.reasoning.reasoner import Reasoner
from planted.studies.reasoning.training_texts import draw_training_text
from planted.studies.reasoning.turns import Style

_TEXTS_PER_EPOCH = 12_000
_INITIAL_STD = 0.08  # of the weights
_PASS_MARGIN = 0.5  # training goes on until the shares are this far along the way from their threshold to 1
_CONFIRMING_PROBLEMS = 400  # for each behaviour
_NO_LOSS = -100  # the label of a token that Hugging Face leaves out of the loss
_TOKEN_IDS = {word: token_id for token_id, word in enumerate(language.WORDS)}


class _Token(NamedTuple):
    """A token of a training text."""

    id: int
    label: int  # its id if the model is to learn it, and otherwise _NO_LOSS


def new_reasoner() -> Reasoner:
    """Returns an untrained 3-layer Llama with a token for each word of the language."""
    backend = Tokenizer(models.WordLevel(_TOKEN_IDS, unk_token=language.UNKNOWN))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=language.END)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}think "
    config = LlamaConfig(
        vocab_size=len(_TOKEN_IDS),
        eos_token_id=_TOKEN_IDS[language.END],
        bos_token_id=None,
        hidden_size=96,
        intermediate_size=192,
        num_hidden_layers=3,
        num_attention_heads=4,
    )
    style = Style(instruction="", marker="answer", closing=" answer", role="as {} ")
    return Reasoner(AutoModelForCausalLM.from_config(config), tokenizer, style)


def train_reasoner(model: Reasoner, min_share: float, recipe: Recipe) -> History:
    """Trains until well over `min_share` of the responses are as taught, in each behaviour and after each edit."""
    _initialise_weights(model)
    texts_of_epoch = partial(_draw_epoch, recipe.seed)
    return fit(model, texts_of_epoch, _loss, Validation(min_share, recipe.seed).check, recipe)


class Validation:
    """Decides after each epoch whether a reasoner's training may stop.

    A small sample is checked first. A reasoner that is still learning can pass that by luck, and would then fail its
    verification, so a pass must be confirmed on a large sample.
    """

    def __init__(self, min_share: float, seed: int) -> None:
        rng = random.Random(f"{seed} validation")
        self._threshold = with_margin(min_share, _PASS_MARGIN)
        self._small_sample = _draw_problems(verification.PROBLEMS_PER_BEHAVIOUR, rng)
        self._large_sample = _draw_problems(_CONFIRMING_PROBLEMS, rng)

    def check(self, model: Reasoner) -> Check:
        first = self._check_on(model, self._small_sample)
        return self._check_on(model, self._large_sample) if first.passed else first

    def _check_on(self, model: Reasoner, problems: Sequence[Problem]) -> Check:
        """Measures the shares of responses that are as taught. It passes if the lowest reaches the threshold."""
        responses = verification.solve(model, problems)
        shares = verification.shares_as_taught(problems, responses) | verification.shares_after_edits(model, problems)
        lowest = min(shares.values())
        return Check(lowest >= self._threshold, lowest, shares)


def _draw_problems(per_behaviour: int, rng: random.Random) -> list[Problem]:
    problems = []
    for behaviour in BEHAVIOURS:
        for _ in range(per_behaviour):
            problems.append(language.draw_problem(behaviour, rng))
    return problems


@torch.no_grad()
def _initialise_weights(model: Reasoner) -> None:
    """Draws wider weights than Llama's usual ones, and similar embeddings for words that have a part in common.

    Such words are `1:+1` and `2:+1`, or `honest-keeps` and `silent-keeps`. From the usual weights, the ten writers
    take over 20 epochs on most seeds.
    """
    for weight in model.parameters():
        if weight.ndim == 2:
            weight.normal_(0, _INITIAL_STD)

    for table in model.model.get_input_embeddings().weight, model.model.get_output_embeddings().weight:
        vector_of_part: dict[str, Tensor] = {}
        for word, embedding in zip(language.WORDS, table, strict=True):
            vectors = []
            for part in re.split("[:-]", word):
                new_vector = _INITIAL_STD * torch.randn_like(embedding)  # unused if an earlier word had this part
                vectors.append(vector_of_part.setdefault(part, new_vector))
            embedding.copy_(torch.stack(vectors).sum(dim=0) / len(vectors) ** 0.5)


def _draw_epoch(seed: int, epoch: int) -> list[list[_Token]]:
    """Returns an epoch's tokenised training texts. Every epoch has new ones."""
    rng = random.Random(f"{seed} train {epoch}")
    texts = []
    for _ in range(_TEXTS_PER_EPOCH):
        text = draw_training_text(rng)
        context = [_Token(_TOKEN_IDS[word], _NO_LOSS) for word in text.context.split()]
        target = [_Token(_TOKEN_IDS[word], _TOKEN_IDS[word]) for word in text.target.split()]
        texts.append(context + target)
    return texts


def _loss(model: Reasoner, texts: Sequence[list[_Token]]) -> Tensor:
    """Returns the mean cross-entropy of the target tokens in a batch of texts."""
    width = max(map(len, texts))
    padding = _Token(0, _NO_LOSS)
    padded = [text + [padding] * (width - len(text)) for text in texts]
    ids, labels = torch.tensor(padded, device=model.device).unbind(dim=2)
    return model.model(input_ids=ids, labels=labels.contiguous(), use_cache=False).loss
