"""SVG figures. Colour is never the only cue, and the palettes suit colour-blind readers."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "planted", "font.size": 10, "text.parse_math": False}
_SHADES = matplotlib.colormaps["Blues"]
_MARKS = [("*", "#0072B2", 150), ("o", "#009E73", 45), ("D", "#E69F00", 35), ("X", "#666666", 45), ("v", "#CC79A7", 35)]
_MARKS += [("s", "#D55E00", 30)]


class Point(NamedTuple):
    name: str
    x: float
    y: float
    kind: str
    seeds: Sequence[float] = ()  # each one's own y


def shade(share: float) -> tuple[str, str]:
    """A background colour for a value from 0 to 1, and a text colour that can be read on it."""
    return to_hex(_SHADES(0.9 * share)), "#ffffff" if share > 0.78 else "#000000"


def heat_map(
    title: str, rows: Sequence[str], columns: Sequence[str], values: np.ndarray, texts: list[list[str]]
) -> str:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        width = max(0.1 * max(len(text) for row in texts for text in row), 1.6)
        figure = Figure(figsize=(2.2 + width * len(columns), 0.9 + 0.3 * len(rows)), layout="constrained")
        axes = figure.subplots()
        axes.pcolormesh(0.9 * values, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white")
        for (row, column), value in np.ndenumerate(values):
            axes.text(
                column + 0.5, row + 0.5, texts[row][column], ha="center", va="center", color=shade(value)[1], size=9
            )
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
        axes.invert_yaxis()
        axes.set_title(title)
        return _svg(figure)


def cost_plot(points: Sequence[Point], kinds: Sequence[str], x_label: str, y_label: str) -> str:
    """Shares against costs, with a tick for each seed."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        points = _apart(points)
        figure, axes = _scatter(points, kinds)
        figure.set_size_inches(8.5, max(4.4, figure.get_figheight()))
        lowest = min(y for point in points for y in (point.y, *point.seeds))
        for point in (point for point in points if len(point.seeds) > 1):
            axes.plot(
                [point.x] * len(point.seeds), sorted(point.seeds), "_-", color="#556070", linewidth=0.6, markersize=9
            )
        axes.set_xscale("symlog", linthresh=1)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set(
            xlabel=x_label, ylabel=y_label, ylim=(lowest - 0.04, 1.02), xlim=(-0.3, 2 * max(1, *(p.x for p in points)))
        )
        return _svg(figure)


def _apart(points: Sequence[Point]) -> list[Point]:
    """Moves each point to the right until its seeds are clear of the last one's."""
    moved: list[Point] = []
    for point in sorted(points, key=lambda point: point.x):
        crowded = moved and len(point.seeds) > 1
        moved.append(point._replace(x=max(point.x, 1.25 * moved[-1].x)) if crowded else point)
    return moved


def gain_plot(points: Sequence[Point], kinds: Sequence[str], x_label: str, y_label: str) -> str:
    """Two changes against each other, with lines where there is none."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, axes = _scatter(points, kinds)
        for line in axes.axhline, axes.axvline:
            line(0, color="#556070", linewidth=0.8)
        axes.set(xlabel=x_label, ylabel=y_label)
        return _svg(figure)


def _scatter(points: Sequence[Point], kinds: Sequence[str]) -> tuple[Figure, Axes]:
    """The names stand in a column on the right, so that they cannot overlap."""
    figure = Figure(figsize=(6, max(3.6, 1.2 + 0.2 * len(points))), layout="constrained")
    axes = figure.subplots()
    for kind, (marker, colour, size) in zip(kinds, _MARKS, strict=False):
        if shown := [point for point in points if point.kind == kind]:
            axes.scatter([p.x for p in shown], [p.y for p in shown], size, colour, marker=marker, label=kind, zorder=3)
    line = {"arrowstyle": "-", "color": "#c4c4c4", "linewidth": 0.6, "relpos": (0, 0.5)}
    for place, point in enumerate(sorted(points, key=lambda point: (point.y, -point.x))):
        beside = (1.03, (place + 0.5) / len(points))
        axes.annotate(point.name, (point.x, point.y), beside, textcoords="axes fraction", va="center", arrowprops=line)
    axes.spines[["top", "right"]].set_visible(False)
    if points:
        figure.legend(loc="outside upper left", ncols=len(kinds), frameon=False)
    return figure, axes


def _svg(figure: Figure) -> str:
    output = io.StringIO()
    figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()
