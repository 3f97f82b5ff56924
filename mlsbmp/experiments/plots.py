"""The report's pictures. They hold none of the user's text: planners go by colour and number."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.figure import Figure

from mlsbmp.experiments.summary import PlannerRuns, Summary

_Numbered = list[tuple[int, PlannerRuns]]
_DASHES = {"solid": "-", "dashed": "--", "dotted": ":"}


def style(number: int) -> tuple[str, str]:
    """Return the colour and the dash of the planner with some number, as CSS names them."""
    return colors.to_hex(colormaps["tab10"](number % 10)), [*_DASHES][number // 10 % len(_DASHES)]


def pictures(summary: Summary, numbers: dict[str, int]) -> Iterator[tuple[str, str, str]]:
    """Yield each picture's title, its caption, and its address."""
    columns = [(numbers[name], column) for name, column in summary.columns.items()]
    for title, (draw, caption) in _PICTURES.items():
        figure, drawn = Figure((6.2, 3.9), layout="constrained"), io.BytesIO()
        axes = figure.add_subplot()
        draw(axes, 1e3 * summary.times, columns)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
        encoded = base64.b64encode(drawn.getvalue()).decode()
        yield title, caption, f"data:image/svg+xml;base64,{encoded}"


def _line(axes: Any, times: np.ndarray, rows: np.ndarray, number: int, count: int) -> None:
    colour, dash = style(number)
    axes.plot(times, rows[0], _DASHES[dash], color=colour, drawstyle="steps-post")
    opacity = min(0.14, 0.5 / count)  # Many bands must not hide the lines.
    axes.fill_between(times, *rows[1:], step="post", color=colour, alpha=opacity, lw=0)
    axes.set(xscale="log", xlabel="ms", xlim=times[[0, -1]])
    axes.xaxis.set_major_formatter("{x:,g}")


def _success(axes: Any, times: np.ndarray, columns: _Numbered) -> None:
    for number, column in columns:
        _line(axes, times, column.estimates[:, 3:], number, len(columns))
    axes.set(ylim=(0, 1.02), ylabel="solved")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))


def _costs(axes: Any, times: np.ndarray, columns: _Numbered) -> None:
    top = 1.005
    for number, column in columns:
        rows = np.array([column.cost_quantile(share) for share in (0.5, 0.25, 0.75)])
        top = max(top, rows[0, np.isfinite(rows[0])].max(initial=1.0))
        rows = np.where(np.isfinite(rows), rows, np.nan)
        _line(axes, times, rows, number, len(columns))
    axes.set(ylim=(1 - 0.03 * (top - 1), top + 0.15 * (top - 1)), ylabel="cost over the best")
    axes.ticklabel_format(axis="y", useOffset=False)


def _boxes(axes: Any, samples: list[tuple[int, np.ndarray]], label: str) -> None:
    for place, (number, values) in enumerate(samples):
        if len(values := values[np.isfinite(values)]):
            box = {"facecolor": style(number)[0], "edgecolor": style(number)[0], "alpha": 0.7}
            look = {"patch_artist": True, "boxprops": box, "medianprops": {"color": "black"}}
            look |= {"widths": 0.6, "whis": (5, 95), "showfliers": False}
            axes.boxplot(values, positions=[place], **look)
    axes.set_xticks(range(len(samples)), [str(number + 1) for number, _ in samples])
    axes.set(xlabel="planner", ylabel=label, xlim=(-0.6, len(samples) - 0.4))


def _first_times(axes: Any, times: np.ndarray, columns: _Numbered) -> None:
    _boxes(axes, [(number, 1e3 * column.first) for number, column in columns], "ms")
    axes.set(ylim=times[[0, -1]], yscale="log")
    axes.yaxis.set_major_formatter("{x:,g}")


def _final_costs(axes: Any, times: np.ndarray, columns: _Numbered) -> None:
    _boxes(axes, [(number, column.ratios) for number, column in columns], "cost over the best")
    axes.ticklabel_format(axis="y", useOffset=False)


_PICTURES = {
    "Success against time": (_success, "Runs that have a path by then, with 95% intervals."),
    "Cost convergence": (_costs, "The median, once half of the runs have a path; and quartiles."),
    "Time to a first path": (_first_times, "Solved runs: quartiles, and 5th to 95th percentile."),
    "Final cost": (_final_costs, "Solved runs, over the least cost found for each problem."),
}
