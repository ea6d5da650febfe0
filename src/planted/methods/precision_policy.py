"""Chooses the floating-point precision to explain in.

`auto` takes bf16 only where it is fast and ranks tokens as fp32 does. It finds that out with a probe: a cheap method
of the same kind, run on three fixed sentences in both precisions.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import torch

from planted.config.methods import Method, parse_method
from planted.data.rows import Row
from planted.methods.passes import Task
from planted.models.precision import has_bf16, in_bf16, layer_stack, use_faster_backend
from planted.models.subjects.classifier import Classifier
from planted.models.subjects.views import Views
from planted.progress import log

MIN_SPEARMAN = 0.99
# The same in every call, so that the choice depends neither on the user's texts nor on the other methods.
_PROBE_TEXTS = (
    "The plot drags in the middle, but the last half hour is a real delight.",
    "Nobody should have to sit through such a dull and careless piece of work.",
    "Please stop changing this page until we have agreed on the sources.",
)
_SAMPLED_ENTRIES = 64  # of each weight tensor, to recognise a model that was probed before
_REMEMBERED_MODELS = 16


@dataclass
class ProbeResults:
    """What the probe texts have shown of one model's weights."""

    bf16_agreement: dict[str, float] = field(default_factory=dict)  # Spearman's correlation, by probe method
    gradient_alignment: dict[str, float] = field(default_factory=dict)  # by direction, for the vanishing check


class PrecisionPolicy:
    """Holds a frozen model in fp32 and, where that is wanted, a copy in bf16. The BiLSTM always runs in fp32."""

    def __init__(self, model: Classifier, precision: str) -> None:
        self.fp32_model = model.eval().requires_grad_(False)
        use_faster_backend(model)
        self.precision = precision
        if layer_stack(model) is None or (precision == "auto" and not has_bf16(model.device)):
            self.precision = "fp32"
        self._warned_probes: set[str] = set()

    @cached_property
    def bf16_model(self) -> Classifier:
        return in_bf16(self.fp32_model)

    @cached_property
    def probe_results(self) -> ProbeResults:
        """Returns what the probes have shown of these weights, in this call or an earlier one in this process."""
        checksums = []
        for weight in self.fp32_model.parameters():
            stride = weight.numel() // _SAMPLED_ENTRIES + 1
            checksums.append(weight.flatten()[::stride].sum())
        module_types = tuple(type(module).__name__ for module in self.fp32_model.modules())
        return _probe_results_for(self.fp32_model.device, module_types, tuple(torch.stack(checksums).tolist()))

    def model_for(self, method: Method) -> Classifier:
        """Returns the model in the precision that this method is to run in."""
        if not self.fp32_model.pads:  # a model that cannot take padded batches may have layers of any kind
            return self.fp32_model
        if self.precision == "bf16" and method.name != "auto":  # whose flips must hold on the user's own model
            return self.bf16_model
        if self.precision == "auto" and method.probe and self._passes_probe(method.probe, method.name):
            return self.bf16_model
        return self.fp32_model

    def _passes_probe(self, probe: str, method_name: str) -> bool:
        """Says whether the probe method ranks tokens alike in bf16 and fp32. Its first failure logs a warning."""
        agreements = self.probe_results.bf16_agreement
        if probe not in agreements:
            agreements[probe] = self._measure_agreement(probe)
        if agreements[probe] >= MIN_SPEARMAN:
            return True
        if probe not in self._warned_probes:
            self._warned_probes.add(probe)
            message = "using fp32 for %s and its like: on a probe, bf16 reached a Spearman of %.3f, below %s"
            log.warning(message, method_name, agreements[probe], MIN_SPEARMAN)
        return False

    def _measure_agreement(self, method_name: str) -> float:
        """Returns the mean Spearman correlation between a method's scores in fp32 and in bf16, on the probe texts."""
        method = parse_method(method_name)
        compute = method.load()
        task = probe_task(self.fp32_model)
        fp32_results = compute(replace(task, subject=_unwrapped(self.fp32_model)), [method])[method_name]
        bf16_results = compute(replace(task, subject=_unwrapped(self.bf16_model)), [method])[method_name]
        correlations = []
        for example, fp32_result, bf16_result in zip(task.examples, fp32_results, bf16_results, strict=True):
            ordinary = ~example.special
            correlations.append(spearman(fp32_result.scores[ordinary], bf16_result.scores[ordinary]))
        return float(np.mean(correlations))


@lru_cache(maxsize=_REMEMBERED_MODELS)
def _probe_results_for(device: torch.device, modules: tuple[str, ...], checksums: tuple[float, ...]) -> ProbeResults:
    """Returns the one shared record for the model that the arguments identify. It is empty on the first call."""
    return ProbeResults()


def probe_task(model: Classifier) -> Task:
    """Returns the task of explaining the model's predictions on the fixed probe texts."""
    rows = [Row((text,)) for text in _PROBE_TEXTS]
    return Task.of(_unwrapped(model), rows, seed=0)


def _unwrapped(model: Classifier) -> Classifier:
    """Returns the classifier inside a model that reads a query or choices, which would refuse the probe texts."""
    return model.inner if isinstance(model, Views) else model


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Returns Spearman's rank correlation. With constant scores it is 1 if both sides are constant, and else 0."""
    from scipy.stats import spearmanr  # imported here, since that is slow and most jobs never probe

    first_is_constant = np.ptp(first) == 0
    second_is_constant = np.ptp(second) == 0
    if first_is_constant or second_is_constant:
        return 1.0 if first_is_constant and second_is_constant else 0.0
    return float(spearmanr(first, second).statistic)
