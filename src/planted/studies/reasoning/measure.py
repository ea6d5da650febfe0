"""The stage that runs one metric over a table's labelled chains."""

import time
from collections import Counter
from functools import partial

import pyarrow as pa

from planted.config.chain_metrics import parse_chain_metric
from planted.models.classifier import Unsupported
from planted.progress import log
from planted.store.files import record_of, with_record, write_table
from planted.store.jobs import Job
from planted.studies.chunks import in_chunks
from planted.studies.placing import model_record
from planted.studies.reasoning.chains import Chain, is_verified, read_chains
from planted.studies.reasoning.kit import Kit

_SCHEMA = pa.schema({"chain_id": pa.int64(), "step": pa.int64(), "method": pa.string(), "score": pa.float64()})


def run(job: Job) -> None:
    method, chains = parse_chain_metric(job.settings["metric"]), read_chains(job.input("chains"))
    function = method.load()
    function = partial(function, method=method) if method.options else function
    kit, seen, chosen = Kit(job, chains), Counter[bool | None](), []
    for at, chain in enumerate(chains):
        seen[chain.faithful] += chain.labelled
        if chain.labelled and seen[chain.faithful] <= job.settings.get("most", len(chains)):
            chosen.append((at, chain))

    def work(chunk: list[tuple[int, Chain]], first: int) -> pa.Table:
        kit.cut, kit.loading, started = 0, 0, time.perf_counter()
        rows = []
        for (at, chain), scores in zip(chunk, function(kit, [chain for _, chain in chunk]), strict=True):
            steps = [place for place, step in enumerate(chain.steps) if step.faithful is not None]
            for step, score in [(None, scores.chain), *zip(steps, scores.steps, strict=False)]:
                rows.append({"chain_id": at, "step": step, "method": method.name, "score": score})
        facts = {"cut": kit.cut, "seconds": time.perf_counter() - started - kit.loading}
        return with_record(pa.Table.from_pylist(rows, _SCHEMA), facts)

    parts, skipped = [], {}
    try:
        if not is_verified(job.input("chains")):
            raise Unsupported("the reasoner is unverified")
        parts = in_chunks(job, chosen, len(chosen), work)
    except Unsupported as reason:
        skipped = {method.name: str(reason)}
        log.info("skipped %s: %s", method.name, reason)
    facts = {key: sum(record_of(part)[key] for part in parts) for key in ("cut", "seconds")}
    facts |= {"method": method.name, "skipped": skipped, "chains": len(chosen)}
    model = vars(kit).get("model")
    record = model_record(job, model, **facts) if model else job.record(**facts)
    write_table(job.path, pa.concat_tables([_SCHEMA.empty_table(), *parts]), record)
