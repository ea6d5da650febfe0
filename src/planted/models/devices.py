"""Choosing the device."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from planted.errors import PlantedError


def pick_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if not available[name]:
        raise PlantedError(f"'device' is {name}, but PyTorch finds no such device here. Set 'device: auto'.")
    return torch.device(name)


def claim_process(device_name: str, threads: int) -> torch.device:
    """Sets what is global in PyTorch, for a process that runs one job. Library calls leave these settings alone."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # a confident model's tiny gradients would otherwise run on a slow path
    device = pick_device(device_name)
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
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


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
