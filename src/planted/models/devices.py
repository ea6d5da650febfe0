"""Choosing the device."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from planted.errors import PlantedError
from planted.models.gpus import has_gpu
from planted.progress import log


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device(_best_device())
    if name == "cuda" and (fault := cuda_fault()):
        raise PlantedError(f"'device' is cuda, but {fault}. Mend that, or set 'device: cpu'.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise PlantedError("'device' is mps, but PyTorch finds no such device here. Set 'device: auto'.")
    return torch.device(name)


@cache
def _best_device() -> str:
    if not (fault := cuda_fault()):
        return "cuda"
    if has_gpu():
        log.warning("there is a GPU, but %s. Using the CPU.", fault)
    return "mps" if torch.backends.mps.is_available() else "cpu"


def build_fault() -> str | None:
    built = torch.version.cuda or torch.version.hip
    return None if built else f"this PyTorch ({torch.__version__}) was built without CUDA, so install a CUDA build"


def cuda_fault() -> str | None:
    """Why no GPU can be used. Only a computation shows a driver that is too old, or a card that the build lacks."""
    if fault := build_fault():
        return fault
    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"PyTorch cannot use it ({' '.join(str(error).splitlines()[:1])})"
    return None


def claim_process(device_name: str, threads: int) -> torch.device:
    """Sets what is global in PyTorch, for a process that runs one job. Library calls leave these settings alone."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # a confident model's tiny gradients would otherwise run on a slow path
    device = pick_device(device_name)
    if device.type == "cuda":
        torch.use_deterministic_algorithms(True, warn_only=True)
    return device


def training_precision(device: torch.device) -> str:
    """Lets this process train in TF32, on a GPU that has it."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (8, 0):
        return "fp32"
    torch.set_float32_matmul_precision("high")
    return "tf32"


@contextmanager
def switched_off(*backends: Any, when: bool) -> Iterator[None]:
    """Turns these `torch.backends` off for a block, and then puts them back as they were."""
    enabled = [backend.enabled for backend in backends]
    for backend in backends if when else ():
        backend.enabled = False
    try:
        yield
    finally:
        for backend, before in zip(backends, enabled, strict=True):
            backend.enabled = before


@contextmanager
def usual_state() -> Iterator[None]:
    """Sets aside, for a block, whatever the caller has switched on in torch."""
    dtype, products = torch.get_default_dtype(), [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        for backend in (each for each in products if each.fp32_precision in ("tf32", "bf16")):
            stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
        stack.callback(torch.set_default_dtype, dtype)
        torch.set_default_dtype(torch.float32)
        yield


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
