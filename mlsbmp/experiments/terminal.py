"""An experiment's figures as tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from mlsbmp.experiments.cells import HEADINGS, NOTE, cells
from mlsbmp.experiments.sheet import Sheet

_SHOWN, _WIDEST_NAME = 4, 40  # The report has the further columns.


def print_sheets(sheets: Sequence[Sheet]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)  # Names are the user's text.
    for sheet in sheets:
        table = Table(title=sheet.title, title_justify="left", box=box.SIMPLE_HEAD, padding=0)
        table.add_column("planner", max_width=_WIDEST_NAME, overflow="fold")
        for heading in HEADINGS[:_SHOWN]:
            table.add_column(heading, justify="right", no_wrap=True)
        rows = {row["planner"]: cells(row) for row in sheet.figures()}
        for name, row in rows.items():
            table.add_row(name, *(cell.replace(" [", "\n[") for cell in row[:_SHOWN]))
        console.print(table)
        if sheet.caution:
            print(sheet.caution)
        for name, column in sheet.columns.items():
            for (status, message), (problem, seed) in list(column.examples.items())[:1]:
                print(f"{name}: {rows[name][-1]}. On {problem}, seed {seed}, {status}: {message}")
    print(NOTE if sheets else "There are no runs yet.")
