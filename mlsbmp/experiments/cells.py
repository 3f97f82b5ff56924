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
    "over the least found for each problem. Brackets hold 95% intervals for further problems like "
    "these, or for further runs if there is one problem."
)
PAIRED_HEADINGS = ("success, points", "time ratio", "cost ratio", "wins")
PAIRED_NOTE = (
    "Ratios are geometric means over the same problems and seeds, and below 1 is better. A failure "
    "counts as twice the time limit; costs count where both have a path. A planner wins a problem "
    "or a group if it is sooner than every other by over 5% and beyond the noise."
)
IMPORTED_NOTE = "come from logs. Their paths were not verified here: they count as the logs say."


def milliseconds(seconds: float | None) -> str:
    """Return a time in milliseconds, to three digits or more."""
    if seconds is None or not math.isfinite(seconds):
        return "none"
    return f"{seconds * 1e3:,.0f}" if abs(seconds) >= 0.1 else f"{seconds * 1e3:.3g}"


def _cost(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"


def _times(value: float | None) -> str:
    return "none" if value is None else f"{value:,.0f}" if 99.9 < value < 1e9 else f"{value:#.3g}"


def _percent(share: float) -> str:
    """Return a share that reads as none or all only if it is."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def _with_interval(row: dict[str, Any], key: str, text: Callable[[Any], str]) -> str:
    if row[key] is None:
        return "none"
    if row[f"{key}_interval"] == [None, None]:
        return text(row[key])
    return "{} [{}, {}]".format(*map(text, (row[key], *row[f"{key}_interval"])))


def cells(row: dict[str, Any]) -> list[str]:
    """Return what stands under ``HEADINGS`` for a row of ``Summary.figures``."""
    checks = row["median_exact_checks"]
    return [
        f"{row['solved']:,}/{row['runs']:,}",
        _with_interval(row, "success", _percent),
        _with_interval(row, "median_first_seconds", milliseconds),
        _with_interval(row, "mean_cost_ratio", _cost),
        milliseconds(row["median_seconds"]),
        "" if checks is None else f"{checks:,.0f}",
        ", ".join(f"{count:,} {status}" for status, count in row["failures"].items()),
    ]


def paired_cells(row: dict[str, Any], wins: dict[str, Any]) -> list[str]:
    """Return what stands under ``PAIRED_HEADINGS`` for a result of ``compare``."""
    count = f"{wins['wins'][row['planner']]:,}" if wins["problems"] else ""
    if row["planner"] == row["baseline"]:
        return ["", "", "", count]
    return [
        _with_interval(row, "success_difference", lambda share: f"{100 * share:+.1f}"),
        _with_interval(row, "time_ratio", _times),
        _with_interval(row, "cost_ratio", _cost),
        count,
    ]


def verdict(wins: dict[str, Any]) -> str:
    """Say how many problems have no winner, and what choosing a planner for each would gain."""
    if not (count := len(wins["problems"])):
        return "There is no problem that all planners have run on."
    ties = count - sum(wins["wins"].values())
    if count == 1:
        return "No planner wins clearly." * ties
    best, oracle = milliseconds(wins["best_seconds"]), milliseconds(wins["oracle_seconds"])
    text = (
        f"Of {count:,} problems, {ties:,} have no clear winner. The best single planner takes "
        f"{best} ms on average, and an oracle that chooses one for each problem takes {oracle}: "
        f"a gap of {_with_interval(wins, 'gap_seconds', milliseconds)} ms. "
    )
    if wins["held_out"]:
        return text + "The oracle chooses on other seeds than it is scored on."
    return text + "With one seed the oracle also picks luck, so a selector would gain less."
