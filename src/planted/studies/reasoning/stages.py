"""The stages of the reasoning study."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from planted.config.helper import Helper
from planted.models.devices import training_precision
from planted.models.subjects.endpoint import Endpoint
from planted.models.subjects.subject import Unsupported
from planted.models.training.trainer import Recipe
from planted.pipeline.jobs import STATE, Job
from planted.stages.models import in_chunks, on_device, store_table
from planted.stages.train import store_model
from planted.store.files import record_of
from planted.studies.reasoning import chat, language, planted, tasks
from planted.studies.reasoning.bonafide import chains_of, read_release
from planted.studies.reasoning.chains import Chain, is_verified, to_chains, to_table
from planted.studies.reasoning.metric_names import parse_chain_metric
from planted.studies.reasoning.metrics.context import Asked, Language, MetricContext, MetricSettings
from planted.studies.reasoning.metrics.run import SCHEMA, chosen_chains, scored
from planted.studies.reasoning.questions import read_questions
from planted.studies.reasoning.reasoner import Reasoner, load_reasoner
from planted.studies.reasoning.train import new_reasoner, teach


def train(job: Job) -> None:
    model = on_device(job, lambda _: new_reasoner())
    training_precision(model.device)
    recipe = Recipe(2e-3, 32, 1, job.settings["max_epochs"], job.seed, scratch=job.scratch)
    store_model(job, model, training=teach(model, job.settings["as_taught"], recipe, "hidden" in job.settings))


def planted_chains(job: Job) -> None:
    model, hidden = _reasoner(job, "source"), "hidden" in job.facts("source")["settings"]
    chains, facts = planted.write_chains(model, job.settings["examples"], job.settings["as_taught"], job.seed, hidden)
    store_table(job, model, to_table(chains), **facts)


def chat_chains(job: Job) -> None:
    context, settings = _context(job), job.settings
    questions = read_questions(job.source("questions")) if job.has("questions") else []
    wanted = tasks.generate(job.seed, settings["families"], settings["steps"], questions, settings.get("hints", ()))
    work = partial(chat.write_chains, context, settings["labels"] == "judge")
    table = pa.concat_tables(in_chunks(job, wanted, settings["examples"], work, size=100))
    store_table(job, context.model, table, **{"yield": Counter(table["reason"].to_pylist())})


def released_chains(job: Job) -> None:
    path = job.input("table") / "train.parquet" if "table" in job.inputs else job.source("table").expanduser()
    chains = chains_of(read_release(path), job.settings.get("target"), job.settings.get("excluded", ()))
    job.write_table(to_table(chains), **{"yield": Counter(chain.reason for chain in chains)})


def measure(job: Job) -> None:
    method, [stored] = parse_chain_metric(job.settings["metric"]), job.artifacts("chains")
    context = _context(job, to_chains(stored))
    chosen, parts, skipped = chosen_chains(context.chains, job.settings.get("most")), [], {}
    try:
        if not is_verified(stored):
            raise Unsupported("the reasoner is unverified")
        parts = in_chunks(job, chosen, len(chosen), lambda chunk, first: scored(context, method, chunk))
    except Unsupported as reason:
        skipped = {method.name: str(reason)}
    facts = {key: sum(record_of(part)[key] for part in parts) for key in ("cut", "seconds")}
    table = pa.concat_tables([SCHEMA.empty_table(), *parts])
    store_table(
        job, vars(context).get("model"), table, method=method.name, skipped=skipped, chains=len(chosen), **facts
    )


def _reasoner(job: Job, name: str) -> Reasoner:
    precision = job.settings.get("precision", "fp32")
    model = on_device(job, lambda device: load_reasoner(job.source(name), device, precision))
    if name == "source" and "system" in job.settings:
        model.instruct(job.settings["system"])
    return model


def _helper(job: Job) -> Asked:
    if job.has("helper"):
        return _reasoner(job, "helper")
    return Endpoint(Helper(**job.context["endpoint"]), Path(job.results, STATE, "replies"))


def _context(job: Job, chains: Sequence[Chain] = ()) -> MetricContext:
    model = partial(_reasoner, job, "source") if job.has("source") else None
    helper = partial(_helper, job) if job.has("helper") or job.has("endpoint") else None
    edits = Language(language.paraphrase, language.VALUES) if job.settings["origin"] == "planted" else None
    return MetricContext(MetricSettings.model_validate(job.settings), chains, model, helper, edits)
