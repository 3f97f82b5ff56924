"""A picture of how many checks each query of a sequence takes."""

import itertools
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from mlsbmp._support.files import FilePath
from mlsbmp.viz.saving import save


def draw_checks(
    curves: Mapping[str, Sequence[float]], levels: Mapping[str, float], file: FilePath
) -> None:
    """Draw checks against queries.

    Args:
        curves: For each label, the checks of the first query, of the second, and so on.
        levels: For each label, a number of checks to draw as a level line.
        file: The picture to write. Its suffix chooses the format.
    """
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot()
    for name, checks in curves.items():
        axes.plot(range(1, len(checks) + 1), checks, marker=".", label=name)
    for (name, level), style in zip(levels.items(), itertools.cycle(("-", "--", "-.", ":"))):
        axes.axhline(level, color="grey", linestyle=style, label=name)
    axes.set(yscale="log", xlabel="query", ylabel="calls of the checker, median")
    axes.grid(alpha=0.3, which="both")
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    save(figure, file)
