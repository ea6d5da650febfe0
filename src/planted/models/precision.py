"""Faster arithmetic for frozen models. It is used in the stack of layers, and nowhere else."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch
from torch import Tensor, nn

from planted.models.devices import switched_off
from planted.models.network import Network

if TYPE_CHECKING:
    from planted.models.subjects.classifier import Classifier

AnySubject = TypeVar("AnySubject")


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
    twin = model.frozen_view()
    layers = layer_stack(twin)
    assert layers is not None
    layers.to(torch.bfloat16)
    for layer in layers:
        layer.register_forward_pre_hook(_lower_inputs, with_kwargs=True)
    layers[-1].register_forward_hook(_raise_output)
    twin.precision = "bf16"
    twin.fused_attention = twin.device.type != "cpu" or torch.cpu._is_amx_tile_supported()  # else it is slower in bf16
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
    """PyTorch multiplies fp32 matrices with MKL, which leaves an AMD processor's AVX-512 unused. oneDNN uses it.

    The hardware decides, since a timing could fall the other way in the next run and change the last digits.
    """
    processor = Path("/proc/cpuinfo")
    usable = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    usable = usable and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return usable and processor.exists() and "AuthenticAMD" in processor.read_text()


def without_kernel_cache(model: Network) -> AbstractContextManager[None]:
    """Keeps an fp32 transformer's GELU from oneDNN, which compiles and keeps a kernel for each shape of batch."""
    needed = model.architecture in ("lstm", "cnn", "resnet") or model.precision != "fp32"
    return switched_off(torch.backends.mkldnn, when=not needed)


def onednn_product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


class _OneDnnLinear(nn.Linear):
    @cached_property
    def transposed(self) -> Tensor:
        """For the backward pass. oneDNN is far slower on a transposed view than on a copy."""
        return self.weight.t().contiguous()

    def forward(self, inputs: Tensor) -> Tensor:
        return _FrozenProduct.apply(inputs, self, False) if inputs.dtype == torch.float32 else super().forward(inputs)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: _OneDnnLinear, backward: bool) -> Tensor:
        context.layer, context.is_backward = layer, backward
        weight, bias = (layer.transposed, None) if backward else (layer.weight, layer.bias)
        return onednn_product(inputs, weight, bias).detach()  # a model may not change a view in place

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        if context.is_backward:  # a second derivative
            return nn.functional.linear(gradients[0], context.layer.weight), None, None
        return _FrozenProduct.apply(gradients[0], context.layer, True), None, None


def use_faster_backend(model: Classifier) -> None:
    """Changes a frozen model's fp32 linear layers and attention in place."""
    model.fused_attention = True
    layers = layer_stack(model)
    if layers is not None and model.device.type == "cpu" and prefers_onednn():
        for module in layers.modules():
            if type(module) is nn.Linear:
                module.__class__ = _OneDnnLinear


def use_plain_backend(model: Classifier) -> None:
    """Undoes `use_faster_backend`, whose layers give their weights no gradient."""
    model.fused_attention = False
    for module in (module for module in model.modules() if type(module) is _OneDnnLinear):
        module.__class__ = nn.Linear  # type: ignore[assignment]
        vars(module).pop("transposed", None)


def frozen(subject: AnySubject) -> AnySubject:
    """A network is made ready for many forward passes."""
    if isinstance(subject, Network):
        use_faster_backend(cast("Classifier", subject.eval().requires_grad_(False)))
    return subject
