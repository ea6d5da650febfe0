"""The stage between two looks of a race."""

import pyarrow as pa

from planted.comparing.method_comparison import Field
from planted.pipeline.jobs import Job


def next_look(job: Job) -> None:
    settings = job.settings
    runs = [
        {"verification": job.artifacts(f"verification{at}")[0], "attributions": job.artifacts(f"attributions{at}")}
        for at in range(settings["runs"])
    ]
    due = Field(runs, settings["looks"], settings["margin"], settings["level"]).race.due
    job.write_table(pa.table({"method": pa.array(due, pa.string())}))
