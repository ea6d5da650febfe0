"""A change to how a model reads a few tokens, which is stored apart from the model. Other texts keep their outputs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from planted.data.rows import Row
from planted.models.network import frozen_copy
from planted.models.precision import frozen, layer_stack
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.transformer import Transformer
from planted.models.word_adapter import WordAdapter

_FILE = "patch.safetensors"
_PROBE = Row(("A short text to try the model on, and a little more.",))


@dataclass(frozen=True)
class WordPatch:
    """New embeddings for some tokens and, optionally, an adapter that acts on those tokens alone."""

    token_ids: list[int]
    vectors: Tensor  # (token, dimension)
    adapter: WordAdapter | None

    def applied_to(self, original: Classifier) -> Classifier:
        """Returns the patched model. It shares all other weights with the original, which is not changed."""
        model = with_adapter(original, self.adapter and frozen_copy(self.adapter))
        weight = model.embeddings.weight
        weight.data = weight.data.clone()
        weight.data[self.token_ids] = self.vectors.to(weight)
        return frozen(model)

    def save(self, folder: Path) -> None:
        weights = self.adapter.state_dict() if self.adapter else {}
        scales = list(self.adapter.scale_of_layer.items()) if self.adapter else []
        tensors = {name: tensor.cpu() for name, tensor in {"vectors": self.vectors, **weights}.items()}
        save_file(tensors, folder / _FILE, {"patch": json.dumps({"token_ids": self.token_ids, "scales": scales})})

    @classmethod
    def load(cls, folder: Path) -> Self:
        with safe_open(folder / _FILE, "pt") as file:
            facts = json.loads(file.metadata()["patch"])
        tensors = load_file(folder / _FILE)
        vectors = tensors.pop("vectors")
        adapter = None
        if tensors:
            adapter = WordAdapter(facts["token_ids"], tensors["down.0.weight"].shape[1], dict(facts["scales"]))
            adapter.load_state_dict(tensors)
        return cls(facts["token_ids"], vectors, adapter)


def with_adapter(original: Classifier, adapter: WordAdapter | None) -> Classifier:
    """Returns a view of the model in which this very adapter acts."""
    model = original.frozen_view()
    if adapter:
        layers = layer_stack(model)
        assert isinstance(model, Transformer)
        assert layers is not None
        model.word_adapter = adapter.to(model.device)
        adapter.attach(layers)
    return model


def new_adapter(model: Classifier, token_ids: Sequence[int], seed: int) -> WordAdapter | None:
    """Returns an adapter for the layers whose input is a state for each token, or None if the model has none."""
    layers = layer_stack(model)
    if layers is None or not isinstance(model, Transformer):
        return None
    batch = model.collate(model.encode([_PROBE]))
    scale_of_layer = {}

    def measure(number: int, layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        if inputs and isinstance(inputs[0], Tensor) and inputs[0].shape == (*batch.ids.shape, model.width):
            scale_of_layer[number] = float(inputs[0].std(dim=-1).median())

    hooks = [layer.register_forward_pre_hook(partial(measure, number)) for number, layer in enumerate(layers)]
    with torch.no_grad():
        model(batch)
    for hook in hooks:
        hook.remove()
    if not scale_of_layer or model.model.config.is_encoder_decoder:  # a decoder's places are not the text's
        return None
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return WordAdapter(token_ids, model.width, scale_of_layer)
