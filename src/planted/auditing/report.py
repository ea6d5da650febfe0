"""An audit's page, from the workflow's tables."""

from planted.auditing.result import AuditResult
from planted.config.verbs import Audit
from planted.report.page import Files, Page


def report(page: Page[Audit]) -> Files:
    return AuditResult(page.tables["findings"], page).files()
