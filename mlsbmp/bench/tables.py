"""A suite's figures as tables in the terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def new_table(title: str, first: str, *columns: str) -> Table:
    """Return an empty table with a column of names, and then columns of numbers."""
    look: dict[str, Any] = {"box": box.SIMPLE_HEAD, "padding": (0, 1, 0, 0)}
    table = Table(title=Text(title), title_justify="left", **look)
    table.add_column(first, no_wrap=True)
    for column in columns:
        table.add_column(column, justify="right", overflow="fold")
    return table


def print_figures(figures: dict[str, Any]) -> None:
    """Print a table of ``figures["variants"]`` and the other figures; or each such by its name."""
    if "variants" not in figures or "variants" in figures["variants"]:
        for name, part in figures.items():
            print(f"\n{name}")
            print_figures(part)
        return
    rows = figures["variants"]
    table = new_table("", "", *(key.replace("_", "\n") for key in next(iter(rows.values()))))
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
