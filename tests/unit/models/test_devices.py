"""Devices that this machine need not have, by stand-ins."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from toys import TEXTS, classifier, scores_of

from planted.errors import PlantedError
from planted.models import devices
from planted.models.gpus import visible_gpus

MIG = """GPU 0: NVIDIA A100 (UUID: GPU-aa)
  MIG 3g.20gb     Device  0: (UUID: MIG-a1)
  MIG 1g.5gb      Device  1: (UUID: MIG-a2)
GPU 1: NVIDIA A100 (UUID: GPU-bb)
"""


@pytest.mark.parametrize(
    ("listing", "expected"),
    [(MIG, ["MIG-a1", "MIG-a2", "GPU-bb"]), (MIG.replace("  MIG", "GPU"), list("0123")), ("NVML has failed", [])],
)
def test_cards_and_their_parts_are_listed(listing, expected, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert visible_gpus() == expected


@pytest.mark.parametrize(
    ("value", "count"), [("GPU-8a, MIG-GPU-9b/1/0", 2), ("0,-2,1", 1), ("", 0), ("NoDevFiles", 0), ("-1", 0)]
)
def test_the_variable_is_read_as_cuda_reads_it(value, count, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert visible_gpus() == [each.strip() for each in value.split(",")][:count]


@pytest.mark.parametrize(
    ("build", "cause"), [(None, "built without CUDA"), ("13.0", "driver on your system is too old")]
)
def test_the_cause_is_named(build, cause, monkeypatch, caplog):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nPlease update")

    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(torch, "ones", too_old)
    monkeypatch.setattr(devices, "_best_device", devices._best_device.__wrapped__)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert devices.pick_device("auto").type == "cpu"
    assert cause in caplog.text
    with pytest.raises(PlantedError, match=cause):
        devices.pick_device("cuda")


class WithoutFloat64(TorchFunctionMode):
    """Marks what would lie on the model's device, and refuses float64 there, as MPS does."""

    device = torch.device("cpu")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        given, result = tree_leaves([args, kwargs]), function(*args, **kwargs or {})
        if function is torch.Tensor.cpu:
            return result.view_as(result)
        if any(each is self.device or isinstance(each, torch.nn.Parameter) or hasattr(each, "there") for each in given):
            if isinstance(result, torch.device):
                return self.device
            for tensor in (each for each in tree_leaves(result) if isinstance(each, torch.Tensor)):
                assert tensor.dtype != torch.float64, function
                tensor.there = True
        return result


@pytest.mark.parametrize("kind", ["bert", "lstm"])
def test_no_method_needs_float64_on_the_device(kind):
    methods = (
        "grad-l2-prob gxi-prob ig-zero-2-prob ig-zero-adaptive0.9-prob sig-zero-1-prob smoothgrad-2-prob lime-unk-4"
    )
    methods += " occlusion-erase-prob attention-gradient gradientshap-zero-2-prob kernelshap-unk-4 shapley-unk-1"
    model = classifier(kind)
    with WithoutFloat64():
        assert len(scores_of(model, TEXTS[:1], methods.split())) >= 11
        with pytest.raises(AssertionError):
            (model.embeddings.weight * 2).double()
