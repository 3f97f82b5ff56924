"""An experiment's figures as tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from mlsbmp.experiments.cells import HEADINGS, NOTE, cells
from mlsbmp.experiments.outcome import budget_name
from mlsbmp.experiments.sheet import Sheet


def print_sheets(sheets: Sequence[Sheet]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)  # Names are the user's text.
    for sheet in sheets:
        title = f"{sheet.problems:,} problems, within {budget_name(*sheet.budget)}"
        table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
        table.add_column("planner", overflow="fold")
        for heading in HEADINGS:
            table.add_column(heading, justify="right", overflow="fold")
        rows = sheet.figures()
        for row in rows:
            table.add_row(row["planner"], *(cell.replace(" [", "\n[") for cell in cells(row)))
        console.print(table, width=console.width if console.is_terminal else 160, crop=False)
        for name, column in sheet.columns.items():
            for (status, message), (problem, seed) in list(column.examples.items())[:2]:
                print(f"{name} on {problem}, seed {seed}: {status}: {message}")
    print(NOTE if sheets else "There are no runs yet.")
