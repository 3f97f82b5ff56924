"""The car of LoHA*'s paper, as a lattice: half cells, twelve headings, and five speeds.

Each move takes one unit of time, changes the speed by at most 1, and steers by up to 60 degrees.
The paper leaves the wheelbase, the footprint and the goal open. Ours is 3 cells, a point that may
not touch a blocked cell between two states, and any state in the goal's cell.
"""

import functools
import itertools
import math

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.search.lattice import Lattice, Step, touched

HEADINGS, SPEEDS = 12, range(-1, 4)
OFFSETS = [(x, y) for y in (-0.25, 0.25) for x in (-0.25, 0.25)]
"""The four positions that the car can have in a cell, measured from the cell's centre."""
LAYERS = HEADINGS * len(SPEEDS) * len(OFFSETS)

_WHEELBASE, _STEERING = 3.0, (-60, -30, 0, 30, 60)
_TURN = 2 * math.pi / HEADINGS


def layer_of(heading: int, speed: int, offset: int) -> int:
    """Return the lattice's layer for a heading's index, a speed and an index of ``OFFSETS``."""
    return (heading % HEADINGS * len(SPEEDS) + SPEEDS.index(speed)) * len(OFFSETS) + offset


def at_rest(direction: float) -> int:
    """Return a layer with speed 0, whose heading is nearest to a direction in radians."""
    return layer_of(round(direction / _TURN), 0, 0)


def positions(states: np.ndarray) -> Array:
    """Return the (..., 2) x and y, in cells, of (..., 3) states of the lattice."""
    return states[..., :2] + 0.5 + np.array(OFFSETS)[states[..., 2] % len(OFFSETS)]


@functools.cache
def _driven(heading: int, speed: int, steering: int) -> tuple[int, float, float]:
    """Return the heading after a move, and its x and y rounded to half cells."""
    turn = speed * math.tan(math.radians(steering)) / _WHEELBASE
    chord = speed * np.sinc(turn / (2 * math.pi)) * np.exp(1j * (heading * _TURN + turn / 2))
    halves = np.arange(-2 * SPEEDS[-1], 2 * SPEEDS[-1] + 1) / 2
    ends = (halves + 1j * halves[:, None]).ravel()
    end = min(ends[np.abs(ends) <= SPEEDS[-1]].tolist(), key=lambda point: abs(point - chord))
    return heading + round(turn / _TURN), end.real, end.imag


@functools.cache
def car() -> Lattice:
    """Return the car's lattice, in which every move costs 1."""
    layers = []
    for heading, speed, (x, y) in itertools.product(range(HEADINGS), SPEEDS, OFFSETS):
        steps = {}
        for after, steering in itertools.product(range(speed - 1, speed + 2), _STEERING):
            if after in SPEEDS:
                turned, dx, dy = _driven(heading, after, steering)
                cell = round(x + dx), round(y + dy)
                layer = layer_of(turned, after, OFFSETS.index((x + dx - cell[0], y + dy - cell[1])))
                steps[*cell, layer] = Step(*cell, layer, 1.0, touched((x, y), (x + dx, y + dy)))
        layers.append(list(steps.values()))
    return Lattice.of(layers, (0.0, 0.0, 1 / SPEEDS[-1]), OFFSETS * (LAYERS // len(OFFSETS)))
