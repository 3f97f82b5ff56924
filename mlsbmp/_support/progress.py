"""Progress bars, on standard error, for work that takes longer than a moment."""

from collections.abc import Iterator, Sequence
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_SECONDS_BETWEEN_FRAMES = 0.1


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items under a progress bar."""
    if not items:
        return
    from rich import console, progress  # Imported late: a warm start never shows a bar.

    screen = console.Console(stderr=True)
    if not screen.is_terminal:  # A log gets the bar only when it is full.
        screen.print(f"{description} ...", markup=False)
    label = progress.TextColumn("{task.description}", markup=False)
    measures = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    columns = label, *measures
    # No refresh thread: it would compete with whatever is being timed.
    with progress.Progress(
        *columns,
        console=screen,
        auto_refresh=False,
        redirect_stdout=False,
        transient=screen.is_terminal,
    ) as bar:
        task, shown = bar.add_task(description, total=len(items)), 0.0
        for done, item in enumerate(items):
            if (now := monotonic()) - shown > _SECONDS_BETWEEN_FRAMES:
                bar.update(task, completed=done, refresh=True)
                shown = now
            yield item
        bar.update(task, completed=len(items))
