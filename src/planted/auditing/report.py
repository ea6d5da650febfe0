"""An audit's page, from the workflow's tables."""

from typing import Any

from planted.auditing.result import AuditResult
from planted.config.verbs import Audit
from planted.report.page import Files, Page


def report(page: Page[Audit, Any]) -> Files:
    return AuditResult(page.tables["findings"], page).files()
