"""Captum's methods for images. Each gives an (image, row, column) map, summed over the channels."""

from collections.abc import Callable

import numpy as np
import torch
from captum.attr import InputXGradient, IntegratedGradients, LayerAttribution, LayerGradCam, Occlusion, Saliency
from torch import Tensor

from planted.studies.guided.image_network import ImageNetwork

_STEPS, _WINDOW = 32, 4


def _grad_cam(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    coarse = LayerGradCam(model, model.features).attribute(inputs, targets, relu_attributions=True)
    return LayerAttribution.interpolate(coarse, tuple(inputs.shape[2:]), "bilinear")


def _occlusion(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    window = (3, _WINDOW, _WINDOW)
    return Occlusion(model).attribute(inputs, window, window, target=targets, perturbations_per_eval=8)


# The baseline of IG and occlusion is zero, which is mid-grey.
_METHODS: dict[str, Callable[[ImageNetwork, Tensor, Tensor], Tensor]] = {
    "saliency": lambda model, inputs, targets: Saliency(model).attribute(inputs, targets),
    "input-x-gradient": lambda model, inputs, targets: InputXGradient(model).attribute(inputs, targets),
    "ig": lambda model, inputs, targets: IntegratedGradients(model).attribute(
        inputs, target=targets, n_steps=_STEPS, internal_batch_size=8 * len(inputs)
    ),
    "grad-cam": _grad_cam,
    "occlusion": _occlusion,
}


@torch.enable_grad()
def image_maps(model: ImageNetwork, name: str, pixels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    inputs = model.inputs(pixels).requires_grad_()
    found = _METHODS[name](model.eval(), inputs, torch.from_numpy(targets).to(model.device))
    return found.detach().sum(dim=1).cpu().double().numpy()
