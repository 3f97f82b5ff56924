"""An experiment's figures as tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from mlsbmp.experiments.cells import HEADINGS, NOTE, cells
from mlsbmp.experiments.summary import Summary

_SHOWN, _WIDEST_NAME = 4, 40  # The report has the further columns.


def print_summaries(summaries: Sequence[Summary]) -> None:
    """Print a table for each budget, and the first failure of each planner."""
    console = Console(markup=False, emoji=False, highlight=False)  # Names are the user's text.
    for summary in summaries:
        table = Table(title=summary.title, title_justify="left", box=box.SIMPLE_HEAD, padding=0)
        table.add_column("planner", max_width=_WIDEST_NAME, overflow="fold")
        for heading in HEADINGS[:_SHOWN]:
            table.add_column(heading, justify="right", no_wrap=True)
        rows = {row["planner"]: cells(row) for row in summary.figures()}
        for name, row in rows.items():
            table.add_row(name, *(cell.replace(" [", "\n[") for cell in row[:_SHOWN]))
        console.print(table)
        if summary.caution:
            print(summary.caution)
        for name, column in summary.columns.items():
            for (status, message), (problem, seed) in list(column.examples.items())[:1]:
                print(f"{name}: {rows[name][-1]}. On {problem}, seed {seed}, {status}: {message}")
    print(NOTE if summaries else "There are no runs yet.")
