"""A repair's table, from the workflow's artifacts."""

import pyarrow as pa

from planted.config.verbs import Repair
from planted.store.files import Artifact
from planted.store.runs import RepairRun


def score(config: Repair, runs: list[RepairRun[Artifact]]) -> dict[str, pa.Table]:
    return {"reliance": runs[0].proof.table()}
