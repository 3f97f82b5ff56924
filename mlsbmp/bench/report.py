"""Planners' figures as tables in the terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mlsbmp.bench.runs import STOCK
from mlsbmp.planners.core.tree_search import STAGES


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{3 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def _table(title: str, *columns: str) -> Table:
    table = Table(
        title=Text(title), title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    table.add_column("planner", no_wrap=True)
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    return table


def print_figures(title: str, figures: dict[str, dict[str, Any]]) -> None:
    """Print the ``summaries`` of some planners on the same problems."""
    times = "median\nms", "p95\nms", "median\nspeed-up", "p95\nspeed-up"
    totals = _table(title, "solved", "collide", "mean\nlength", *times)
    stages = _table(
        "Median ms by stage, and queries that needed help", *STAGES, "repaired", "fell\nback"
    )
    for planner, row in figures.items():
        totals.add_row(
            planner,
            f"{row['solved']}/{row['problems']}",
            str(row["collides"]),
            f"{row['mean_length']:.2f}" if row["solved"] else "",
            *(_milliseconds(row[f"{at}_seconds"]) for at in ("median", "p95")),
            *(f"{x:,.0f}x" if (x := row[f"{at}_speedup"]) else "" for at in ("median", "p95")),
        )
        medians = (_milliseconds(x) if x else "" for x in row["median_stages"].values())
        stages.add_row(planner, *medians, str(row["repaired"]), str(row["fell_back"]))
    Console().print(totals, stages)
    if stock := figures.get(STOCK):
        each = stock["total_seconds"] / max(stock["exact_checks"], 1) * 1e6
        print(f"stock: OMPL's RRTConnect and simplifier on python-fcl, {each:.0f} us a state.")
    print("collide: paths in which FCL finds a contact.\n")


def print_variants(figures: dict[str, Any]) -> None:
    """Print a table with a row for each of ``figures["variants"]``, and then the other figures."""
    rows = figures["variants"]
    columns = [key.replace("_", "\n") for key in next(iter(rows.values()))]
    table = _table("", *columns)
    table.columns[0].header = ""
    for name, row in rows.items():
        table.add_row(name, *map(_number, row.values()))
    console = Console(markup=False, emoji=False)
    console.width = max(console.width, Console(width=200).measure(table).maximum)
    console.print(table)
    print_values({key: value for key, value in figures.items() if key != "variants"})


def print_values(values: dict[str, Any], indent: str = "") -> None:
    """Print nested figures, one to a line."""
    for key, value in values.items():
        label = indent + key.replace("_", " ")
        if isinstance(value, dict):
            print(label)
            print_values(value, indent + "  ")
        else:
            print(f"{label:25} {_number(value)}")


def _number(value: float | str | list[float] | None) -> str:
    if value is None or isinstance(value, str):
        return "none" if value is None else value
    if isinstance(value, list):
        return " to ".join(map(_number, value))
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
