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
from planted.methods.passes import GroupFunction, Salience, Task, baseline_embeddings, masked_passes, read_share
from planted.models.batcher import run_packed
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.subject import Unsupported

_SAMPLE_BLOCK = 5  # GradientSHAP's samples in one call. It is fixed, so that the draws do not depend on the budget.
_MASK_BLOCK = 256  # masks that Captum asks for at once
_DEEPLIFT_PASSES = 2  # the example and its baseline
_MIN_KERNEL_SAMPLES = 2  # KernelSHAP's first two are the intact and the empty text
_SINGULAR_CUTOFF = 1e-10  # KernelSHAP's fit treats relatively smaller singular values as zero
_NONLINEAR_MODULES = ("transformers.activations", "torch.nn.modules.activation", "torch.nn.modules.rnn")


def _for_each_example(explain_one: Callable[[Task, dict[str, str]], Salience]) -> GroupFunction:
    """Decorates a function of a one-example task and a method's options, so that it takes a task of any size."""

    @wraps(explain_one)
    def explain_all(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
        [method] = methods
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="captum")  # notices about hooks and about sample counts
            return {method.name: [explain_one(single, method.options) for single in task.runs(1)]}

    return explain_all


@contextmanager
def _seeded_globally(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seeds the global generators of torch and NumPy, from which Captum draws, and restores them after the block."""
    numpy_state = np.random.get_state()
    seed = int(rng.integers(2**32))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)


class _TargetOutput(nn.Module):
    """The target's logit or probability as a function of one example's embeddings, in the form that Captum takes."""

    def __init__(self, task: Task, options: dict[str, str]) -> None:
        super().__init__()
        self.model = task.model
        self.task = task
        self.link = task.subject.link if options["output"] == "prob" else "identity"
        batch = task.batch(np.zeros(1, dtype=int))
        self.embeds = task.model.embeddings(batch.ids).detach()
        self.baseline = baseline_embeddings(task.model, options["baseline"], self.embeds, batch)

    def forward(self, embeds: Tensor) -> Tensor:
        """Returns the explained output for each row of (variant, token, dim) embeddings."""
        batch = self.task.batch(np.zeros(len(embeds), dtype=int))
        values = self.model.logits(embeds, batch).cpu().double()
        if self.link == "softmax":
            values = values.softmax(dim=1)
        elif self.link == "sigmoid":
            values = values.sigmoid()
        target_values = values[:, self.task.targets[0]]
        if self.task.against is None:
            return target_values
        return target_values - values[:, self.task.against]

    def token_scores(self, attribute: Callable[[Tensor], Tensor], passes: int) -> np.ndarray:
        """Calls a Captum method on the example's embeddings, and sums its attributions for each token.

        The call makes `passes` passes at once. It goes through the batcher, which handles running out of memory.
        """
        scores = np.empty(0)

        @torch.enable_grad()
        def run(_: np.ndarray) -> None:
            nonlocal scores
            attributions = attribute(self.embeds.clone().requires_grad_())[0]
            scores = attributions.detach().cpu().double().sum(dim=-1).numpy()

        tokens_in_call = passes * self.embeds.shape[1]
        run_packed(self.model, [tokens_in_call], run)
        return scores


@_for_each_example
def deeplift(task: Task, options: dict[str, str]) -> Salience:
    """Computes DeepLIFT. Raises Unsupported if the model has an activation for which Captum has no rule."""
    unsupported = _layers_without_deeplift_rule(task.model)
    if unsupported:
        raise Unsupported(f"Captum's DeepLIFT has no rule for {', '.join(unsupported)}")
    output = _TargetOutput(task, options)
    scores = output.token_scores(lambda embeds: DeepLift(output).attribute(embeds, output.baseline), _DEEPLIFT_PASSES)
    return Salience(scores, passes=_DEEPLIFT_PASSES, backward=_DEEPLIFT_PASSES)


def _layers_without_deeplift_rule(model: Classifier) -> list[str]:
    """Returns the class names of the model's activations and recurrent layers that Captum's DeepLIFT does not cover."""
    names = []
    for layer_type in {type(module) for module in model.modules()}:
        if layer_type.__module__ in _NONLINEAR_MODULES and layer_type not in SUPPORTED_NON_LINEAR:
            names.append(layer_type.__name__)
    return sorted(names)


@_for_each_example
def gradient_shap(task: Task, options: dict[str, str]) -> Salience:
    """Computes GradientSHAP, a few samples at a time."""
    samples = int(options["samples"])
    output = _TargetOutput(task, options)

    def mean_over_samples(count: int) -> np.ndarray:
        return output.token_scores(lambda embeds: GradientShap(output).attribute(embeds, output.baseline, count), count)

    total = np.zeros(len(task.examples[0]))
    for first_sample in range(0, samples, _SAMPLE_BLOCK):
        count = min(_SAMPLE_BLOCK, samples - first_sample)
        with _seeded_globally(task.rng(0, "gradientshap", first_sample), task.model.device):
            total += count * mean_over_samples(count)
    return Salience(total / samples, passes=samples, backward=samples)


class _Float64Regression(SkLearnLinearRegression):
    """KernelSHAP's weighted linear regression, in float64.

    Captum fits in fp32, where its weights of a million turn rounding noise in the outputs into different scores.
    """

    def fit(self, train_data: Any, **_: Any) -> None:
        """Fits the coefficients, with an intercept, to batches of (masks, outputs, weights)."""
        mask_batches, output_batches, weight_batches = zip(*train_data, strict=True)
        masks = torch.cat(mask_batches).double().numpy()
        outputs = torch.cat(output_batches).double().numpy()
        weights = torch.cat(weight_batches).double().numpy()
        centred_masks = masks - np.average(masks, axis=0, weights=weights)
        centred_outputs = outputs - np.average(outputs, axis=0, weights=weights)
        scale = np.sqrt(weights)
        solution = np.linalg.lstsq(centred_masks * scale[:, None], centred_outputs * scale, rcond=_SINGULAR_CUTOFF)
        self.coefficients = solution[0]

    def representation(self) -> Tensor:
        """Returns the coefficients in the (1, unit) shape that Captum expects."""
        return torch.from_numpy(self.coefficients).float()[None]


class _Float64KernelShap(KernelShap):
    """Captum's KernelSHAP, with its regression in float64."""

    def __init__(self, payoff: Callable[[Tensor], Tensor]) -> None:
        super().__init__(payoff)
        self.interpretable_model = _Float64Regression()


@_for_each_example
def kernel_shap(task: Task, options: dict[str, str]) -> Salience:
    """Estimates Shapley values by KernelSHAP's weighted regression on random masks."""
    has_one_unit = task.examples[0].size == 1  # KernelSHAP then has no coalition to draw
    estimator = ShapleyValueSampling if has_one_unit else _Float64KernelShap
    samples = max(int(options["samples"]), _MIN_KERNEL_SAMPLES)
    return _shapley_values(estimator, task, options["filler"], samples)


@_for_each_example
def shapley_sampling(task: Task, options: dict[str, str]) -> Salience:
    """Estimates Shapley values by adding the units in random orders."""
    return _shapley_values(ShapleyValueSampling, task, options["filler"], int(options["samples"]))


def _shapley_values(estimator: type, task: Task, filler: str, samples: int) -> Salience:
    """Runs a Captum estimator on one example. The players are its units, and the pay-off the target's probability."""
    [example] = task.examples
    passes_before = task.work
    all_masks = []

    def payoff(keep: Tensor) -> Tensor:
        masks = keep.numpy() > 0.5  # Captum gives them as zeros and ones
        all_masks.append(masks)
        [logits] = masked_passes(task, [masks], filler)
        return torch.from_numpy(task.value(logits, 0, "prob"))

    keep_all = torch.ones(1, example.size, dtype=torch.float64)
    with _seeded_globally(task.rng(0, "shapley"), torch.device("cpu")):
        explainer = estimator(payoff)
        values = explainer.attribute(keep_all, baselines=0, n_samples=samples, perturbations_per_eval=_MASK_BLOCK)
    share = read_share(example, np.concatenate(all_masks), filler)
    return Salience(example.spread(values[0].numpy()), passes=task.work - passes_before, read_share=share)
