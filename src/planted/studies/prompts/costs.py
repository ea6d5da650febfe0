"""How much the prompt study's jobs ask of their models. The cluster's requests follow from it."""

from planted.pipeline.jobs import Job
from planted.pipeline.workload import Workload, example_count, group_passes, text_tokens

_PASSES_PER_VERIFIED_CASE = 20


def workload(job: Job) -> Workload:
    """Estimates a job that explains cases with a group of methods, or one that builds and verifies them."""
    tokens = text_tokens(job)
    if "methods" in job.settings:
        return Workload(example_count(job) * group_passes(job.settings["methods"], tokens), tokens)
    return Workload(example_count(job) * _PASSES_PER_VERIFIED_CASE, tokens)
