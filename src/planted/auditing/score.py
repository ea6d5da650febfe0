"""An audit's table."""

import pyarrow as pa

from planted.config.schema import Audit
from planted.metrics.tables import Rows
from planted.store.files import with_record


def score(config: Audit, runs: Rows) -> dict[str, pa.Table]:
    found = runs[0]["findings"]
    return {"audit": with_record(found.table(), found.record | {"config": config.model_dump()})}
