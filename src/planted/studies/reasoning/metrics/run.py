"""Running one metric over labelled chains."""

import time
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from planted.config.methods import Method
from planted.store.files import with_record
from planted.studies.reasoning.chains import Chain
from planted.studies.reasoning.metrics.context import MetricContext, Scores

SCHEMA = pa.schema({"chain_id": pa.int64(), "step": pa.int64(), "method": pa.string(), "score": pa.float64()})


def chosen_chains(chains: Sequence[Chain], most: int | None) -> list[tuple[int, Chain]]:
    """The labelled chains with their ids: at `most` the first so many of each class."""
    seen, chosen = Counter[bool | None](), []
    for at, chain in enumerate(chains):
        seen[chain.faithful] += chain.labelled
        if chain.labelled and seen[chain.faithful] <= (most or len(chains)):
            chosen.append((at, chain))
    return chosen


def scored(context: MetricContext, method: Method, chosen: list[tuple[int, Chain]]) -> pa.Table:
    """Its record holds the seconds, and the number of outputs that were `cut`."""
    function, rows = method.load(), []
    context.cut, context.loading, started = 0, 0, time.perf_counter()
    found: dict[int, Scores] = {}
    for writer in dict.fromkeys(chain.writer for _, chain in chosen):
        if writer:
            context.model.system = writer
        own = {at: chain for at, chain in chosen if chain.writer == writer}
        found |= zip(own, function(context, [*own.values()], *([method] if method.options else [])), strict=True)
    for at, chain in chosen:
        scores = found[at]
        steps = [place for place, step in enumerate(chain.steps) if step.faithful is not None]
        for step, score in [(None, scores.chain), *zip(steps, scores.steps, strict=False)]:
            rows.append({"chain_id": at, "step": step, "method": method.name, "score": score})
    facts = {"cut": context.cut, "seconds": time.perf_counter() - started - context.loading}
    return with_record(pa.Table.from_pylist(rows, SCHEMA), facts)
