"""What pictures in the plane share: a map's cells, robots' outlines, and the view."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, LogNorm
from matplotlib.transforms import Affine2D

from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.cost_layer import CostLayer
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.occupancy import LETHAL, UNKNOWN
from mlsbmp.protocols import Array

_MOST_PIXELS, _LEAST_CHANCE = 1000, 0.01
_COSTS, _KEEP_OUT = LinearSegmentedColormap.from_list("costs", ["white", "#8c86c4"]), "#f0a3a3"


def _pooled(cells: np.ndarray, step: int) -> np.ndarray:
    """Shrink an image by taking maxima, which keeps thin walls."""
    for axis, side in enumerate(cells.shape):
        cells = np.maximum.reduceat(cells, np.arange(0, side, step), axis)
    return cells


def draw_cells(
    axes: Any,
    world: Map,
    prediction: np.ndarray | None = None,
    guidance: np.ndarray | None = None,
    costs: CostLayer | None = None,
) -> None:
    """Draw a map with its keep-out zones, and over it any ``costs``.

    Over those go a sampler's ``prediction`` or a search's ``guidance``, each given as [y, x].
    """
    step = -(-max(world.width, world.height) // _MOST_PIXELS)
    darkness = np.where(world.occupancy == UNKNOWN, np.uint8(1), np.uint8(4))
    shades = _pooled(
        darkness * (world.cell_costs >= LETHAL)[world.cells.array.view(np.uint8)], step
    )
    frame = Affine2D().scale(world.resolution).rotate(world.origin[2]).translate(*world.origin[:2])
    extent = (0, step * shades.shape[1], 0, step * shades.shape[0])
    place = {"origin": "lower", "extent": extent, "transform": frame + axes.transData}
    axes.set_facecolor("0.82")  # Outside the map, as unknown space.
    axes.imshow(shades, cmap="gray_r", vmin=0, vmax=5, **place)
    place["interpolation"] = "nearest"
    if costs is not None:
        weights = np.ma.masked_where(shades > 0, costs.weights(step))
        scale = {"cmap": _COSTS, "vmin": 1, "vmax": max(weights.max(), 1.1)}
        image = axes.imshow(weights, **scale, **place)
        axes.figure.colorbar(image, ax=axes, shrink=0.5, label="cost of a unit of length")
    if world.masks.keepout is not None:
        zones = np.ma.masked_less(_pooled(world.masks.keepout, step) * (shades == 0), LETHAL)
        axes.imshow(zones, cmap=ListedColormap([_KEEP_OUT]), **place)
        axes.fill([], [], color=_KEEP_OUT, label="keep-out zone")
    if guidance is not None:
        learned = np.ma.masked_where(shades > 0, guidance[::step, ::step])
        image = axes.imshow(learned, cmap="YlOrBr_r", alpha=0.45, **place)
        axes.figure.colorbar(image, ax=axes, shrink=0.5, label="learned cost")
    if prediction is not None:
        chances = np.ma.masked_less(_pooled(prediction, step), _LEAST_CHANCE)
        norm, label = LogNorm(_LEAST_CHANCE / 3, 1), "predicted chance of lying on the path"
        image = axes.imshow(chances, cmap="YlOrBr", norm=norm, **place)
        axes.figure.colorbar(image, ax=axes, shrink=0.5, label=label)


def frame_view(axes: Any, world: Map | Boxes, corners: Array) -> None:
    """Show all of some (n, 2) points, with labels and a legend."""
    room = 0.02 * np.ptp(corners, axis=0).max()
    low, high = corners.min(axis=0) - room, corners.max(axis=0) + room
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set(xlabel=f"x ({world.units})", ylabel=f"y ({world.units})")
    if world.units == "cells":
        axes.invert_yaxis()
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)


def outlines(robot: MobileRobot, states: Array) -> list[Array]:
    """Return the (k, 2) corners of a robot at each of some states."""
    if robot.footprint is None:
        placed = robot.radius * np.exp(2j * np.pi * np.arange(24) / 24) * np.ones((len(states), 1))
    else:
        placed = robot.footprint @ [1, 1j] * np.exp(1j * states[:, 2:])
    return list(np.stack([placed.real, placed.imag], axis=-1) + states[:, None, :2])
