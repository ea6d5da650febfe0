"""How much the guided study's jobs ask of their models. The cluster's requests follow from it."""

from dataclasses import replace

from planted.config.methods import parse_method
from planted.pipeline.jobs import Job
from planted.pipeline.workload import EVALUATION_PASSES, Workload, common_workload, example_count, method_passes

_IMAGE_TOKENS = 8  # the length of text at which a small model costs what the ResNet does
_MASKS_PER_METHOD = 25  # for each example


def workload(job: Job) -> Workload:
    """Estimates a job that trains or evaluates a model, on texts or on images."""
    estimate = common_workload(job)
    reads_images = job.context["model"].get("architecture") in ("cnn", "resnet")
    if reads_images:
        estimate = replace(estimate, tokens=_IMAGE_TOKENS)

    if job.rule == "train" and job.settings.get("objective", "none") != "none":
        # An objective takes a second derivative, or further versions of each text.
        return replace(estimate, passes=2 * estimate.passes)
    if job.rule == "measure" and not reads_images:
        passes_per_example = 0.0
        for name in job.settings["methods"]:
            passes_per_example += _MASKS_PER_METHOD + method_passes(parse_method(name), estimate.tokens)
        return replace(estimate, passes=EVALUATION_PASSES + example_count(job) * passes_per_example)
    return estimate
