"""How much the interaction study's jobs ask of their models. The cluster's requests follow from it."""

from planted.config.methods import SIEVE_BUDGET, parse_method
from planted.pipeline.jobs import Job
from planted.pipeline.workload import (
    EVALUATION_PASSES,
    Workload,
    common_workload,
    example_count,
    method_passes,
    text_tokens,
)
from planted.studies.interactions.method_names import parse_pair_method


def workload(job: Job) -> Workload:
    """Estimates a job of this study. Only those that score pairs of words differ from other studies' jobs."""
    if "pairs" not in job.settings:
        return common_workload(job)
    tokens = text_tokens(job)
    method = parse_pair_method(job.settings["pairs"])
    if method.name == "sieve":
        passes_per_example: float = SIEVE_BUDGET
    elif "salience" in method.options:
        passes_per_example = method_passes(parse_method(method.options["salience"]), tokens)
    elif "head" in method.options:  # most of its work is to choose an attention head on the training data
        return Workload(EVALUATION_PASSES, tokens)
    else:
        words_per_side = tokens / 4
        passes_per_example = words_per_side**2 * int(method.options.get("samples", 1))
    return Workload(example_count(job) * passes_per_example, tokens)
