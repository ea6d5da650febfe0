"""Running one metric over labelled chains."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa

from planted.config.methods import Method
from planted.store.files import with_record
from planted.store.runs import group_by
from planted.studies.reasoning.chains import Chain
from planted.studies.reasoning.metrics.context import MetricContext, Scores

# `step` is a step's index in its chain, and null for the score of the whole chain.
SCHEMA = pa.schema({"chain_id": pa.int64(), "step": pa.int64(), "method": pa.string(), "score": pa.float64()})


def chains_to_score(chains: Sequence[Chain], limit_per_class: int | None) -> dict[int, Chain]:
    """Returns the labelled chains by their ids: all of them, or the first `limit_per_class` of each class.

    The classes are faithful, unfaithful, and labelled only in their steps.
    """
    counts: Counter[bool | None] = Counter()
    selected = {}
    for chain_id, chain in enumerate(chains):
        class_is_full = limit_per_class is not None and counts[chain.faithful] >= limit_per_class
        if chain.labelled and not class_is_full:
            counts[chain.faithful] += 1
            selected[chain_id] = chain
    return selected


def score_chains(context: MetricContext, metric: Method, chains: Mapping[int, Chain]) -> pa.Table:
    """Returns a table of a metric's scores for these chains, which are given by their ids, and their labelled steps.

    The table's record holds the `seconds` that this took and, as `cut`, how many outputs were cut off or unreadable.
    """
    function = metric.load()
    extra_arguments = [metric] if metric.options else []  # a user's metric is told which function to call
    context.unusable_outputs = 0
    context.loading_seconds = 0
    started = time.perf_counter()

    scores: dict[int, Scores] = {}
    for writer, chain_ids in group_by(chains, lambda chain_id: chains[chain_id].writer).items():
        if writer:
            context.model.system = writer  # a planted reasoner reads its writer's token as the system prompt
        writer_chains = [chains[chain_id] for chain_id in chain_ids]
        writer_scores = function(context, writer_chains, *extra_arguments)
        scores.update(zip(chain_ids, writer_scores, strict=True))

    rows = []
    for chain_id, chain in chains.items():
        keys = {"chain_id": chain_id, "method": metric.name}
        rows.append({**keys, "step": None, "score": scores[chain_id].chain})
        step_indices = [index for index, step in enumerate(chain.steps) if step.faithful is not None]
        for index, score in zip(step_indices, scores[chain_id].steps, strict=False):  # some metrics score no steps
            rows.append({**keys, "step": index, "score": score})

    seconds = time.perf_counter() - started - context.loading_seconds
    return with_record(pa.Table.from_pylist(rows, SCHEMA), {"cut": context.unusable_outputs, "seconds": seconds})
