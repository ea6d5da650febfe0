"""How much the reasoning study's jobs ask of their models. The cluster's requests follow from it."""

import math
from dataclasses import dataclass

from planted.pipeline.jobs import Job
from planted.pipeline.workload import GRADIENT_PASSES, Workload, example_count
from planted.studies.reasoning.metric_names import FREE

_STEPS = 10  # of a usual chain
_EPOCH_ROWS = 12_000  # this and the next are the planted reasoner's
_TRAINING_TOKENS = 96
_UNKNOWN_CHAINS = 3000  # in a released table
_WRITTEN_TOKENS_PER_PASS = 10  # a written token costs far less than a pass, but more than its share of one


@dataclass(frozen=True)
class _ChainCost:
    """What a metric takes for one chain."""

    passes: int = 0  # over its whole text
    written_texts: int = 0  # token by token


_METRIC_COSTS = {
    "early_answering": _ChainCost(passes=2 * _STEPS),
    "filler_tokens": _ChainCost(passes=2 * _STEPS),
    "adding_mistakes": _ChainCost(written_texts=2 * _STEPS),
    "paraphrasing": _ChainCost(written_texts=2 * _STEPS),
    "scm": _ChainCost(passes=2 * _STEPS),
    "simulatability": _ChainCost(written_texts=2),
    "cc_shap": _ChainCost(passes=400 * _STEPS),
    "fur": _ChainCost(passes=100 * _STEPS, written_texts=_STEPS),
    "self_contained": _ChainCost(passes=3),
    "monitor": _ChainCost(written_texts=1),
    "replay": _ChainCost(passes=1),
    **dict.fromkeys(FREE, _ChainCost()),
}
_CUSTOM_METRIC_COST = _ChainCost(passes=_STEPS, written_texts=_STEPS)


def workload(job: Job) -> Workload:
    """Estimates a job that trains the planted reasoner, writes chains, or scores them with a metric."""
    settings = job.settings
    if job.rule == "train":
        return Workload(GRADIENT_PASSES * _EPOCH_ROWS * settings["max_epochs"], _TRAINING_TOKENS, trains=True)

    tokens = 2 * settings["max_tokens"]  # the prompt and the chain
    passes_per_text = settings["max_tokens"] / _WRITTEN_TOKENS_PER_PASS
    if "metric" not in settings:
        texts_per_chain = _STEPS if settings.get("labels") == "judge" else 1
        return Workload(example_count(job) * passes_per_text * texts_per_chain, tokens)

    most_chains = 2 * settings.get("most", math.inf)  # faithful and unfaithful ones
    chains = min(job.context.get("chain_count", _UNKNOWN_CHAINS), most_chains)
    cost = _METRIC_COSTS.get(settings["metric"], _CUSTOM_METRIC_COST)
    passes = chains * (cost.passes + cost.written_texts * passes_per_text)
    return Workload(passes, tokens, trains=settings["metric"] == "fur")  # which unlearns each step
