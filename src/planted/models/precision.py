"""Faster arithmetic for frozen models: bf16 in the stack of layers, and nowhere else."""

from typing import Any

import torch
from torch import Tensor, nn

from planted.models.classifier import Classifier


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware has bf16 instructions. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def layer_stack(model: Classifier) -> nn.ModuleList | None:
    """A transformer's layers: the list of modules with the most weights. The BiLSTM has none."""
    lists = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    return max(lists, key=lambda layers: sum(weight.numel() for weight in layers.parameters()), default=None)


def in_bf16(model: Classifier) -> Classifier:
    """A twin whose layers run in bf16. Its embeddings, pooler and head stay fp32, and share the original's weights."""
    twin = model.twin()
    layers = layer_stack(twin)
    assert layers is not None
    layers.to(torch.bfloat16)
    for layer in layers:
        layer.register_forward_pre_hook(_lower_inputs, with_kwargs=True)
    layers[-1].register_forward_hook(_raise_output)
    twin.precision = "bf16"
    return twin


def _lower_inputs(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _cast(args, torch.bfloat16), {name: _cast(value, torch.bfloat16) for name, value in kwargs.items()}


def _raise_output(module: nn.Module, args: tuple[Any, ...], output: Any) -> Any:
    return _cast(output, torch.float32)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, Tensor) and value.is_floating_point():
        return value.to(dtype)
    return tuple(_cast(part, dtype) for part in value) if isinstance(value, tuple) else value
