"""The recipe for ``learned-astar``: a table of costs, learned from backward Dijkstra."""

import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import GRAPH
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.search.cost_table import PLANES, TableNet, planes
from mlsbmp.search.guidance import MULTIPLE
from mlsbmp.search.primitives import FORWARD, HEADINGS, Primitives
from mlsbmp.training.encoders import Convolve, convolving, encoded, weights_of
from mlsbmp.training.gradient_recipe import FruitlessError
from mlsbmp.training.layers import exported
from mlsbmp.training.map_source import MapRecipe
from mlsbmp.verify.map_verifier import MapVerifier

_BASES = ("mse", "mae", "piecewise", "traffic")
LOSSES = tuple(base + more for base in _BASES for more in ("", "+grad"))

_SIDE, _TRIES, _GOALS, _LEAST_REACHED = 32, 200, 4, 650
_UNIT = 4.0  # Of the network's answer, in pitches.
_TOO_LOW, _TOO_HIGH, _SLOPE = 1.0, 2.0, 2.0  # Weights in the losses.
_TRAFFIC = 0.65  # The power of a state's traffic that weighs its overestimate.


def random_robot(rng: np.random.Generator, pitch: int) -> MobileRobot:
    """Return a robot, most often a car, whose size suits a lattice of ``pitch`` cells a step."""
    length, width = pitch * rng.uniform(0.8, 3.2), pitch * rng.uniform(0.5, 1.8)
    back = length * rng.uniform(0.15, 0.5)
    box = [(x, y) for x, y in ((-back, -1), (length - back, -1), (length - back, 1), (-back, 1))]
    shape: dict[str, Any] = {"footprint": np.multiply(box, (1, width / 2))}
    shape = shape if rng.random() < 0.7 else {"radius": width / 2 * rng.random()}
    if (kind := rng.random()) < 0.1:
        return MobileRobot(**shape)
    car = "dubins" if kind < 0.55 else "reeds-shepp"
    return MobileRobot(**shape, car=car, turning_radius=pitch * rng.uniform(1.7, 2.4))


def table(convolve: Convolve, stretch: Any, inputs: Any, width: int) -> Any:
    """Return (n, headings, h, w) costs."""
    learned = encoded(convolve, inputs[:, 1:], "resnet", width, HEADINGS)
    return inputs[:, :1] * (1 + 0.1 * stretch) + _UNIT * learned


def loss_of(name: str, said: Any, true: Any, least: Any, traffic: Any) -> Any:
    """Return a loss on (n, headings, h, w) costs. States whose true cost is infinite do not count.

    ``least`` is a lower bound, below which the piecewise loss weighs an error otherwise.
    ``traffic`` counts the optimal paths through each state. An overestimate of one that many take,
    such as the last turn to the goal, makes A* try all else first; of others it does no harm.
    """
    import torch

    known, (base, _, slope) = true.isfinite(), name.partition("+")
    error = torch.where(known, said - true, 0)
    each = error.square() / _UNIT if base == "mse" else error.abs()
    if base == "piecewise":
        each = each * torch.where(error > 0, _TOO_HIGH, torch.where(said < least, _TOO_LOW, 1.0))
    if base == "traffic":
        each = each * torch.where(error > 0, traffic**_TRAFFIC, 1.0)
    total = each.sum() / known.sum()
    if not slope:
        return total
    headings, moved, after = [move[0] for move in FORWARD], [], []
    errors = torch.nn.functional.pad(error, (2, 2, 2, 2)).unbind(1)
    knowns = torch.nn.functional.pad(known, (2, 2, 2, 2)).unbind(1)
    height, width = said.shape[2:]
    for _, dx, dy, heading in FORWARD:
        box = ..., slice(2 + dy, 2 + dy + height), slice(2 + dx, 2 + dx + width)
        moved.append(errors[heading][box])
        after.append(knowns[heading][box])
    both = known[:, headings] & torch.stack(after, 1)
    changes = (torch.stack(moved, 1) - error[:, headings]).abs()
    return total + _SLOPE * (changes * both).sum() / both.sum().clamp(min=1)


class TableRecipe(MapRecipe):
    """A scene is one robot on a piece of a map, with some goals."""

    name = TableNet.name
    steps, scenes, batch, rate = 6000, 3000, 16, 4e-3
    options: ClassVar = {
        "loss": Parameter.among(*LOSSES),
        "input": Parameter.among(*PLANES),
        "width": Parameter(int, 2, 256),
    }

    def prepare(self) -> None:
        super().prepare()
        self.chosen = {"loss": "traffic", "input": "distances", "width": 12} | self.chosen

    def _example(self) -> np.ndarray:
        return np.zeros((3, PLANES[self.chosen["input"]], 2 * MULTIPLE, 3 * MULTIPLE), "f4")

    def _table(self, weights: Mapping[str, Any], inputs: Any) -> Any:
        return table(convolving(weights), weights["stretch"], inputs, self.chosen["width"])

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        import torch

        inputs, width = torch.tensor(self._example()), self.chosen["width"]
        weights = weights_of(lambda convolve: table(convolve, 0, inputs, width), rng)
        return weights | {"stretch": np.zeros(1)}

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        for _ in range(_TRIES):
            side = _SIDE * (pitch := int(rng.integers(2, 7)))
            world = Map.from_array(occupied=self.maps.square(rng, side)[0].blocked)
            robot = random_robot(rng, pitch)
            primitives = Primitives(MapVerifier(robot, world, robot.space(world.bounds)), pitch)
            free = np.argwhere(primitives.valid[..., None] >> np.arange(HEADINGS) & 1)
            goals = rng.permutation(free)[: 2 * _GOALS, [1, 0, 2]]
            rows = filter(None, (self._row(primitives, goal) for goal in goals))
            if len(free) >= _LEAST_REACHED and (found := list(itertools.islice(rows, _GOALS))):
                filled = [found[k % len(found)] for k in range(_GOALS)]
                return {key: np.array([row[key] for row in filled], np.float16) for key in found[0]}
        raise FruitlessError("the maps have too little connected free space to learn from")

    def _row(self, primitives: Primitives, goal: np.ndarray) -> Arrays | None:
        search, kind = primitives.search(goal, None, backward=True).run(), self.chosen["input"]
        if search.expansions < _LEAST_REACHED:
            return None
        distances = primitives.relaxed(goal).run().costs()[..., 0]
        return {
            "inputs": planes(primitives.valid, distances, goal, primitives.reverses, kind),
            "costs": np.where(distances < np.inf, search.costs().transpose(2, 0, 1), np.inf),
            "traffic": search.traffic().transpose(2, 0, 1),
            "line": np.hypot(np.arange(_SIDE) - goal[0], np.arange(_SIDE)[:, None] - goal[1])[None],
        }

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        inputs = batch["inputs"].contiguous(memory_format=torch.channels_last)
        said = self._table(weights, inputs)
        return loss_of(self.chosen["loss"], said, batch["costs"], batch["line"], batch["traffic"])

    def model(self, weights: Arrays, held_out: Arrays) -> TableNet:
        graph = exported(self._table, weights, self._example())
        model = TableNet({GRAPH: graph}, dict(self.chosen))
        inputs, true = (held_out[key][:, 0].astype("f4") for key in ("inputs", "costs"))
        said = np.concatenate([model.session.run(None, {"inputs": row[None]})[0] for row in inputs])
        for key, guess in (("mean_error", said), ("without_the_network", inputs[:, :1])):
            model.report[key] = float(np.abs(guess - true)[true < np.inf].mean())
        return model
