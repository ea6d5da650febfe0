"""Methods that Captum computes. Each is a group of its own, and runs one example at a time."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np
import torch
from captum._utils.models.linear_model import SkLearnLinearRegression
from captum.attr import DeepLift, GradientShap, KernelShap, ShapleyValueSampling
from captum.attr._core.deep_lift import SUPPORTED_NON_LINEAR
from torch import Tensor, nn

from planted.config.methods import Method
from planted.methods.passes import Family, Salience, Task, baseline, masked_passes
from planted.models.batcher import run_packed
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.subject import Unsupported

_SAMPLE_BLOCK = 5  # GradientSHAP's samples in one call. It is fixed, so that the draws do not depend on the budget.
_MASK_BLOCK = 256


def _each_example(one: Callable[[Task, dict[str, str]], Salience]) -> Family:
    @wraps(one)
    def family(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
        [method] = methods
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="captum")  # notices about hooks and about sample counts
            return {method.name: [one(part, method.options) for part in task.runs(1)]}

    return family


@contextmanager
def _seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Captum draws from the global generators, so they are seeded for the block and put back after it."""
    state, seed = np.random.get_state(), int(rng.integers(2**32))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)


class _Output(nn.Module):
    """The target's logit or probability as a function of one example's embeddings."""

    def __init__(self, task: Task, options: dict[str, str]) -> None:
        super().__init__()
        self.model, self.task, self.output = task.model, task, options["output"]
        batch = task.batch(np.zeros(1, dtype=int))
        self.embeds = task.model.embeddings(batch.ids).detach()
        self.start = baseline(task.model, options["baseline"], self.embeds, batch)

    def forward(self, embeds: Tensor) -> Tensor:
        logits = self.model.logits(embeds, self.task.batch(np.zeros(len(embeds), dtype=int))).cpu().double()
        link = self.task.subject.link if self.output == "prob" else "identity"
        values = logits.softmax(dim=1) if link == "softmax" else logits.sigmoid() if link == "sigmoid" else logits
        return values[:, self.task.targets[0]] - (0 if self.task.against is None else values[:, self.task.against])

    def scores(self, attribute: Callable[[Tensor], Tensor], rows: int) -> np.ndarray:
        """Runs a call that takes `rows` passes at once, through the batcher for its handling of memory."""
        found = []

        @torch.enable_grad()
        def run(_: np.ndarray) -> None:
            found.append(attribute(self.embeds.clone().requires_grad_())[0].detach().cpu().double().sum(dim=-1).numpy())

        run_packed(self.model, [rows * self.embeds.shape[1]], run)
        return found[0]


@_each_example
def deeplift(task: Task, options: dict[str, str]) -> Salience:
    if unknown := _without_rule(task.model):
        raise Unsupported(f"Captum's DeepLIFT has no rule for {', '.join(unknown)}")
    output = _Output(task, options)
    return Salience(output.scores(lambda embeds: DeepLift(output).attribute(embeds, output.start), 2), 2, 2)


def _without_rule(model: Classifier) -> list[str]:
    homes = ("transformers.activations", "torch.nn.modules.activation", "torch.nn.modules.rnn")
    kinds = {type(module) for module in model.modules()}
    return sorted(kind.__name__ for kind in kinds - set(SUPPORTED_NON_LINEAR) if kind.__module__ in homes)


@_each_example
def gradient_shap(task: Task, options: dict[str, str]) -> Salience:
    samples, output = int(options["samples"]), _Output(task, options)

    def block_sum(first: int) -> np.ndarray:
        size = min(_SAMPLE_BLOCK, samples - first)
        with _seeded(task.rng(0, "gradientshap", first), task.model.device):
            return size * output.scores(lambda embeds: GradientShap(output).attribute(embeds, output.start, size), size)

    total = np.zeros(len(task.examples[0]))
    for first in range(0, samples, _SAMPLE_BLOCK):
        total += block_sum(first)
    return Salience(total / samples, passes=samples, backward=samples)


class _Fit(SkLearnLinearRegression):
    """Captum fits in fp32, where its weights of a million turn rounding noise in the outputs into different scores."""

    def fit(self, train_data: Any, **_: Any) -> None:
        masks, outputs, weights = (torch.cat(part).double().numpy() for part in zip(*train_data, strict=True))
        masks, outputs = (values - np.average(values, axis=0, weights=weights) for values in (masks, outputs))
        scale = np.sqrt(weights)
        self.coefficients = np.linalg.lstsq(masks * scale[:, None], outputs * scale, rcond=1e-10)[0]

    def representation(self) -> Tensor:
        return torch.from_numpy(self.coefficients).float()[None]


class _KernelShap(KernelShap):
    def __init__(self, payoff: Callable[[Tensor], Tensor]) -> None:
        super().__init__(payoff)
        self.interpretable_model = _Fit()


@_each_example
def kernel_shap(task: Task, options: dict[str, str]) -> Salience:
    one_token = task.examples[0].size == 1  # KernelSHAP then has no coalition to draw
    samples = max(int(options["samples"]), 2)  # the first two are the intact and the empty text
    return _shapley(ShapleyValueSampling if one_token else _KernelShap, task, options["filler"], samples)


@_each_example
def shapley_sampling(task: Task, options: dict[str, str]) -> Salience:
    return _shapley(ShapleyValueSampling, task, options["filler"], int(options["samples"]))


def _shapley(estimator: type, task: Task, filler: str, samples: int) -> Salience:
    """The players are the units, and the pay-off is the target's probability."""
    [example], before = task.examples, task.work

    def payoff(keep: Tensor) -> Tensor:
        [logits] = masked_passes(task, [keep.numpy() > 0.5], filler)
        return torch.from_numpy(task.value(logits, 0, "prob"))

    everyone = torch.ones(1, example.size, dtype=torch.float64)
    with _seeded(task.rng(0, "shapley"), torch.device("cpu")):
        values = estimator(payoff).attribute(
            everyone, baselines=0, n_samples=samples, perturbations_per_eval=_MASK_BLOCK
        )
    return Salience(example.spread(values[0].numpy()), passes=task.work - before)
