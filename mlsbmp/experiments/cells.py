"""Figures as text, the same in the terminal and in the report."""

import math
from collections.abc import Callable
from typing import Any

HEADINGS = (
    *("solved", "success", "ms to a path", "cost over best"),
    *("ms in all", "checks", "failures"),
)
NOTE = (
    "Times are medians, in which a failure never has a path. Costs are means of the solved runs, "
    "over the least found for each problem. Brackets hold 95% bootstrap intervals."
)


def milliseconds(seconds: float | None) -> str:
    """Return a time in milliseconds, to three digits or more."""
    if seconds is None or not math.isfinite(seconds):
        return "none"
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def _ratio(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"


def _with_interval(row: dict[str, Any], key: str, text: Callable[[Any], str]) -> str:
    if row[key] is None:
        return text(None)
    return "{} [{}, {}]".format(*map(text, (row[key], *row[f"{key}_interval"])))


def cells(row: dict[str, Any]) -> list[str]:
    """Return what stands under ``HEADINGS`` for a row of ``Summary.figures``."""
    return [
        f"{row['solved']:,}/{row['runs']:,}",
        _with_interval(row, "success", "{:.1%}".format),
        _with_interval(row, "median_first_seconds", milliseconds),
        _with_interval(row, "mean_cost_ratio", _ratio),
        milliseconds(row["median_seconds"]),
        f"{row['median_exact_checks']:,.0f}",
        ", ".join(f"{count:,} {status}" for status, count in row["failures"].items()),
    ]
