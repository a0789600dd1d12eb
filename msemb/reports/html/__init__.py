"""The HTML report of one model: a single self-contained page."""

from msemb.reports.html.page import render_page

__all__ = ["render_page"]
