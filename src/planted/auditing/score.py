"""An audit's tables, from the workflow's artifacts."""

import pyarrow as pa

from planted.auditing.result import AuditResult
from planted.config.verbs import Audit
from planted.store.files import Artifact
from planted.store.runs import AuditRun


def score(config: Audit, runs: list[AuditRun[Artifact]]) -> dict[str, pa.Table]:
    return AuditResult(runs[0].findings.table()).tables()
