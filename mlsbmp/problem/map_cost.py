"""The cost of a path on a map: its length, weighted by the cells and by a car's gear."""

import ctypes
import math

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.maps.cost_layer import CostLayer
from mlsbmp.maps.cost_tiles import CostTiles
from mlsbmp.maps.curves import PIECES, Prices, drive, solve
from mlsbmp.maps.line_cost import line_cost, piece_cost
from mlsbmp.maps.poses import FREELY, REEDS_SHEPP, SHORTEST_PIECE, stack_words, turn_between
from mlsbmp.native.calls import STATE, MotionCheck
from mlsbmp.native.kernels import ROWS, kernel, load, routine
from mlsbmp.native.structs import I64, POINTER, Ptr, Struct, data, stack_doubles
from mlsbmp.problem.motion_cost import MotionCost
from mlsbmp.protocols import Array
from mlsbmp.registry import declared
from mlsbmp.verify.planar_model import PlanarCollisionModel, in_cells


class _Costing(Struct):
    _fields_ = (
        ("tiles", POINTER(CostTiles)),
        ("model", POINTER(PlanarCollisionModel)),
        ("prices", Prices),
        ("dimension", I64),
    )


@routine
def _cost_of(costing: Ptr, states: Ptr, count: int) -> float:
    model, d, total, gear = costing.model, costing.dimension, 0.0, 0.0
    pose, found, radius = stack_doubles(3), stack_words(1), model.steering.radius * model.scale
    found.reverses, word = model.steering.kind == REEDS_SHEPP, found.words + 0
    for edge in range(count - 1):
        a, b = states + edge * d, states + (edge + 1) * d
        pose[0], pose[1] = in_cells(model, a[0], a[1])
        if d == 2 or model.steering.kind == FREELY:
            x, y = in_cells(model, b[0], b[1])
            total += line_cost(costing.tiles, pose[0], pose[1], x, y)[0]
            total += radius * abs(turn_between(a, b)) if d == 3 else 0.0
            continue
        solve(found, a, b, model.steering.radius)
        if not found.count:
            return math.inf
        pose[2] = a[2] - model.yaw
        for k in range(PIECES):
            steering, length = word.steering[k], word.lengths[k]
            if not length:
                continue
            cost = piece_cost(costing.tiles, pose, steering, length, radius)[0]
            total += cost if length > 0 else cost * costing.prices.reversing
            if abs(length) > SHORTEST_PIECE:
                total += costing.prices.gear_change * radius * (gear * length < 0)
                gear = length
            drive(pose, steering, length, radius, pose)
    return total / model.scale


@kernel(_Costing, ROWS)
def _path_cost(costing: Ptr, path: Array) -> float:
    return _cost_of(costing, data(path), len(path))


@kernel(_Costing, STATE, STATE)
def _motion_cost(costing: Ptr, ends: Ptr, unused: Ptr) -> bool:
    ends[0] = _cost_of(costing, ends, 2)
    return True


KERNELS = (_path_cost, _motion_cost)


class MapCost(MotionCost):
    """The cost on a layer, in the map's units.

    Args:
        layer: The weights.
        model: The map's frame, and how the robot steers.
        prices: What a car pays for its gears.
        dimension: 2, or 3 with a heading.
    """

    def __init__(
        self, layer: CostLayer, model: PlanarCollisionModel, prices: Prices, dimension: int
    ) -> None:
        load(*KERNELS)
        self.layer, self._model = layer, model
        self._costing = _Costing(
            ctypes.pointer(layer.tiles), ctypes.pointer(model), prices, dimension
        )

    def of_motion(self, a: Array, b: Array) -> float:
        return self.of_path(np.array([a, b], float))

    def of_path(self, path: Array) -> float:
        if path.shape[1:] != (self._costing.dimension,):
            raise InputError(f"a path must be n x {self._costing.dimension}, got {path.shape}")
        return _path_cost.unchecked(self._costing, np.ascontiguousarray(path, float))

    def compiled(self, dimension: int) -> MotionCheck:
        return MotionCheck.of(_motion_cost, self._costing, 1)

    def improved(self, path: Array, shortened: Array) -> Array:
        if path.shape[1] == 2:
            search = declared("search.costmap.route:RouteSearch")
            with search.borrow(self.layer, self._model) as route:
                path = route.improved(path)
        return super().improved(path, shortened)
