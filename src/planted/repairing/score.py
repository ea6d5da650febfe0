"""A repair's table, from the workflow's artifacts."""

import pyarrow as pa

from planted.config.verbs import Repair
from planted.metrics.grouping import Rows


def score(config: Repair, runs: Rows) -> dict[str, pa.Table]:
    return {"reliance": runs[0]["proof"].table()}
