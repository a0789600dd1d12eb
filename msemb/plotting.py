"""The style and the file output that all figures share. Without pyplot, they need no display or global state."""

import io

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

FIGURE_WIDTH_INCHES = 7.0
"""The text width of a two-column paper."""
FONT_SIZE = 8
TITLE_FONT_SIZE = 9
FILE_DPI = 300
# Based on the Okabe-Ito colorblind-safe palette. The markers distinguish the series in grayscale.
BLUE, VERMILION = "#0072B2", "#D55E00"
COLORS = ("#000000", "#E69F00", "#56B4E9", "#009E73", VERMILION, "#CC79A7", BLUE, "#999999", "#8C6D31")
MARKERS = "os^vDP*Xh"


def style_axes(axes: Axes) -> None:
    axes.tick_params(labelsize=FONT_SIZE)
    axes.spines[["top", "right"]].set_visible(False)


def render_figure(figure: Figure, file_format: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # Publishers reject the Type 3 fonts that Matplotlib embeds by default.
        figure.savefig(buffer, format=file_format, dpi=dpi)
    return buffer.getvalue()


def escape_mathtext(text: str) -> str:
    """Escape dollar signs, which delimit Matplotlib's mathtext."""
    return text.replace("$", r"\$")
