"""Presentation of results: tables, verdicts, figures and the HTML report."""
