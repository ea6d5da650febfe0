"""The stage between two rounds of a race."""

import pyarrow as pa

from planted.comparing.method_comparison import ExplainedSeed, MethodComparison
from planted.pipeline.jobs import Job


def interim_analysis(job: Job) -> None:
    """Compares the methods on the attributions so far, and writes a table of those that go on to the next round."""
    settings = job.settings
    seeds = []
    for index in range(settings["runs"]):
        [verification] = job.artifacts(f"verification{index}")
        attributions = job.artifacts(f"attributions{index}")
        seeds.append(ExplainedSeed(verification.record["seed"], verification, attributions))
    comparison = MethodComparison(seeds, settings["looks"], settings["margin"], settings["level"])
    job.write_table(pa.table({"method": pa.array(comparison.race.due, pa.string())}))
