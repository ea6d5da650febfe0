"""Faster arithmetic for frozen models. It is used in the stack of layers, and nowhere else."""

from functools import cache
from pathlib import Path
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


@cache
def prefers_onednn() -> bool:
    """PyTorch multiplies fp32 matrices with MKL, which is tuned for Intel. On AMD, oneDNN is the faster.

    The maker decides rather than a timing, which could fall the other way in the next run and change the last digits.
    """
    processor = Path("/proc/cpuinfo")
    usable = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return usable and processor.exists() and "AuthenticAMD" in processor.read_text()


def onednn_product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return onednn_product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _FrozenProduct.apply(gradients[0], context.weight.t(), None), None, None


class _OneDnnLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.dtype != torch.float32:
            return super().forward(inputs)
        return _FrozenProduct.apply(inputs, self.weight, self.bias)


def use_faster_backend(model: Classifier) -> None:
    """Changes a frozen model's fp32 linear layers in place."""
    layers = layer_stack(model)
    if layers is not None and model.device.type == "cpu" and prefers_onednn():
        for module in layers.modules():
            if type(module) is nn.Linear:
                module.__class__ = _OneDnnLinear
