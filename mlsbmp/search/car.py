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
PLACES = [(x, y) for y in (-0.25, 0.25) for x in (-0.25, 0.25)]
"""Where in a cell it can be, from the centre."""
LAYERS = HEADINGS * len(SPEEDS) * len(PLACES)

_WHEELBASE, _STEERING = 3.0, (-60, -30, 0, 30, 60)
_TURN = 2 * math.pi / HEADINGS


def layer_of(heading: int, speed: int, place: int) -> int:
    return (heading % HEADINGS * len(SPEEDS) + SPEEDS.index(speed)) * len(PLACES) + place


def at_rest(direction: float) -> int:
    """Return a layer that stands still, and faces about so many radians from x."""
    return layer_of(round(direction / _TURN), 0, 0)


def positions(states: np.ndarray) -> Array:
    """Return the (..., 2) x and y, in cells, of (..., 3) states of the lattice."""
    return states[..., :2] + 0.5 + np.array(PLACES)[states[..., 2] % len(PLACES)]


@functools.cache
def _driven(heading: int, speed: int, steering: int) -> tuple[int, float, float]:
    """Return the new heading and the way covered: the half cells nearest to the arc's end."""
    turn = speed * math.tan(math.radians(steering)) / _WHEELBASE
    chord = speed * np.sinc(turn / (2 * math.pi)) * np.exp(1j * (heading * _TURN + turn / 2))
    halves = np.arange(-2 * SPEEDS[-1], 2 * SPEEDS[-1] + 1) / 2
    ways = (halves + 1j * halves[:, None]).ravel()
    way = min(ways[np.abs(ways) <= SPEEDS[-1]].tolist(), key=lambda own: abs(own - chord))
    return heading + round(turn / _TURN), way.real, way.imag


@functools.cache
def car() -> Lattice:
    layers = []
    for heading, speed, (x, y) in itertools.product(range(HEADINGS), SPEEDS, PLACES):
        steps = {}
        for after, steering in itertools.product(range(speed - 1, speed + 2), _STEERING):
            if after in SPEEDS:
                turned, dx, dy = _driven(heading, after, steering)
                cell = round(x + dx), round(y + dy)
                layer = layer_of(turned, after, PLACES.index((x + dx - cell[0], y + dy - cell[1])))
                steps[*cell, layer] = Step(*cell, layer, 1.0, touched((x, y), (x + dx, y + dy)))
        layers.append(list(steps.values()))
    return Lattice.of(layers, (0.0, 0.0, 1 / SPEEDS[-1]), PLACES * (LAYERS // len(PLACES)))
