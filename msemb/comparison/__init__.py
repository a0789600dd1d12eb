"""Sense shares by group, and the vocabulary ranked by change: `msemb compare` and `Model.compare_groups`."""

from msemb.comparison.pipeline import compare_groups, run_comparison
from msemb.comparison.results import Comparison

__all__ = ["Comparison", "compare_groups", "run_comparison"]
