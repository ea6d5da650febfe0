"""What a transformers model's config and tokenizer say about its outputs, and about how much it reads."""

import copy
from typing import Any, NamedTuple

from torch import nn

from planted.data.rows import Problem
from planted.models.encoding import Encoder
from planted.models.links import Link

_USUAL_LIMIT = 512  # tokens, for a model that states no limit


class Head(NamedTuple):
    """What a classifier's outputs mean. The fields are those of a Subject."""

    labels: list[str]
    problem: Problem
    link: Link
    threshold_link: Link = "identity"


def without_peft_wrapper(model: Any) -> Any:
    """Returns the stock model inside PEFT's wrapper, with its adapters in place, or the model if it has no wrapper."""
    if hasattr(type(model), "get_base_model"):
        return model.get_base_model()
    return model


def head_of(config: Any) -> Head:
    """Reads a classifier's config. As in a pipeline, a lone output's score is its sigmoid, but for a regressor's."""
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    if config.problem_type == "multi_label_classification":
        return Head(labels, "multi_label", "sigmoid")
    if config.problem_type == "regression":
        return Head(labels, "regression", "identity")
    if config.num_labels == 1:
        return Head(labels, "regression", "identity", threshold_link="sigmoid")
    return Head(labels, "classes", "softmax")


def token_limit(model: Any, tokenizer: Any, max_length: int | None = None) -> int:
    """Returns the most tokens that the model reads."""
    return min(max_length or tokenizer.model_max_length, _position_limit(model))


def window_of(tokenizer: Any, limit: int) -> Encoder | None:
    """Returns an encoder that cuts texts as the tokenizer does. Only a fast tokenizer can tell where that is."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        return None
    backend = copy.deepcopy(tokenizer.backend_tokenizer)
    return Encoder(backend, limit, named={}, keep_end=tokenizer.truncation_side == "left")


def _position_limit(model: Any) -> int:
    """Returns the number of positions that the model has for a text's tokens."""
    base_model = getattr(model, "base_model", None)
    embeddings = getattr(base_model, "embeddings", None)
    positions = getattr(embeddings, "position_embeddings", None)
    if isinstance(positions, nn.Embedding) and positions.padding_idx is not None:
        return positions.num_embeddings - positions.padding_idx - 1  # RoBERTa counts from the padding index
    limit = getattr(model.config.get_text_config(), "max_position_embeddings", -1)
    return limit if limit > 0 else _USUAL_LIMIT
