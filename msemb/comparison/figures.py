"""The figure of a word's sense shares by group."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from msemb.comparison.groups import Group
from msemb.comparison.intervals import MIN_RELIABLE_OCCURRENCES, WordShares
from msemb.plotting import (
    BLUE,
    COLORS,
    FIGURE_WIDTH_INCHES,
    FONT_SIZE,
    MARKERS,
    TITLE_FONT_SIZE,
    VERMILION,
    escape_mathtext,
    style_axes,
)

if TYPE_CHECKING:
    from msemb.comparison.results import Comparison

_SENSE_COLORS = (BLUE, VERMILION, COLORS[3], COLORS[1], COLORS[5], COLORS[2], COLORS[0], *COLORS[7:])
_MAX_LABELED_POSITIONS = 13
_MAX_BAR_GROUPS = 30
_MAX_LABEL_LENGTH = 45
_PANELS_PER_ROW = 4
_SHARE_LABEL = "share of uses, with 95% interval"


def plot_shares(comparison: "Comparison", word: str) -> Figure:
    """Plot lines with bands if the groups are ordered, and otherwise bars. `word` must have shares."""
    groups, shares = comparison.sorted_groups, comparison.word_shares[word]
    (glosses,) = comparison.describe_senses([word])
    labels = [_format_label(f"#{sense} {gloss}") for sense, gloss in enumerate(glosses)]
    name, title = _format_label(comparison.group_name), f"Senses of “{_format_label(word)}”"
    if groups[0].position is not None:
        figure = _plot_lines(groups, shares, labels, name, comparison.settings.bin_width)
    else:
        figure = _plot_bars(groups, shares, labels)
        if len(shares.groups) > _MAX_BAR_GROUPS:
            name += f": the {_MAX_BAR_GROUPS} of {len(shares.groups)} groups with the most uses"
    figure.suptitle(f"{title} by {name}", fontsize=TITLE_FONT_SIZE + 1)
    for axes in figure.axes:
        style_axes(axes)
        axes.set_axisbelow(True)
    return figure


def _plot_lines(
    groups: Sequence[Group], shares: WordShares, labels: Sequence[str], name: str, bin_width: str | None
) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 3.4 + 0.1 * len(labels)), layout="constrained")
    axes = figure.subplots()
    ordered_count = sum(group.is_compared for group in groups)
    positions = np.array([group.position for group in groups[:ordered_count]], float)
    # NaN breaks a line at a group without the word.
    values, counts = np.full((3, len(groups), len(labels)), np.nan), np.zeros(len(groups), int)
    values[:, shares.groups], counts[shares.groups] = (shares.shares, shares.low, shares.high), shares.occurrence_counts
    min_tick_distance = np.ptp(positions) / _MAX_LABELED_POSITIONS
    has_group_ticks = ordered_count <= _MAX_LABELED_POSITIONS and np.diff(positions).min() >= min_tick_distance
    for (share, low, high), label, color, marker in zip(
        values[:, :ordered_count].transpose(2, 0, 1), labels, cycle(_SENSE_COLORS), cycle(MARKERS)
    ):
        marker_size = 4 if has_group_ticks else 2.5
        sparse_mask = counts[:ordered_count] < min(MIN_RELIABLE_OCCURRENCES, np.median(shares.occurrence_counts))
        sparse_shares = share[sparse_mask]
        share[sparse_mask] = low[sparse_mask] = high[sparse_mask] = np.nan
        axes.plot(positions, share, marker=marker, color=color, markersize=marker_size, linewidth=1.3, label=label)
        axes.fill_between(positions, low, high, color=color, alpha=0.15, linewidth=0)
        axes.plot(
            positions[sparse_mask], sparse_shares, marker, color=color, markersize=marker_size, mfc="none", mew=0.6
        )
        missing_mask = np.isnan(np.pad(share, 1, constant_values=np.nan))
        isolated_mask = missing_mask[:-2] & missing_mask[2:]  # A band needs two consecutive points.
        axes.vlines(positions[isolated_mask], low[isolated_mask], high[isolated_mask], color, alpha=0.3)
    are_decades = bin_width in ("10", "decade") and bool(positions[0] >= 1000 and positions[-1] < 2200)
    if has_group_ticks:
        ticks = [
            f"{group.label[:10]}{'s' * are_decades}\nn={count:,}" for group, count in zip(groups, counts, strict=True)
        ]
        axes.set_xticks(positions, map(escape_mathtext, ticks[:ordered_count]))
    else:
        _set_sparse_ticks(axes, groups[:ordered_count], positions)
    bins = f" (start of each bin of {bin_width})" if bin_width and not bin_width.isalpha() and not are_decades else ""
    axes.set_xlabel(name + bins, fontsize=FONT_SIZE)
    axes.set_ylabel(_SHARE_LABEL, fontsize=FONT_SIZE)
    axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", linewidth=0.3, alpha=0.6)
    figure.legend(loc="outside lower center", ncols=2, fontsize=FONT_SIZE, frameon=False)
    return figure


def _set_sparse_ticks(axes: Axes, groups: Sequence[Group], positions: np.ndarray) -> None:
    """Use round numbers, unless the groups are dates within a few years, whose positions are fractional years."""
    if "-" in groups[0].label[1:] and np.ptp(positions) < 5:
        indices = np.unique(np.searchsorted(positions, np.linspace(positions[0], positions[-1], 7)))
        axes.set_xticks(positions[indices], [escape_mathtext(groups[index].label[:10]) for index in indices])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True))
        axes.ticklabel_format(axis="x", useOffset=False)


def _plot_bars(groups: Sequence[Group], shares: WordShares, labels: Sequence[str]) -> Figure:
    """Plot one panel per sense, so that every bar starts at zero and has its own interval."""
    rows = np.sort(np.argsort(-shares.occurrence_counts, kind="stable")[:_MAX_BAR_GROUPS])
    row_count = -(-len(labels) // _PANELS_PER_ROW)
    column_count = -(-len(labels) // row_count)
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, 0.6 + row_count * (0.9 + 0.2 * len(rows))), layout="constrained")
    subplots: Iterator[Axes] = iter(figure.subplots(row_count, column_count, sharey=True, squeeze=False).flat)
    ticks = [f"{_format_label(groups[shares.groups[row]].label)} (n={shares.occurrence_counts[row]:,})" for row in rows]
    for sense, (label, color, axes) in enumerate(zip(labels, cycle(_SENSE_COLORS), subplots)):
        share, low, high = (values[rows, sense] for values in (shares.shares, shares.low, shares.high))
        errors = (share - low, high - share)
        axes.barh(range(len(rows)), share, 0.7, xerr=errors, color=color, alpha=0.8, error_kw={"linewidth": 0.8})
        axes.set_title(textwrap.fill(label, 80 // column_count), fontsize=FONT_SIZE)
        axes.set_yticks(range(len(rows)), ticks)
        axes.set(xlim=(0, 1), xticks=(0, 0.5, 1), ylim=(len(rows) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="x", linewidth=0.3, alpha=0.6)
    for axes in subplots:
        axes.remove()
    figure.supxlabel(_SHARE_LABEL, fontsize=FONT_SIZE)
    return figure


def _format_label(text: str) -> str:
    text = "".join(filter(str.isprintable, text))
    return escape_mathtext(text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…")
