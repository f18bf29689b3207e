"""From stored results to findings, and from those to reports, tables and packs."""

from itcq.report.writing import write_report

__all__ = ["write_report"]
