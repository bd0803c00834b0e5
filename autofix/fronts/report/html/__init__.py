"""The report as one web page that needs no script and no network."""

from autofix.fronts.report.html.document import report_html

__all__ = ["report_html"]
