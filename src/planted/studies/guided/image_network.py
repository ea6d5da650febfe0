"""Classifiers of 32x32 colour images, with values from -1 to 1."""

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from planted.models.batcher import forward_passes
from planted.models.network import Network

_SETTINGS_FILE = "images.json"
_WEIGHTS_FILE = "model.safetensors"
_TOKENS_PER_IMAGE = 8  # what an image counts as in the batcher's budget
_MID_BYTE = 127.5
_NORM_GROUPS = 4
# The channels after the first layer and after each block of ResNet-20 (He et al. 2016).
_RESNET_WIDTHS = (16, 16, 16, 16, 32, 32, 32, 64, 64, 64)


def _convolution_and_norm(in_channels: int, out_channels: int, kernel_size: int, stride: int) -> list[nn.Module]:
    """Returns a convolution and a GroupNorm. Under BatchNorm, an image's attribution would depend on its batch."""
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding=kernel_size // 2, bias=False)
    return [convolution, nn.GroupNorm(_NORM_GROUPS, out_channels)]


class _ResidualBlock(nn.Module):
    """Two convolutions, and a skip connection around them."""

    def __init__(self, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            *_convolution_and_norm(in_channels, out_channels, kernel_size=3, stride=stride),
            nn.ReLU(),
            *_convolution_and_norm(out_channels, out_channels, kernel_size=3, stride=1),
        )
        self.skip = nn.Sequential()
        if stride > 1:
            self.skip.extend(_convolution_and_norm(in_channels, out_channels, kernel_size=1, stride=stride))

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.path(inputs) + self.skip(inputs)).relu()


def _small_cnn(class_count: int) -> tuple[nn.Sequential, nn.Sequential]:
    """Returns the feature layers and the head of a network with three convolutions, which each halve the image."""
    features = nn.Sequential(
        nn.Conv2d(3, 16, kernel_size=2, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, kernel_size=3, stride=2, padding=1),
        nn.ReLU(),
    )
    head = nn.Sequential(
        nn.Conv2d(32, 32, kernel_size=3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, class_count),
    )
    return features, head


def _resnet(class_count: int) -> tuple[nn.Sequential, nn.Sequential]:
    """Returns the feature layers and the head of a network in the shape of ResNet-20."""
    blocks = []
    for in_channels, out_channels in pairwise(_RESNET_WIDTHS):
        stride = out_channels // in_channels  # where the channels double, the image is halved
        blocks.append(_ResidualBlock(in_channels, out_channels, stride))
    first_layer = _convolution_and_norm(3, _RESNET_WIDTHS[0], kernel_size=3, stride=1)
    features = nn.Sequential(*first_layer, nn.ReLU(), *blocks)
    head = nn.Sequential(nn.AvgPool2d(kernel_size=8), nn.Flatten(), nn.Linear(_RESNET_WIDTHS[-1], class_count))
    return features, head


class ImageNetwork(Network):
    """A classifier with the architecture `cnn` or `resnet`. Its `features` end in an 8x8 map, which Grad-CAM reads."""

    def __init__(self, architecture: str, labels: Sequence[str]) -> None:
        super().__init__()
        self.architecture = architecture
        self.labels = list(labels)
        build = _small_cnn if architecture == "cnn" else _resnet
        self.features, self.head = build(len(labels))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def inputs(self, pixels: np.ndarray) -> Tensor:
        """Converts (image, row, column, channel) bytes to (image, channel, row, column) values from -1 to 1."""
        channels_first = torch.tensor(pixels, device=self.device).permute(0, 3, 1, 2)
        return channels_first / _MID_BYTE - 1

    def predict(self, pixels: np.ndarray) -> np.ndarray:
        """Returns the logits of (image, row, column, channel) bytes, which are run in batches."""
        lengths = [_TOKENS_PER_IMAGE] * len(pixels)
        return forward_passes(self, lengths, lambda indices: self.inputs(pixels[indices]))

    def save(self, folder: Path) -> None:
        """Writes the weights and the settings that `load_image_network` reads."""
        weights = {name: value.contiguous() for name, value in self.state_dict().items()}
        save_file(weights, folder / _WEIGHTS_FILE)
        settings = {"architecture": self.architecture, "labels": self.labels}
        (folder / _SETTINGS_FILE).write_text(json.dumps(settings))


def load_image_network(folder: Path) -> ImageNetwork:
    """Returns the network that was saved in this folder, ready to predict."""
    settings = json.loads((folder / _SETTINGS_FILE).read_bytes())
    model = ImageNetwork(**settings)
    model.load_state_dict(load_file(folder / _WEIGHTS_FILE))
    return model.eval()
