"""Where a policy practises: many vehicles on generated maps, each sent from target to target."""

import math

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.local_planners.steering.controller import (
    FARTHEST,
    Controller,
    describe,
    disturb,
    gap_to,
    perceive,
)
from mlsbmp.local_planners.steering.networks import DECISIONS, PolicyNet, bare_controller
from mlsbmp.local_planners.steering.ranges import RAYS, outline
from mlsbmp.local_planners.steering.rollout import REACHED, step_within
from mlsbmp.maps.generate import FAMILIES
from mlsbmp.maps.map import Map
from mlsbmp.native.kernels import OUT_ROWS, ROWS, SINGLES, kernel, load, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles, table, view
from mlsbmp.protocols import Array
from mlsbmp.training.vehicle_source import VehicleSource
from mlsbmp.verify.map_proof import disc_passes
from mlsbmp.verify.propagator import Propagator, Replayer, step_free

GOES_ON, CRASHED, TIMED_OUT = range(3)
_CELLS, _STARTS = 160, 256
_FAMILIES = ("offices", "offices", "scans", "scans", "blocks", "blocks", "caves", "mazes")
_PATIENCE = 4 * DECISIONS
_ROOM = 1.25  # Targets can be reached by a disc so much wider than the vehicle.
_CLOSE = 0.04  # The clearance below which it is penalised, in steering radii.
_PROGRESS, _ARRIVAL, _NEAR_PENALTY, _CRASH = 0.04, 0.5, 0.04, 4.0


class ArenaStruct(Struct):
    _fields_ = (
        ("controller", POINTER(Controller)),
        ("propagators", POINTER(Propagator)),
        ("maps", I64),
        ("radius", F64),
        ("starts", POINTER(F64)),  # For each map, states and their targets.
    )


@routine
def _new_target(arena: Ptr, propagator: Ptr, x: Ptr, target: Ptr) -> bool:
    """Set a target that a disc reaches by up to three straight legs. Say if it is far enough."""
    controller = arena.controller
    planar_model = propagator.bodies[0].planar_model
    ahead = stack_doubles(2)
    target[0], target[1] = x[0], x[1]
    legs, bearing = 1 + int(3 * uniform(controller.random)), x[max(controller.heading, 0)]
    for tried in range(24):
        any_way = controller.heading < 0 or tried > 3 or uniform(controller.random) < 0.3
        spread = math.pi if any_way else 1.2
        turn = bearing + spread * (2 * uniform(controller.random) - 1)
        length = controller.radius * (0.1 + 0.5 * uniform(controller.random))
        ahead[0] = target[0] + length * math.cos(turn)
        ahead[1] = target[1] + length * math.sin(turn)
        near = math.hypot(ahead[0] - x[0], ahead[1] - x[1]) < FARTHEST * controller.radius
        if legs and near and disc_passes(planar_model, target, ahead, arena.radius):
            target[0], target[1], bearing, legs = ahead[0], ahead[1], turn, legs - 1
    return gap_to(controller, propagator.plant, x, target) > REACHED


@kernel(ArenaStruct, Propagator, OUT_ROWS)
def _place(arena: Ptr, propagator: Ptr, starts: Array) -> bool:
    """Move each state to a free position, and give it a target; unless the map is too cramped."""
    plant, tries = propagator.plant, 60 * len(starts)
    for row in range(len(starts)):
        x, placed = data(starts) + row * 2 * plant.n, False
        while tries and not placed:
            for k in range(2):
                axis = plant.columns + k
                x[k] = axis.low + uniform(arena.controller.random) * (axis.high - axis.low)
            tries -= 1
            placed = step_free(propagator, x, x) and _new_target(arena, propagator, x, x + plant.n)
    return tries > 0


@kernel(Controller, Propagator, ROWS, SINGLES)
def observe(controller: Ptr, propagator: Ptr, rows: Array, out: Array) -> None:
    """Write a policy's inputs for rows of a state and a target."""
    n, seen = propagator.plant.n, stack_doubles(2 * propagator.plant.n + RAYS)
    for k in range(len(rows)):
        perceive(controller, propagator, data(rows) + 2 * k * n, data(rows) + (2 * k + 1) * n, seen)
        inputs = data(out) + k * out.shape[1]
        describe(controller, propagator.plant, seen, seen + n, seen + 2 * n, inputs)


@routine
def _act(arena: Ptr, propagator: Ptr, x: Ptr, action: Ptr, outcome: Ptr) -> None:
    """Apply an action to a run's state, target and age in ``x``. Write its reward and fate."""
    controller, plant, n = arena.controller, propagator.plant, propagator.plant.n
    u, after, before = stack_doubles(plant.m), stack_doubles(n), gap_to(controller, plant, x, x + n)
    for i in range(plant.m):
        limits = plant.controls + i
        u[i] = limits.low + (1 + min(max(action[i], -1.0), 1.0)) / 2 * (limits.high - limits.low)
    disturb(controller, plant, u)
    for _ in range(controller.hold):
        step_within(plant, x, u, after)
        if not step_free(propagator, x, after):
            outcome[0], outcome[1] = -_CRASH, CRASHED
            return
        for k in range(n):
            x[k] = after[k]
    gap, x[2 * n] = gap_to(controller, plant, x, x + n), x[2 * n] + 1
    outcome[0], outcome[1] = _PROGRESS * (before - gap) * DECISIONS / 3, GOES_ON
    if gap < REACHED:
        outcome[0] += _ARRIVAL
        x[2 * n] = 0 if _new_target(arena, propagator, x, x + n) else _PATIENCE
    if x[2 * n] >= _PATIENCE:
        outcome[1] = TIMED_OUT


