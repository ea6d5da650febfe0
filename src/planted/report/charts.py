"""SVG figures. Colour is never the only thing that tells items apart, and the palettes suit colour-blind readers."""

import io
from collections.abc import Mapping, Sequence
from itertools import chain, cycle
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure


class Point(NamedTuple):
    """A labelled point of a scatter plot."""

    name: str
    x: float
    y: float
    kind: str  # chooses its marker and its entry in the legend
    seeds: Sequence[float] = ()  # each seed's own y


class _Marker(NamedTuple):
    shape: str
    colour: str
    size: int


_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "planted", "font.size": 10, "text.parse_math": False}
_MARKERS = [
    _Marker("*", "#0072B2", 150),
    _Marker("o", "#009E73", 45),
    _Marker("D", "#E69F00", 35),
    _Marker("X", "#666666", 45),
    _Marker("v", "#CC79A7", 35),
    _Marker("s", "#D55E00", 30),
]
_GREY = "#556070"
_LABEL_LINE = {"arrowstyle": "-", "color": "#c4c4c4", "linewidth": 0.6, "relpos": (0, 0.5)}
_LABEL_COLUMN = 1.03  # where the points' names stand, as a share of the axes' width
_MIN_X_RATIO = 1.25  # between neighbours on a logarithmic axis, so that their seeds' ticks do not overlap

_SHADES = matplotlib.colormaps["Blues"]
_DARKEST_SHADE = 0.9  # the position in the colour map of a value of 1
_WHITE_TEXT_ABOVE = 0.78  # the value from which white text has the better contrast

# In inches.
_CHARACTER_WIDTH = 0.1
_MIN_CELL_WIDTH = 1.6
_CELL_HEIGHT = 0.3
_ROW_NAMES_WIDTH = 2.2
_TITLES_HEIGHT = 0.9
_SCATTER_WIDTH = 6
_SCATTER_MIN_HEIGHT = 3.6
_SCATTER_MARGINS = 1.2
_LABEL_HEIGHT = 0.2
_COST_PLOT_WIDTH = 8.5
_COST_PLOT_MIN_HEIGHT = 4.4


def shade(share: float) -> tuple[str, str]:
    """Returns a background colour for a value from 0 to 1, and a text colour that can be read on it."""
    background = to_hex(_SHADES(_DARKEST_SHADE * share))
    text_colour = "#ffffff" if share > _WHITE_TEXT_ABOVE else "#000000"
    return background, text_colour


def heat_map(
    title: str, rows: Sequence[str], columns: Sequence[str], values: np.ndarray, texts: list[list[str]]
) -> str:
    """Returns an SVG grid whose cells are shaded by (row, column) values from 0 to 1, and labelled with `texts`."""
    longest_text = max(len(text) for text in chain.from_iterable(texts))
    cell_width = max(_CHARACTER_WIDTH * longest_text, _MIN_CELL_WIDTH)
    width = _ROW_NAMES_WIDTH + cell_width * len(columns)
    height = _TITLES_HEIGHT + _CELL_HEIGHT * len(rows)
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(width, height), layout="constrained")
        axes = figure.subplots()
        axes.pcolormesh(_DARKEST_SHADE * values, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white")
        for (row, column), value in np.ndenumerate(values):
            _, text_colour = shade(value)
            axes.text(column + 0.5, row + 0.5, texts[row][column], ha="center", va="center", color=text_colour, size=9)
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
        axes.invert_yaxis()
        axes.set_title(title)
        return _to_svg(figure)


def cost_plot(points: Sequence[Point], kinds: Sequence[str], x_label: str, y_label: str) -> str:
    """Returns an SVG scatter plot of shares against costs on a logarithmic axis, with a tick for each seed."""
    points = _spread_apart(points)
    lowest_y = min(min([point.y, *point.seeds]) for point in points)
    highest_x = max(1, *(point.x for point in points))
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, axes = _labelled_scatter(points, kinds)
        figure.set_size_inches(_COST_PLOT_WIDTH, max(_COST_PLOT_MIN_HEIGHT, figure.get_figheight()))
        for point in points:
            if len(point.seeds) > 1:
                xs = [point.x] * len(point.seeds)
                axes.plot(xs, sorted(point.seeds), "_-", color=_GREY, linewidth=0.6, markersize=9)
        axes.set_xscale("symlog", linthresh=1)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        # The limits leave room for the outermost markers.
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(lowest_y - 0.04, 1.02), xlim=(-0.3, 2 * highest_x))
        return _to_svg(figure)


def _spread_apart(points: Sequence[Point]) -> list[Point]:
    """Sorts points by x, and moves each one with several seeds right until its ticks clear the point before it."""
    spread: list[Point] = []
    for point in sorted(points, key=lambda point: point.x):
        if spread and len(point.seeds) > 1:
            point = point._replace(x=max(point.x, _MIN_X_RATIO * spread[-1].x))
        spread.append(point)
    return spread


def curve_plot(xs: Sequence[float], curves: Mapping[str, Sequence[float]], x_label: str, y_label: str) -> str:
    """Returns an SVG plot of named curves of shares over shares. Each name is joined to its curve's end."""
    ends = [Point(name, xs[-1], curve[-1], "") for name, curve in curves.items()]
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, axes = _labelled_scatter(ends, [])
        figure.set_figwidth(_COST_PLOT_WIDTH)
        for curve, marker in zip(curves.values(), cycle(_MARKERS)):
            axes.plot(xs, curve, color=marker.colour, marker=marker.shape, markersize=5, linewidth=1.2)
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1.02), xticks=xs)
        return _to_svg(figure)


def gain_plot(points: Sequence[Point], kinds: Sequence[str], x_label: str, y_label: str) -> str:
    """Returns an SVG scatter plot of two changes against each other, with a line where each change is zero."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, axes = _labelled_scatter(points, kinds)
        axes.axhline(0, color=_GREY, linewidth=0.8)
        axes.axvline(0, color=_GREY, linewidth=0.8)
        axes.set(xlabel=x_label, ylabel=y_label)
        return _to_svg(figure)


def _labelled_scatter(points: Sequence[Point], kinds: Sequence[str]) -> tuple[Figure, Axes]:
    """Draws points with a marker for each kind. Their names stand in a column on the right, so they cannot overlap."""
    height = max(_SCATTER_MIN_HEIGHT, _SCATTER_MARGINS + _LABEL_HEIGHT * len(points))
    figure = Figure(figsize=(_SCATTER_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    for kind, marker in zip(kinds, _MARKERS, strict=False):
        xs = [point.x for point in points if point.kind == kind]
        ys = [point.y for point in points if point.kind == kind]
        if xs:
            axes.scatter(xs, ys, marker.size, marker.colour, marker=marker.shape, label=kind, zorder=3)

    bottom_to_top = sorted(points, key=lambda point: (point.y, -point.x))
    for slot, point in enumerate(bottom_to_top):
        position = (_LABEL_COLUMN, (slot + 0.5) / len(points))
        axes.annotate(
            point.name, (point.x, point.y), position, textcoords="axes fraction", va="center", arrowprops=_LABEL_LINE
        )
    axes.spines[["top", "right"]].set_visible(False)
    if points and kinds:
        figure.legend(loc="outside upper left", ncols=len(kinds), frameon=False)
    return figure, axes


def _to_svg(figure: Figure) -> str:
    """Returns the figure as SVG text, without the date and version that would make equal figures differ."""
    output = io.StringIO()
    figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None})
    return output.getvalue()
