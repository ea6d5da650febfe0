"""The stages of the prompt study. Each loads a job's inputs, calls a plain function, and stores the result."""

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
from planted.studies.prompts.cases import answer_rests_on_planted, cases_in, cases_table, draw_cases
from planted.studies.prompts.explain import SCORES_SCHEMA, explain_sentences
from planted.studies.prompts.passages import read_passages, usable_sentences

_TRIES_PER_CASE = 5  # how many cases may be drawn for each one that is wanted


def verified_cases(job: Job) -> None:
    """Draws cases until enough are verified or the tries run out, and stores the verified ones."""
    settings = job.settings
    from_hub = "table" in job.inputs
    path = job.input("table") / "train.parquet" if from_hub else job.source("table").expanduser()
    real_sentences = usable_sentences(read_passages(path, settings["column"]), settings["sentences"])
    model = _load_model(job)

    candidates = draw_cases(real_sentences, settings["variant"], settings["sentences"], job.seed)
    verified = []
    tried = 0
    for case in islice(candidates, _TRIES_PER_CASE * settings["examples"]):
        tried += 1
        if answer_rests_on_planted(model, case):
            verified.append(case)
        if len(verified) == settings["examples"]:
            break
    store_table(job, model, cases_table(verified), tried=tried)


def explain_cases(job: Job) -> None:
    """Stores the scores that one group of methods gives to the sentences of each verified case."""
    cases = cases_in(job.artifacts("cases")[0].table())
    model = _load_model(job)
    explain_chunk = partial(explain_sentences, model, job.settings["methods"], job.seed)
    chunk_tables = in_chunks(job, cases, len(cases), explain_chunk)
    skipped: dict[str, str] = {}
    for chunk_table in chunk_tables:
        skipped |= record_of(chunk_table)["skipped"]
    table = pa.concat_tables([SCORES_SCHEMA.empty_table(), *chunk_tables])
    store_table(job, model, table, skipped=skipped)


def _load_model(job: Job) -> Causal:
    """Returns the job's language model, frozen, on its device and in its precision."""
    dtype = torch.bfloat16 if job.settings["precision"] == "bf16" else torch.float32

    def load(device: torch.device) -> Causal:
        return Causal(*load_causal(locate(job.source()), dtype))

    return frozen(on_device(job, load))
