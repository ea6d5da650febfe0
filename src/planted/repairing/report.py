"""A repair's page, from the workflow's table."""

from planted.config.verbs import Repair
from planted.repairing.result import RepairResult
from planted.report.page import Files, Page


def report(page: Page[Repair]) -> Files:
    return RepairResult(page.tables["reliance"], shell=page).files()
