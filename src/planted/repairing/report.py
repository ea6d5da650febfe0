"""A repair's page, from the workflow's table."""

from typing import Any

from planted.config.verbs import Repair
from planted.repairing.result import RepairResult
from planted.report.page import Files, Page


def report(page: Page[Repair, Any]) -> Files:
    return RepairResult(page.tables["reliance"], shell=page).files()
