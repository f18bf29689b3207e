"""From stored results to findings, and from those to text, JSON, Markdown or HTML."""

from itcq.report.writing import write_report

__all__ = ["write_report"]
