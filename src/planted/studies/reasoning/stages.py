"""The stages of the reasoning study."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import torch

from planted.config.helper import Helper
from planted.models.devices import training_precision
from planted.models.subjects.endpoint import Endpoint
from planted.models.subjects.subject import Unsupported
from planted.models.training.trainer import Recipe
from planted.pipeline.jobs import STATE, Job
from planted.stages.models import in_chunks, on_device, store_table
from planted.stages.train import store_model
from planted.store.files import record_of
from planted.studies.reasoning import chat, matched, planted, tasks
from planted.studies.reasoning.bonafide import read_release, select_chains
from planted.studies.reasoning.chains import Chain, is_verified, to_chains, to_table
from planted.studies.reasoning.metric_names import parse_chain_metric
from planted.studies.reasoning.metrics.context import HelperModel, MetricContext, MetricSettings
from planted.studies.reasoning.metrics.run import SCHEMA, chains_to_score, score_chains
from planted.studies.reasoning.questions import read_questions
from planted.studies.reasoning.reasoner import Reasoner, load_reasoner
from planted.studies.reasoning.train import new_reasoner, train_reasoner

_TASKS_PER_CHUNK = 100


def train(job: Job) -> None:
    """Trains a planted reasoner from scratch, and stores it."""
    model = on_device(job, lambda device: new_reasoner())
    training_precision(model.device)
    recipe = Recipe(
        learning_rate=2e-3,
        batch_size=32,
        epochs=1,
        max_epochs=job.settings["max_epochs"],
        seed=job.seed,
        scratch=job.scratch,
    )
    history = train_reasoner(model, job.settings["as_taught"], recipe)
    store_model(job, model, training=history)


def planted_chains(job: Job) -> None:
    """Verifies a planted reasoner, and stores matched pairs of its faithful and unfaithful chains."""
    model = _load_reasoner(job, "source")
    result = planted.write_chains(model, job.settings["examples"], job.settings["as_taught"], job.seed)
    record = {"verification": result.verification.row(), **_yield_record(result.reasons)}
    store_table(job, model, to_table(result.chains), **record)


def chat_chains(job: Job) -> None:
    """Has a chat model reason about generated tasks, and stores its chains with their labels."""
    context = _metric_context(job)
    settings = job.settings
    questions = read_questions(job.source("questions")) if job.has("questions") else []
    hint_styles = settings.get("hints", ())
    all_tasks = tasks.generate(job.seed, settings["families"], settings["steps"], questions, hint_styles)

    def write_chunk(chunk: list[tasks.Task], first_id: int) -> pa.Table:
        chains = chat.write_chains(context, chunk, use_judge=settings["labels"] == "judge")
        return to_table(chains, first_id)

    chunks = in_chunks(job, all_tasks, settings["examples"], write_chunk, size=_TASKS_PER_CHUNK)
    table = pa.concat_tables(chunks)
    store_table(job, context.model, table, **_yield_record(table["reason"].to_pylist()))


def matched_chains(job: Job) -> None:
    """Has a chat model fill in a fixed form, and stores pairs of a faithful and an unfaithful chain."""
    model = _load_reasoner(job, "source")
    sums = matched.hinted_sums(job.seed, job.settings["steps"], job.settings["hints"])

    def write_chunk(chunk: list[matched.HintedSum], first: int) -> pa.Table:
        # A chunk has a sampler of its own, so that a resumed job draws the same.
        sampler = torch.Generator().manual_seed(zlib.crc32(f"{job.seed} {first}".encode()))
        return to_table(matched.write_pairs(model, chunk, sampler))

    chunks = in_chunks(job, sums, job.settings["examples"], write_chunk, size=_TASKS_PER_CHUNK)
    table = pa.concat_tables(chunks)
    table = table.set_column(0, "chain_id", pa.array(range(len(table)), pa.int64()))
    store_table(job, model, table, **_yield_record(table["reason"].to_pylist()))


def released_chains(job: Job) -> None:
    """Stores the chains that the BonaFide table holds for one model, or for all that the config does not name."""
    is_download = "table" in job.inputs
    path = job.input("table") / "train.parquet" if is_download else job.source("table").expanduser()
    chains = select_chains(read_release(path), job.settings.get("target"), job.settings.get("excluded", ()))
    job.write_table(to_table(chains), **_yield_record(chain.reason for chain in chains))


def measure(job: Job) -> None:
    """Stores one metric's scores of the labelled chains. If the metric cannot run, the record gives the reason."""
    metric = parse_chain_metric(job.settings["metric"])
    [stored_chains] = job.artifacts("chains")
    context = _metric_context(job, to_chains(stored_chains))
    selected = chains_to_score(context.chains, job.settings.get("most"))

    def score_chunk(chunk: list[tuple[int, Chain]], first: int) -> pa.Table:
        return score_chains(context, metric, dict(chunk))

    chunks: list[pa.Table] = []
    skipped = {}
    if is_verified(stored_chains):
        try:
            chunks = in_chunks(job, selected.items(), len(selected), score_chunk)
        except Unsupported as reason:
            skipped[metric.name] = str(reason)
    else:
        skipped[metric.name] = "the reasoner is unverified"

    records = [record_of(chunk) for chunk in chunks]
    store_table(
        job,
        context.loaded_model,
        pa.concat_tables([SCHEMA.empty_table(), *chunks]),
        method=metric.name,
        skipped=skipped,
        chains=len(selected),
        cut=sum(record["cut"] for record in records),
        seconds=sum(record["seconds"] for record in records),
    )


def _yield_record(reasons: Iterable[str]) -> dict[str, Counter[str]]:
    """Returns the part of a record that counts the chains by the reason for their label, or for having none."""
    return {"yield": Counter(reasons)}


def _load_reasoner(job: Job, name: str) -> Reasoner:
    """Loads the job's model `source`, which gets the system prompt, or its model `helper`."""
    precision = job.settings.get("precision", "fp32")
    model = on_device(job, lambda device: load_reasoner(job.source(name), device, precision))
    if name == "source" and "system" in job.settings:
        model.set_system_prompt(job.settings["system"])
    return model


def _load_helper(job: Job) -> HelperModel:
    """Returns the second model, which is either local or behind an endpoint."""
    if job.has("helper"):
        return _load_reasoner(job, "helper")
    reply_cache = Path(job.results, STATE, "replies")
    return Endpoint(Helper(**job.context["endpoint"]), reply_cache)


def _metric_context(job: Job, chains: Sequence[Chain] = ()) -> MetricContext:
    """Returns a context that loads the job's models when they are first needed."""
    context = MetricContext(MetricSettings.model_validate(job.settings), chains)
    if job.has("source"):
        context.load_model = partial(_load_reasoner, job, "source")
    if job.has("helper") or job.has("endpoint"):
        context.load_helper = partial(_load_helper, job)
    return context
