"""Classifiers of 32x32 colour images, with values from -1 to 1."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from planted.models.batcher import forward_passes
from planted.models.network import Network

_SETTINGS = "images.json"
_TOKENS = 8  # what an image counts as in the batcher's budget


class _Block(nn.Module):
    """GroupNorm stands in for BatchNorm, under which an image's attribution would depend on its batch."""

    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(*_normed(before, after, 3, stride), nn.ReLU(), *_normed(after, after, 3, 1))
        self.skip = nn.Sequential(*_normed(before, after, 1, stride) if stride > 1 else ())

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.path(inputs) + self.skip(inputs)).relu()


def _normed(before: int, after: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False), nn.GroupNorm(4, after)]


class ImageNetwork(Network):
    """`features` ends in an 8x8 map, which Grad-CAM reads."""

    def __init__(self, architecture: str, labels: Sequence[str]) -> None:
        super().__init__()
        self.architecture, self.labels = architecture, list(labels)
        if architecture == "cnn":
            self.features = nn.Sequential(nn.Conv2d(3, 16, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU())
            self.head = nn.Sequential(nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(512, len(labels)))
        else:  # the shape of ResNet-20 (He et al. 2016)
            widths = [16] * 4 + [32] * 3 + [64] * 3
            blocks = [_Block(before, after, after // before) for before, after in zip(widths, widths[1:], strict=False)]  # noqa: RUF007
            self.features = nn.Sequential(*_normed(3, 16, 3, 1), nn.ReLU(), *blocks)
            self.head = nn.Sequential(nn.AvgPool2d(8), nn.Flatten(), nn.Linear(64, len(labels)))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """From (image, row, column, channel) bytes."""
        return torch.tensor(pixels, device=self.device).permute(0, 3, 1, 2) / 127.5 - 1

    def predict(self, pixels: np.ndarray) -> np.ndarray:
        return forward_passes(self, [_TOKENS] * len(pixels), lambda indices: self.inputs(pixels[indices]))

    def save(self, folder: Path) -> None:
        save_file({name: value.contiguous() for name, value in self.state_dict().items()}, folder / "model.safetensors")
        (folder / _SETTINGS).write_text(json.dumps({"architecture": self.architecture, "labels": self.labels}))


def load_image_network(folder: Path) -> ImageNetwork:
    model = ImageNetwork(**json.loads((folder / _SETTINGS).read_bytes()))
    model.load_state_dict(load_file(folder / "model.safetensors"))
    return model.eval()
