"""Captum's methods for images. The baseline of IG and of occlusion is zero, which is mid-grey."""

from collections.abc import Callable

import numpy as np
import torch
from captum.attr import InputXGradient, IntegratedGradients, LayerAttribution, LayerGradCam, Occlusion, Saliency
from torch import Tensor

from planted.studies.guided.image_network import ImageNetwork

_IG_STEPS = 32
_OCCLUSION_WINDOW = (3, 4, 4)  # all channels of a square of pixels
_VARIANTS_PER_PASS = 8  # of each image, that go through the model together


def _saliency(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    return Saliency(model).attribute(inputs, targets)


def _input_x_gradient(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    return InputXGradient(model).attribute(inputs, targets)


def _integrated_gradients(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    batch_size = _VARIANTS_PER_PASS * len(inputs)
    return IntegratedGradients(model).attribute(
        inputs, target=targets, n_steps=_IG_STEPS, internal_batch_size=batch_size
    )


def _grad_cam(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    """Returns Grad-CAM of the model's last feature map, scaled up to the size of the images."""
    coarse_maps = LayerGradCam(model, model.features).attribute(inputs, targets, relu_attributions=True)
    image_size = tuple(inputs.shape[2:])
    return LayerAttribution.interpolate(coarse_maps, image_size, "bilinear")


def _occlusion(model: ImageNetwork, inputs: Tensor, targets: Tensor) -> Tensor:
    """Returns the effect of hiding each window. The windows do not overlap."""
    return Occlusion(model).attribute(
        inputs, _OCCLUSION_WINDOW, strides=_OCCLUSION_WINDOW, target=targets, perturbations_per_eval=_VARIANTS_PER_PASS
    )


_METHODS: dict[str, Callable[[ImageNetwork, Tensor, Tensor], Tensor]] = {
    "saliency": _saliency,
    "input-x-gradient": _input_x_gradient,
    "ig": _integrated_gradients,
    "grad-cam": _grad_cam,
    "occlusion": _occlusion,
}


@torch.enable_grad()
def image_maps(model: ImageNetwork, method: str, pixels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns a method's (image, row, column) scores for each image's target class, summed over the channels."""
    inputs = model.inputs(pixels).requires_grad_()
    target_classes = torch.from_numpy(targets).to(model.device)
    attributions = _METHODS[method](model.eval(), inputs, target_classes)
    return attributions.detach().sum(dim=1).cpu().double().numpy()
