"""The stages of the prompt study."""

from functools import partial
from itertools import islice

import pyarrow as pa
import torch

from planted.models.precision import frozen
from planted.models.subjects.causal import Causal, load_causal
from planted.models.subjects.folders import locate
from planted.pipeline.jobs import Job
from planted.stages.models import in_chunks, on_device, store_table
from planted.store.files import record_of
from planted.studies.prompts import explain as explaining
from planted.studies.prompts.cases import Case, drawn, relies, usable_sentences
from planted.studies.prompts.passages import read_passages

_TRIES = 5  # for each case that is wanted
_SCHEMA = pa.schema(
    {"sentences": pa.list_(pa.string()), "truth": pa.list_(pa.bool_())}
    | dict.fromkeys(("name", "template", "prefill"), pa.string())
)


def verified_cases(job: Job) -> None:
    settings = job.settings
    path = job.input("table") / "train.parquet" if "table" in job.inputs else job.source("table").expanduser()
    real = usable_sentences(read_passages(path, settings["column"]), settings["sentences"])
    model, kept, tried = _model(job), list[Case](), 0
    cases = drawn(real, settings["variant"], settings["sentences"], job.seed)
    for case in islice(cases, _TRIES * settings["examples"]):
        kept, tried = kept + [case] * relies(model, case), tried + 1
        if len(kept) == settings["examples"]:
            break
    store_table(job, model, pa.Table.from_pylist([case._asdict() for case in kept], _SCHEMA), tried=tried)


def explain_cases(job: Job) -> None:
    cases, model = [Case(**row) for row in job.artifacts("cases")[0].table().to_pylist()], _model(job)
    parts = in_chunks(job, cases, len(cases), partial(explaining.explained, model, job.settings["methods"], job.seed))
    skipped = {name: why for part in parts for name, why in record_of(part)["skipped"].items()}
    store_table(job, model, pa.concat_tables([explaining.SCHEMA.empty_table(), *parts]), skipped=skipped)


def _model(job: Job) -> Causal:
    dtype = torch.bfloat16 if job.settings["precision"] == "bf16" else torch.float32
    return frozen(on_device(job, lambda _: Causal(*load_causal(locate(job.source()), dtype))))