@kernel(ArenaStruct, OUT_ROWS, ROWS, OUT_ROWS, SINGLES, SINGLES)
def _advance(
    arena: Ptr, runs: Array, actions: Array, outcomes: Array, last: Array, inputs: Array
) -> None:
    """Write each run's reward and fate, its inputs, and those after any restart."""
    controller, n, width = arena.controller, arena.propagators.plant.n, inputs.shape[1]
    seen = stack_doubles(2 * n + RAYS)
    for k in range(len(runs)):
        propagator = arena.propagators + k % arena.maps
        plant = propagator.plant
        x = data(runs) + k * (2 * n + 1)
        outcome = data(outcomes) + 2 * k
        if x[2 * n] >= 0:
            _act(arena, propagator, x, data(actions) + k * plant.m, outcome)
            perceive(controller, propagator, x, x + n, seen)
            describe(controller, plant, seen, seen + n, seen + 2 * n, data(last) + k * width)
            room = 1.0
            for ray in range(RAYS):
                clearance = seen[2 * n + ray] - controller.outline[ray]
                room = min(room, clearance / (_CLOSE * controller.radius))
            outcome[0] -= _NEAR_PENALTY * (1 - max(room, 0.0))
        if x[2 * n] < 0 or outcome[1] != GOES_ON:
            start = k % arena.maps * _STARTS + int(uniform(controller.random) * _STARTS)
            for i in range(2 * n):
                x[i] = arena.starts[start * 2 * n + i]
            x[2 * n] = 0
            perceive(controller, propagator, x, x + n, seen)
        describe(controller, plant, seen, seen + n, seen + 2 * n, data(inputs) + k * width)


KERNELS = (_place, observe, _advance)


class Arena:
    """Maps with (maps, 256, 2 n) starts and targets, and runs on them.

    A run is rewarded for nearing and reaching its target, and is then given another.
    """

    def __init__(
        self, source: VehicleSource, rng: np.random.Generator, maps: int, runs: int = 0
    ) -> None:
        load(*KERNELS)
        vehicle, signature = source.vehicle, source.signature
        controller = bare_controller(signature, vehicle.dt, senses=True)
        self.controller = controller
        controller.outline[:] = outline(vehicle)
        controller.noise = 1.0
        controller.random.state = rng.integers(2**63)
        radius = _ROOM * vehicle.bodies[0][0].half_width
        self._struct = ArenaStruct(table(Controller, [controller]), maps=maps, radius=radius)
        self.validators, starts = zip(*(self._map(source, rng) for _ in range(maps)), strict=True)
        self.starts = np.array(starts)
        self._struct.propagators = table(Propagator, [each.propagator for each in self.validators])
        self._struct.starts = view(F64, self.starts)
        self._runs = np.empty((runs, 2 * vehicle.dimension + 1))  # A state, a target and an age.
        self.shape = (runs, PolicyNet.input_count(signature))
        self.controls = len(vehicle.control_bounds)

    def restart(self) -> np.ndarray:
        """Begin all runs anew, and return the policy's inputs for them."""
        self._runs[:, -1] = -1
        return self.advance(np.zeros((len(self._runs), self.controls)))[0]

    def advance(self, actions: Array) -> tuple[np.ndarray, Array, Array, np.ndarray]:
        """Return the inputs, rewards, fates, and the last inputs of the runs that have ended."""
        outcomes = np.zeros((len(self._runs), 2))
        last, inputs = np.empty((2, *self.shape), np.float32)
        actions = np.ascontiguousarray(actions, float)
        _advance(self._struct, self._runs, actions, outcomes, last, inputs)
        return inputs, outcomes[:, 0], outcomes[:, 1], last

    def _map(self, source: VehicleSource, rng: np.random.Generator) -> tuple[Replayer, Array]:
        states = np.array([source.state(rng) for _ in range(_STARTS)])
        for _ in range(100):
            cell = source.signature.steering_radius / rng.uniform(20, 60)
            if (blocked := FAMILIES[rng.choice(_FAMILIES)](rng, _CELLS)).all():
                continue
            corner = (*(source.origin - cell * _CELLS / 2), 0)
            world = Map.from_array(occupied=blocked, resolution=cell, origin=corner)
            validator = Replayer(source.vehicle, world, world.bounds, lambda: False)
            starts = np.tile(states, 2)
            if _place(self._struct, validator.propagator, starts):
                return validator, starts
        raise InputError("the vehicle fits none of the generated maps")
