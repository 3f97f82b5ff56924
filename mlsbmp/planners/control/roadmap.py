"""A roadmap for one vehicle on one map, which is kept between queries and can be saved."""

import ctypes
import math
from typing import Any, Self

import numpy as np

from mlsbmp._support.progress import track
from mlsbmp.errors import ModelError
from mlsbmp.local_planners.steering.rollout import steer_once
from mlsbmp.maps.map import Map
from mlsbmp.models.file import ModelFile, digest
from mlsbmp.models.model import Model
from mlsbmp.native.heap import Heap
from mlsbmp.native.structs import F32, F64, I32, I64, U8, reserve, view
from mlsbmp.planners.control import landmarks, roadmap_graph, wavefront
from mlsbmp.planners.control.landmarks import BEARINGS, NEIGHBOURS, Milestones
from mlsbmp.planners.control.motion_tree import LONGEST_EDGE
from mlsbmp.planners.control.roadmap_graph import FAILED, PASSED, RoadmapGraph
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.core.neighbours import Index
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Replayer

KERNELS = (*landmarks.KERNELS, *roadmap_graph.KERNELS, wavefront.spread, steer_once)
LEVELS = 3
"""How often a roadmap is filled with milestones, each time more densely."""

_LAYOUT = "landmarks-1"  # In which the rows of the milestones are named "places".
_HEADINGS = 4  # The landmarks of a milestone, for a controller that steers to whole states.
_DENSER = 0.65  # Each level's spacing, as a share of the last one's.
_SAMPLE_SPACING = 0.07  # One sample is drawn for each square of this side, in steering radii.
_MOST_SAMPLES, _MOST_MILESTONES = 4_000_000, 1 << 16
_CRUISES = 0.5, 0.08  # In radii: runs from rest to rest, whose middles are a fast and a slow state.
_PENALTY = 3.0  # For an edge that failed, in the controller's time units.


