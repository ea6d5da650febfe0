"""Classifiers whose weights are not plain floats. They are known by their outputs alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from planted.models.subjects.function import Function
from planted.models.subjects.heads import head_of, token_limit, window_of


def is_quantised(model: Any) -> bool:
    """Says whether the model cannot be run in fp32 from its weights. That holds for another runtime's model too."""
    if not isinstance(model, nn.Module) or getattr(model.config, "quantization_config", None):
        return True
    for module in model.modules():
        package = type(module).__module__
        if package.startswith("torch.") and "quant" in package:
            return True
    return not all(_is_plain_float(weight) for weight in model.parameters())


def by_outputs(model: Any, tokenizer: Any) -> Function:
    """Wraps the model's own forward pass, on its own device and in its own precision."""
    limit = token_limit(model, tokenizer)

    @torch.no_grad()
    def logits(texts: list[Any]) -> torch.Tensor:
        rows = []
        with _without_dropout(model):
            for text in texts:  # one at a time, since dynamic quantisation takes its scale from the whole batch
                parts = [text] if isinstance(text, str) else text
                inputs = tokenizer(*parts, truncation=True, max_length=limit, return_tensors="pt")
                rows.append(model(**inputs.to(model.device)).logits)
        return torch.cat(rows)

    head = head_of(model.config)
    subject = Function(logits, head.labels, head.problem, head.link)
    subject.architecture = model.config.model_type
    subject.threshold_link = head.threshold_link
    subject.window = window_of(tokenizer, limit)
    return subject


def _is_plain_float(weight: nn.Parameter) -> bool:
    """Says whether a weight is an ordinary parameter, of floats with 16 bits or more."""
    return type(weight) is nn.Parameter and weight.is_floating_point() and weight.element_size() > 1


@contextmanager
def _without_dropout(model: Any) -> Iterator[None]:
    """Puts the caller's model into eval mode for a block."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    in_training = [module for module in modules if module.training]
    for module in in_training:
        module.training = False
    try:
        yield
    finally:
        for module in in_training:
            module.training = True
