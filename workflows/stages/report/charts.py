"""Draws charts as SVG. Their labels are our own ASCII names, so no font has to know a user's text."""

import base64
import io
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_ACCENT = "#b3261e"
_FAINT = "#6b645c"
_RULE = "#e3ddd3"
_WIDTH_INCHES = 4.2


def curve_chart(values: Mapping[int, float], unit: str, kept: int = 0) -> str:
    """Draws values by step or epoch, with a dotted line at the `kept` one, and returns a data URI."""
    axes = _axes(2.4)
    xs = sorted(values)
    marker = "o" if unit == "epoch" else ""
    axes.plot(xs, [values[x] for x in xs], color=_ACCENT, marker=marker, markersize=3)
    if kept:
        axes.axvline(kept, color=_FAINT, linestyle=":", linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel(unit, color=_FAINT)
    axes.grid(axis="y", color=_RULE)
    return _data_uri(axes)


def interval_chart(scores: Mapping[str, tuple[float, Sequence[float]]], are_shares: bool) -> str:
    """Draws each score with its interval, the first one standing out, and returns a data URI."""
    axes = _axes(0.6 + 0.34 * len(scores))
    for place, (score, interval) in enumerate(scores.values()):
        colour = _FAINT if place else _ACCENT
        axes.plot(interval, [place, place], color=colour, linewidth=2)
        axes.plot(score, place, "o", color=colour)
    axes.set_yticks(range(len(scores)), list(scores))
    axes.set_ylim(len(scores) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if are_shares:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color=_RULE)
    return _data_uri(axes)


def _axes(height_inches: float) -> Axes:
    axes = Figure((_WIDTH_INCHES, height_inches), layout="constrained").subplots()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=9, colors=_FAINT)
    return axes


def _data_uri(axes: Axes) -> str:
    figure = axes.get_figure(root=True)
    svg = io.BytesIO()
    assert figure
    with matplotlib.rc_context({"svg.hashsalt": "copydesk"}):  # With this, the same run gives the same file.
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
