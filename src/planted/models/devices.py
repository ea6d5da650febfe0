"""Choosing the device, and managing PyTorch's global settings."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from planted.errors import PlantedError
from planted.models.gpus import has_gpu
from planted.progress import log

_FIRST_CAPABILITY_WITH_TF32 = (8, 0)


def pick_device(name: str) -> torch.device:
    """Returns the device that the `device` setting names, or the best one for `auto`. Refuses one that is unusable."""
    if name == "auto":
        return torch.device(_best_device())
    if name == "cuda":
        fault = cuda_fault()
        if fault:
            raise PlantedError(f"'device' is cuda, but {fault}. Mend that, or set 'device: cpu'.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise PlantedError("'device' is mps, but PyTorch finds no such device here. Set 'device: auto'.")
    return torch.device(name)


@cache
def _best_device() -> str:
    """Returns the first of `cuda`, `mps` and `cpu` that works. Warns of a GPU that PyTorch cannot use."""
    fault = cuda_fault()
    if not fault:
        return "cuda"
    if has_gpu():
        log.warning("there is a GPU, but %s. Using the CPU.", fault)
    return "mps" if torch.backends.mps.is_available() else "cpu"


def build_fault() -> str | None:
    """Returns why this build of PyTorch can use no GPU, or None if it can."""
    if torch.version.cuda or torch.version.hip:
        return None
    return f"this PyTorch ({torch.__version__}) was built without CUDA, so install a CUDA build"


def cuda_fault() -> str | None:
    """Returns why no GPU can be used, or None if one can.

    It runs a small computation, since nothing else shows a driver that is too old, or a card that the build lacks.
    """
    fault = build_fault()
    if fault:
        return fault
    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        return f"PyTorch cannot use it ({cause})"
    return None


def claim_process(device_name: str, threads: int) -> torch.device:
    """Sets PyTorch's global settings for a process that runs one job, and returns its device.

    Library calls do not use this, since they must leave the caller's settings alone.
    """
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # a confident model's tiny gradients would otherwise run on a slow path
    device = pick_device(device_name)
    if device.type == "cuda":
        torch.use_deterministic_algorithms(True, warn_only=True)
    return device


def training_precision(device: torch.device) -> str:
    """Switches this process to TF32 on a GPU that has it, and returns the precision that training will use."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < _FIRST_CAPABILITY_WITH_TF32:
        return "fp32"
    torch.set_float32_matmul_precision("high")
    return "tf32"


@contextmanager
def switched_off(*backends: Any, when: bool) -> Iterator[None]:
    """Turns these `torch.backends` off for a block if `when` is true, and then puts them back as they were."""
    were_enabled = [backend.enabled for backend in backends]
    if when:
        for backend in backends:
            backend.enabled = False
    try:
        yield
    finally:
        for backend, was_enabled in zip(backends, were_enabled, strict=True):
            backend.enabled = was_enabled


@contextmanager
def usual_state() -> Iterator[None]:
    """Runs a block under PyTorch's defaults, and then restores the caller's settings and CPU random state.

    The defaults are fp32 tensors on the CPU, exact matrix products, no autocast and no inference mode.
    """
    callers_dtype = torch.get_default_dtype()
    matmul_backends = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device_type in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        for backend in matmul_backends:
            if backend.fp32_precision in ("tf32", "bf16"):
                stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
                backend.fp32_precision = "ieee"
        stack.callback(torch.set_default_dtype, callers_dtype)
        torch.set_default_dtype(torch.float32)
        yield


def describe(device: torch.device) -> str:
    """Returns a device's name for a report: the model of a GPU, or else `cpu` or `mps`."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
