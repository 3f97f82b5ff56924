"""An experiment's figures as tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from mlsbmp.experiments import cells
from mlsbmp.experiments.comparison import against_best
from mlsbmp.experiments.summary import Summary

_SHOWN, _WIDEST_NAME = 4, 40  # The report has the further columns.


def print_summaries(summaries: Sequence[Summary], imported: int) -> None:
    """Print for each budget a table, each planner's first failure, and the planners in pairs."""
    for summary in summaries:
        rows = {row["planner"]: cells.cells(row) for row in summary.figures()}
        _print_table(summary.title, cells.HEADINGS, rows)
        if summary.caution:
            print(summary.caution)
        for name, column in summary.columns.items():
            for (status, message), (problem, seed) in list(column.examples.items())[:1]:
                print(f"{name}: {rows[name][-1]}. On {problem}, seed {seed}, {status}: {message}")
        if len(summary.columns) > 1:
            pairs, wins = against_best(summary)
            rows = {row["planner"]: cells.paired_cells(row, wins) for row in pairs}
            _print_table(f"Against {pairs[0]['baseline']}", cells.PAIRED_HEADINGS, rows)
            print(cells.verdict(wins))
    print(cells.NOTE if summaries else "There are no runs yet.")
    if any(len(summary.columns) > 1 for summary in summaries):
        print(cells.PAIRED_NOTE)
    if imported:
        print(f"{imported:,} runs {cells.IMPORTED_NOTE}")


def _print_table(title: str, headings: Sequence[str], rows: dict[str, list[str]]) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=0)
    table.add_column("planner", max_width=_WIDEST_NAME, overflow="fold")
    for heading in headings[:_SHOWN]:
        table.add_column(heading, justify="right", no_wrap=True)
    for name, row in rows.items():
        table.add_row(name, *(cell.replace(" [", "\n[") for cell in row[:_SHOWN]))
    Console(markup=False, emoji=False, highlight=False).print(table)  # Names are the user's text.
