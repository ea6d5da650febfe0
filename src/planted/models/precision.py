"""Faster arithmetic for frozen models: bf16, and oneDNN's fp32 products. Both apply only to the stack of layers."""

from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from planted.models.devices import switched_off
from planted.models.network import Network

AnySubject = TypeVar("AnySubject")
AnyNetwork = TypeVar("AnyNetwork", bound=Network)

_NOT_TRANSFORMERS = ("lstm", "cnn", "resnet")
_WIDE_LAYER = 384  # inputs and outputs. In a narrower one, copying the rows would take a good part of the time.
_ROW_MULTIPLE = 8


def has_bf16(device: torch.device) -> bool:
    """Says whether the hardware has bf16 instructions. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return False


def layer_stack(model: Network) -> nn.ModuleList | None:
    """Returns a transformer's layers, which are its list of modules with the most weights. The BiLSTM has none."""
    module_lists = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    return max(module_lists, key=_count_weights, default=None)


def _count_weights(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def in_bf16(model: AnyNetwork) -> AnyNetwork:
    """Returns a frozen copy of a transformer whose layers run in bf16.

    Its embeddings, pooler and head stay in fp32, and share the original's weights.
    """
    bf16_model = model.frozen_view()
    layers = layer_stack(bf16_model)
    assert layers is not None
    layers.to(torch.bfloat16)
    for layer in layers:
        layer.register_forward_pre_hook(_inputs_to_bf16, with_kwargs=True)
    layers[-1].register_forward_hook(_output_to_fp32)
    bf16_model.precision = "bf16"
    # On a CPU without AMX, fused attention in bf16 is slower than the plain kind.
    bf16_model.fused_attention = bf16_model.device.type != "cpu" or torch.cpu._is_amx_tile_supported()
    return bf16_model


def _inputs_to_bf16(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Casts a layer's inputs, as a forward pre-hook."""
    cast_kwargs = {name: _cast(value, torch.bfloat16) for name, value in kwargs.items()}
    return _cast(args, torch.bfloat16), cast_kwargs


def _output_to_fp32(module: nn.Module, args: tuple[Any, ...], output: Any) -> Any:
    """Casts a layer's output, as a forward hook."""
    return _cast(output, torch.float32)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    """Casts a floating-point tensor, or those inside a tuple. Anything else is returned as it is."""
    if isinstance(value, Tensor) and value.is_floating_point():
        return value.to(dtype)
    if isinstance(value, tuple):
        return tuple(_cast(part, dtype) for part in value)
    return value


@cache
def prefers_onednn() -> bool:
    """Says whether oneDNN multiplies fp32 matrices faster on this processor than PyTorch's default, MKL, does.

    MKL leaves an AMD processor's AVX-512 unused, and oneDNN uses it. The hardware decides rather than a timing, which
    could fall the other way in the next run and change the last digits.
    """
    has_onednn = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    if not has_onednn or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    cpu_info = Path("/proc/cpuinfo")
    return cpu_info.exists() and "AuthenticAMD" in cpu_info.read_text()


def without_kernel_cache(model: Network) -> AbstractContextManager[None]:
    """Returns a context in which oneDNN is off, if the model is an fp32 transformer.

    oneDNN would take over its GELU, and compile and keep a kernel for each shape of batch. Other models need oneDNN.
    """
    is_fp32_transformer = model.architecture not in _NOT_TRANSFORMERS and model.precision == "fp32"
    return switched_off(torch.backends.mkldnn, when=is_fp32_transformer)


def onednn_product(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Returns `inputs @ weight.T + bias`, computed by oneDNN. It has no gradient of its own."""
    if min(weight.shape) < _WIDE_LAYER:
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
    # oneDNN keeps a kernel of about 0.4 MB for each number of rows, so a wide layer's rows are rounded up.
    rows = inputs.flatten(0, -2)
    padding = -len(rows) % _ROW_MULTIPLE
    padded = nn.functional.pad(rows, (0, 0, 0, padding)) if padding else rows.contiguous()
    product = torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")
    return product[: len(rows)].view(*inputs.shape[:-1], -1)


class _OneDnnLinear(nn.Linear):
    """A linear layer with frozen weights, whose fp32 products run on oneDNN."""

    @cached_property
    def transposed(self) -> Tensor:
        """Gives the weights for the backward pass. oneDNN is far slower on a transposed view than on a copy."""
        return self.weight.t().contiguous()

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.dtype != torch.float32:
            return super().forward(inputs)
        return _FrozenProduct.apply(inputs, self, False)


class _FrozenProduct(torch.autograd.Function):
    """A frozen layer's product on oneDNN, with first and second derivatives by its inputs."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: _OneDnnLinear, is_backward: bool) -> Tensor:
        """Applies the layer or, with `is_backward`, carries a gradient back through it."""
        context.layer = layer
        context.is_backward = is_backward
        if is_backward:
            product = onednn_product(inputs, layer.transposed, None)
        else:
            product = onednn_product(inputs, layer.weight, layer.bias)
        return product.detach()  # the product may be a view, which a model is not allowed to change in place

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        """Returns the gradient by the inputs. The other two arguments of `forward` have none."""
        if context.is_backward:  # a second derivative
            return nn.functional.linear(gradients[0], context.layer.weight), None, None
        return _FrozenProduct.apply(gradients[0], context.layer, True), None, None


def use_faster_backend(model: Network) -> None:
    """Switches a frozen model, in place, to fused attention and, where that is faster, to oneDNN's linear layers."""
    model.fused_attention = True
    layers = layer_stack(model)
    if layers is None or model.device.type != "cpu" or not prefers_onednn():
        return
    for module in layers.modules():
        if type(module) is nn.Linear:
            module.__class__ = _OneDnnLinear


def use_plain_backend(model: Network) -> None:
    """Undoes `use_faster_backend`, whose layers give their weights no gradient."""
    model.fused_attention = False
    free_backward_weights(model)
    for module in model.modules():
        if type(module) is _OneDnnLinear:
            module.__class__ = nn.Linear  # type: ignore[assignment]


def free_backward_weights(model: Network) -> None:
    """Frees the second copy of the weights that backward passes on oneDNN have made. The next one makes it anew."""
    for module in model.modules():
        if type(module) is _OneDnnLinear:
            vars(module).pop("transposed", None)


def frozen(subject: AnySubject) -> AnySubject:
    """Readies a network, in place, for many passes without training, and returns it. Other subjects are unchanged."""
    if isinstance(subject, Network):
        subject.eval()
        subject.requires_grad_(False)
        use_faster_backend(subject)
    return subject
