"""The precision to explain in. `auto` takes bf16 only where it is fast and ranks tokens as fp32 does."""

from dataclasses import replace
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
_PROBE = (
    "The plot drags in the middle, but the last half hour is a real delight.",
    "Nobody should have to sit through such a dull and careless piece of work.",
    "Please stop changing this page until we have agreed on the sources.",
)


class PrecisionPolicy:
    """A frozen model in fp32 and, where that is wanted, in bf16. The BiLSTM always runs in fp32."""

    def __init__(self, model: Classifier, precision: str) -> None:
        self.exact = model.eval().requires_grad_(False)
        use_faster_backend(model)
        pointless = layer_stack(model) is None or (precision == "auto" and not has_bf16(model.device))
        self.precision = "fp32" if pointless else precision
        self._agreements: dict[str, float] = {}

    @cached_property
    def probed(self) -> dict[str, float]:
        """What the probes have shown of these weights, in this call or an earlier one."""
        sums = torch.stack([weight.flatten()[:: weight.numel() // 64 + 1].sum() for weight in self.exact.parameters()])
        kinds = tuple(type(module).__name__ for module in self.exact.modules())
        return _findings_for(self.exact.device, kinds, *sums.tolist())

    @cached_property
    def lowered(self) -> Classifier:
        return in_bf16(self.exact)

    def model_for(self, method: Method) -> Classifier:
        if not self.exact.pads:  # its layers may be of any make
            return self.exact
        if self.precision != "auto":
            return self.lowered if self.precision == "bf16" else self.exact
        if method.probe is None:
            return self.exact
        if method.probe not in self._agreements:
            if method.probe not in self.probed:
                self.probed[method.probe] = self.agreement(method.probe)
            found = self._agreements[method.probe] = self.probed[method.probe]
            if not found >= MIN_SPEARMAN:
                message = "using fp32 for %s and its like: on a probe, bf16 reached a Spearman of %.3f, below %s"
                log.warning(message, method.name, found, MIN_SPEARMAN)
        return self.lowered if self._agreements[method.probe] >= MIN_SPEARMAN else self.exact

    def agreement(self, name: str) -> float:
        """The mean Spearman correlation between a method's scores in fp32 and in bf16, on the probe's texts."""
        method = parse_method(name)
        task = probe(self.exact)
        exact, lowered = (
            method.load()(replace(task, subject=model), [method])[name]
            for model in map(_plain, (self.exact, self.lowered))
        )
        triples = zip(exact, lowered, task.examples, strict=True)
        return float(
            np.mean([spearman(a.scores[~example.special], b.scores[~example.special]) for a, b, example in triples])
        )


@lru_cache(maxsize=16)
def _findings_for(*model: object) -> dict[str, float]:
    return {}


def probe(model: Classifier) -> Task:
    return Task.of(_plain(model), [Row((text,)) for text in _PROBE], 0)


def _plain(model: Classifier) -> Classifier:
    """A model that reads a query or choices would refuse the probe's texts."""
    return model.inner if isinstance(model, Views) else model


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Written out, since importing scipy.stats would cost more than the probe does."""
    ranks = [np.sign(scores[:, None] - scores).sum(axis=1) for scores in (first, second)]
    if not (ranks[0].any() and ranks[1].any()):
        return float(np.array_equal(*ranks))
    return float(np.corrcoef(*ranks)[0, 1])