class Roadmap(Model):
    """What ``prm-rl`` or ``rogue`` has found out about a map, for one vehicle and controller.

    ``Roadmap()`` is empty. Each query that gets it as ``roadmap=`` adds the edges that it needed;
    ``build_roadmap`` tries them all in advance. Use it in one thread at a time.
    """

    name = role = "roadmap"

    def __init__(self) -> None:
        self._made_for, self._level = dict[str, str](), 0
        self._arrays: dict[str, np.ndarray] = {}
        self._graph: RoadmapGraph | None = None

    def __repr__(self) -> str:
        tried = self._arrays.get("tried", np.empty(0))
        edges = f"{np.sum(tried == PASSED)} edges passed, {np.sum(tried == FAILED)} failed"
        return f"Roadmap({len(self._arrays.get('places', ()))} milestones, {edges})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_graph": None}

    def to_file(self) -> ModelFile:
        details = {"made_for": self._made_for, "level": self._level}
        return ModelFile(self.name, _LAYOUT, "made by planning", self._arrays, details)

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        roadmap = cls()
        with cls.reading(file, _LAYOUT):
            roadmap._made_for = dict(file.details["made_for"])
            roadmap._level = int(file.details["level"])
            roadmap._arrays = {name: array.copy() for name, array in file.arrays.items()}
            if not (roadmap._is_sound() if file.arrays else roadmap._level == 0):
                raise ValueError("its milestones and edges do not fit each other")
        return roadmap

    @property
    def planner(self) -> str:  # type: ignore[override]
        """The name of the planner that it was made for; empty until it has been used."""
        return self._made_for["planner"] if self._arrays else ""

    @property
    def is_empty(self) -> bool:
        """Whether no query has used it yet."""
        return not self._arrays

    @property
    def level(self) -> int:
        """How often it has been filled with milestones, from 0 to 3."""
        return self._level

    @property
    def states(self) -> Array:
        """Its (k, n) landmarks, which are states of the vehicle. A blocked one begins with NaN."""
        return self._arrays.get("states", np.empty((0, 0)))

    @property
    def sight_lines(self) -> tuple[Array, np.ndarray]:
        """Rows that begin with each milestone's x and y, and the (m, 2) pairs that are in sight."""
        return self._arrays["places"], self._arrays["pairs"]

    def admit(self, search: ControlSearch, planner: str) -> None:
        """Raise a ``ModelError`` for a query that it was not made for. An empty one takes any."""
        scene, vehicle = search.problem.scene, search.validator.vehicle
        bodies = (part for shape, k in vehicle.bodies for part in (shape.radius, k, *shape.pieces))
        limits = vehicle.dt, vehicle.state_bounds, vehicle.control_bounds
        if isinstance(scene, Map):
            obstacles = scene.fingerprint
        else:
            obstacles = digest(scene.bounds, scene.centres, scene.sizes)
        wanted = {
            "planner": planner,
            "map": obstacles,
            "vehicle or margin": digest(*limits, *bodies),
            "controller": search.controllers.fingerprint(search.problem),
        }
        if self._arrays:
            for what, value in wanted.items():
                if self._made_for.get(what) != value:
                    raise ModelError(f"the roadmap was made for another {what}")
            nodes = len(self._arrays["places"]) * _headings(search)
            if self.states.shape != (nodes, vehicle.dimension):
                raise ModelError("the roadmap was made for another controller")
        self._made_for = wanted

    def graph(self, search: ControlSearch) -> RoadmapGraph | None:
        """Return the roadmap for compiled code; None if it has no milestones."""
        if self._graph is None and len(self._arrays.get("places", ())):
            self._graph = self._compiled(search, self._scattered(search, 0)[0])
        return self._graph

    def densify(self, search: ControlSearch) -> None:
        """Add milestones and their edges. If the time runs out, it is left as it was."""
        propagator, controller, clock = search.propagator, search.controller, search.clock
        area, h, old = search.problem.area / controller.radius**2, _headings(search), self._arrays
        samples = min(area / (_SAMPLE_SPACING * _DENSER**self._level) ** 2, _MOST_SAMPLES)
        milestones, rows = self._scattered(search, math.ceil(samples))
        known, cruise = len(old.get("places", ())), old["cruise"] if old else _cruise(search)
        states = np.empty(((milestones.count - known) * h, search.validator.plant.n))
        landmarks.fill_landmarks(controller, propagator, clock, rows[known:], cruise, states)
        others = np.full((milestones.count - known, NEIGHBOURS), -1)
        landmarks.find_visible(milestones, propagator, clock, rows[known:], others)
        a, b = np.nonzero(others >= 0)[0] + known, others[others >= 0]
        codes = np.unique(np.concatenate([(a << 32) + b, (b << 32) + a]))
        new = {
            "states": states,
            "pairs": np.column_stack([codes & 0xFFFFFFFF, codes >> 32]).astype(np.int32),
            "costs": np.full((len(codes), h * h), np.nan, np.float32),
            "tried": np.zeros((len(codes), h * h), np.uint8),
        }
        if not clock.stopped:
            if old:
                new = {name: np.concatenate([old[name], added]) for name, added in new.items()}
                order = np.argsort(new["pairs"][:, 1], kind="stable")
                new |= {name: new[name][order] for name in ("pairs", "costs", "tried")}
            self._arrays = {**new, "places": rows.copy(), "cruise": cruise}
            self._level += 1
            self._graph = self._compiled(search, milestones) if milestones.count else None
        search.query.lap("prepare")

    def complete(self, search: ControlSearch) -> None:
        """Try every edge, after filling it with milestones if it is empty."""
        if not self._level:
            self.densify(search)
        if graph := self.graph(search):
            edges = self._arrays["costs"].size
            given = graph, search.controller, search.propagator, search.clock
            for first in track(range(0, edges, 1024), "Trying edges"):
                roadmap_graph.try_edges(*given, first, min(first + 1024, edges))

    def _scattered(self, search: ControlSearch, samples: int) -> tuple[Milestones, Array]:
        """Return its milestones with those that some more samples add, and their rows."""
        old, bodies = self._arrays.get("places", np.empty((0, 4))), search.validator.vehicle.bodies
        rows = np.empty((max(min(len(old) + samples, _MOST_MILESTONES), len(old)), 4))
        rows[: len(old)] = old
        radii = search.controller.radius, 0.9 * bodies[0][0].half_width if bodies else 0.0
        index = Index.empty(2, len(rows) + 64)
        milestones = Milestones(index, view(F64, rows), len(old), len(rows), *radii)
        milestones.random.state = search.rng.integers(2**63) if samples else 0
        scale = _DENSER**self._level
        landmarks.scatter(milestones, search.propagator, search.clock, samples, scale)
        return milestones, rows[: milestones.count]

    def _compiled(self, search: ControlSearch, milestones: Milestones) -> RoadmapGraph:
        arrays = self._arrays
        controller = search.controller
        noisy = self._made_for["planner"] == "prm-rl"
        firsts = np.searchsorted(arrays["pairs"][:, 1], np.arange(milestones.count + 1))
        nodes = len(arrays["states"])
        return RoadmapGraph(
            ctypes.pointer(milestones),
            nodes // milestones.count,
            view(F64, arrays["states"]),
            view(F64, arrays["cruise"]),
            view(I32, arrays["pairs"]),
            view(I64, firsts),
            view(F32, arrays["costs"]),
            view(U8, arrays["tried"]),
            noisy,
            math.inf if noisy else _PENALTY * controller.unit / search.validator.plant.dt,
            heap=Heap.holding(arrays["costs"].size + nodes),
            to_go=reserve(F64, nodes),
            via=reserve(I64, nodes),
            visits=reserve(I32, nodes),
        )

    def _is_sound(self) -> bool:
        """Say whether the arrays have the shapes and indices that compiled code relies on."""
        arrays = self._arrays
        count, pairs, (nodes, n) = len(arrays["places"]), arrays["pairs"], arrays["states"].shape
        edges = len(pairs), (nodes // count) ** 2 if count else arrays["costs"].shape[1]
        wanted = {
            "places": ((count, 4), np.float64),
            "states": ((nodes, n), np.float64),
            "cruise": ((2 * BEARINGS, n), np.float64),
            "pairs": ((len(pairs), 2), np.int32),
            "costs": (edges, np.float32),
            "tried": (edges, np.uint8),
        }
        return (
            {name: (array.shape, array.dtype) for name, array in arrays.items()} == wanted
            and bool(((pairs >= 0) & (pairs < count)).all() and (np.diff(pairs[:, 1]) >= 0).all())
            and bool(np.isfinite(arrays["places"]).all() and not (arrays["costs"] < 0).any())
            and self._level > 0
            and self.planner in ("prm-rl", "rogue")
        )


def _headings(search: ControlSearch) -> int:
    return _HEADINGS if search.controller.whole else 1


def _cruise(search: ControlSearch) -> Array:
    """Return the (2 * BEARINGS, n) states in which the controller travels along each bearing.

    The first half are at speed, and the second half slow.
    """
    vehicle, controller, origin = search.problem.robot, search.controller, search.problem.start[:2]
    validator = Replayer.in_the_open(vehicle, origin, controller.radius)
    rest = np.append(origin, vehicle.at_rest)
    most = int(min(2 * controller.unit / vehicle.dt + 2, LONGEST_EDGE))
    states = np.empty((most + 1, len(rest)))
    controls = np.empty((most, len(vehicle.control_bounds)))
    turning = list(vehicle.angles) * (controller.heading >= 0)
    bearings = 2 * np.pi * np.arange(BEARINGS) / BEARINGS
    table = np.empty((2, BEARINGS, len(rest)))
    for slow, radii in enumerate(_CRUISES):
        for k, bearing in enumerate(bearings[: 1 if turning else BEARINGS]):
            states[0], target = rest, rest.copy()
            target[:2] += radii * controller.radius * np.array([np.cos(bearing), np.sin(bearing)])
            given = controller, validator.propagator, search.clock
            table[slow, k] = states[steer_once(*given, states, controls, target) // 2]
        if turning:
            table[slow] = table[slow, 0]
            table[slow][:, turning] = bearings[:, None]
    return table.reshape(-1, len(rest))
