"""Pictures of ``l2rrt``: its plan, and the effect of its collision classifier's threshold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import instance
from mlsbmp.dynamics.system import System
from mlsbmp.errors import InputError
from mlsbmp.latent.model import LatentModel
from mlsbmp.maps.map import Map
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.viz.plane import draw_cells
from mlsbmp.viz.saving import GOAL, PATH, START, save

_SHOWN = 14


def draw_latent(
    problem: VehicleProblem, result: Result, file: FilePath, model: LatentModel | None = None
) -> None:
    """Draw the first latent tree, its plan as it is decoded, and the true trajectory.

    Observations that are vectors are drawn by their first two numbers.

    Args:
        problem: One for a ``System``.
        result: From ``l2rrt``, with ``keep_tree=True``.
        file: The picture to write. Its suffix chooses the format, such as PNG, SVG or PDF.
        model: The model that planned. A built-in system's is the shipped one by default.
    """
    system = instance(problem.robot, System, "the problem's system")
    if model is None and system.name is None:
        raise InputError("for a system of your own, give draw_latent its model")
    view = (model or LatentModel.shipped(str(system.name))).in_scene(system.scene)
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    tree, decoded, true = figure.subplots(1, 3)
    ends = view.encode([system.observe(end) for end in (problem.start, problem.goal)])
    if result.tree is not None:
        tree.add_collection(LineCollection(list(result.tree[..., :2]), color="0.7", linewidth=0.5))
    if result.route is not None:
        tree.plot(*result.route[:, :2].T, color=PATH)
        _draw_observations(decoded, system, view.decode(result.route))
    tree.scatter(*ends[:, :2].T, color=[START, GOAL], zorder=3)
    tree.set(title="Latent tree and plan", xlabel="code 0", ylabel="code 1", aspect="equal")
    decoded.set_title("The plan, decoded")
    if result:
        _draw_observations(true, system, np.array([system.observe(state) for state in result.path]))
    how = " by the fallback" * bool(result.stats.fallbacks)
    true.set_title(f"True trajectory{how}: {result.cost:.1f} s" if result else result.message)
    save(figure, file)


def _draw_observations(axes: Any, system: System, seen: Array) -> None:
    shown = seen[np.linspace(0, len(seen) - 1, _SHOWN).round().astype(int)].astype(float)
    if seen.ndim > 2:  # Each pixel where it is most unlike its usual self.
        odd = np.abs(shown - np.median(shown, axis=0)).argmax(axis=0)[None]
        picture = np.take_along_axis(shown, odd, 0)[0].reshape(*seen.shape[1:3], -1).mean(axis=2)
        axes.imshow(picture, cmap="gray_r", origin="lower")
        return
    if isinstance(system.obstacles, Map):
        draw_cells(axes, system.obstacles)
        axes.set(xlim=system.obstacles.bounds[0], ylim=system.obstacles.bounds[1])
    axes.plot(*seen[:, :2].T, color=PATH, linewidth=0.8)
    for state in shown if system.places else ():
        axes.plot(state[list(system.places)], state[np.add(system.places, 1)], ".", markersize=5)


def draw_thresholds(systems: Mapping[str, Mapping[str, Any]], file: FilePath) -> None:
    """Draw the ``thresholds`` that ``mlsbmp bench latent`` has measured, for each system."""
    figure = Figure(figsize=(5 * len(systems), 3.8), layout="constrained")
    labels = {
        "solved": "solved, fallback off",
        "at_once": "solved by the first plan",
        "false_free": "colliding steps called free",
        "false_blocked": "free steps called blocked",
    }
    (panels,) = figure.subplots(1, len(systems), squeeze=False)
    for axes, (name, rows) in zip(panels, systems.items(), strict=True):
        for key, label in labels.items():
            axes.plot(list(rows), [100 * row[key] for row in rows.values()], "o-", label=label)
        axes.set(title=name, xlabel="confidence threshold", ylabel="%", ylim=(-2, 102))
        axes.grid(alpha=0.3)
    lines = axes.get_legend_handles_labels()
    figure.legend(*lines, loc="outside upper center", ncols=2 * len(systems), frameon=False)
    save(figure, file)
