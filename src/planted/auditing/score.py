"""An audit's tables, from the workflow's artifacts."""

import pyarrow as pa

from planted.auditing.result import AuditResult
from planted.config.verbs import Audit
from planted.metrics.grouping import Rows


def score(config: Audit, runs: Rows) -> dict[str, pa.Table]:
    found = runs[0]["findings"]
    return AuditResult(found.table()).tables()
