"""The review report: statistics of tables of reviews, as JSON, as one HTML page or as a workbook."""

from baobian.insight.report.builder import build_report, report
from baobian.insight.report.options import ReportOptions
from baobian.insight.report.result import Report

__all__ = ["Report", "ReportOptions", "build_report", "report"]
