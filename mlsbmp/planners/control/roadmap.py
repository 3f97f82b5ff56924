"""A roadmap for one vehicle on one map, which is kept between queries and can be saved."""

import ctypes
import math
from typing import Any, Self

import numpy as np

from mlsbmp._support.progress import track
from mlsbmp.errors import ModelError
from mlsbmp.local_planners.steering.controllers import Controllers
from mlsbmp.local_planners.steering.rollout import steer_once
from mlsbmp.maps.map import Map
from mlsbmp.models.file import ModelFile, digest
from mlsbmp.models.model import Model
from mlsbmp.native.heap import Heap
from mlsbmp.native.structs import F32, F64, I32, I64, U8, reserve, view
from mlsbmp.planners.control import landmarks, wavefront
from mlsbmp.planners.control.landmarks import BEARINGS, NEIGHBOURS, Milestones
from mlsbmp.planners.control.motion_tree import LONGEST_EDGE
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.control.wavefront import FAILED, PASSED, RoadmapGraph
from mlsbmp.planners.core.neighbours import Index
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Replayer

KERNELS = (*landmarks.KERNELS, *wavefront.KERNELS, steer_once)
LEVELS = 3
"""How often it is filled with landmarks, each time more densely."""

_LAYOUT = "landmarks-1"
_WAYS, _DENSER = 4, 0.65
_DART, _MOST_DARTS, _MOST_PLACES = 0.07, 4_000_000, 1 << 16  # One for each square of so many spans.
_CRUISES = (
    0.5,
    0.08,
)  # Spans of a run from rest to rest, whose middle is a fast state, and a slow one.
_PENALTY = 3.0  # Times to cross a span.


class Roadmap(Model):
    """What ``prm-rl`` or ``rogue`` has found out about a map. Use it in one thread at a time.

    ``Roadmap()`` is empty. Each query that it is given to adds the edges that it needed.
    """

    name = role = "roadmap"

    def __init__(self) -> None:
        self._made_for, self._level = dict[str, str](), 0
        self._arrays: dict[str, np.ndarray] = {}
        self._graph: RoadmapGraph | None = None

    def __repr__(self) -> str:
        tried = self._arrays.get("tried", np.empty(0))
        return (
            f"Roadmap({len(self._arrays.get('places', ()))} places, "
            f"{np.sum(tried == PASSED)} edges passed, {np.sum(tried == FAILED)} failed)"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_graph": None}

    def to_file(self) -> ModelFile:
        details = {"made_for": self._made_for, "level": self._level}
        return ModelFile(self.name, _LAYOUT, "made by planning", self._arrays, details)

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        roadmap = cls()
        try:
            roadmap._made_for, roadmap._level = (
                dict(file.details["made_for"]),
                int(file.details["level"]),
            )
            roadmap._arrays = {name: array.copy() for name, array in file.arrays.items()}
            sound = file.fits == _LAYOUT and (
                roadmap._is_sound() if file.arrays else roadmap._level == 0
            )
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise ModelError("is not a whole roadmap")
        return roadmap

    @property
    def planner(self) -> str:  # type: ignore[override]
        """The one that it was made for; empty until it has been used."""
        return self._made_for["planner"] if self._arrays else ""

    @property
    def is_empty(self) -> bool:
        """Whether no query has used it yet."""
        return not self._arrays

    @property
    def level(self) -> int:
        return self._level

    @property
    def states(self) -> Array:
        """(k, n) landmarks, of which those that are blocked begin with NaN."""
        return self._arrays.get("states", np.empty((0, 0)))

    @property
    def sights(self) -> tuple[Array, np.ndarray]:
        """Rows that begin with each place's x and y, and the pairs that are in sight."""
        return self._arrays["places"], self._arrays["pairs"]

    def admit(self, search: ControlSearch, planner: str) -> None:
        """Refuse a query that it was not made for."""
        scene, vehicle = search.problem.scene, search.validator.vehicle
        bodies = (part for shape, k in vehicle.bodies for part in (shape.radius, k, *shape.pieces))
        wanted = {
            "planner": planner,
            "map": scene.fingerprint
            if isinstance(scene, Map)
            else digest(scene.bounds, scene.centres, scene.sizes),
            "vehicle or margin": digest(
                vehicle.dt, vehicle.state_bounds, vehicle.control_bounds, *bodies
            ),
            "controller": search.controllers.fingerprint(search.problem),
        }
        for what, own in wanted.items():
            if self._arrays and self._made_for.get(what) != own:
                raise ModelError(f"the roadmap was made for another {what}")
        if self._arrays and self.states.shape != (
            len(self._arrays["places"]) * _ways(search.controllers),
            vehicle.dimension,
        ):
            raise ModelError("the roadmap was made for another controller")
        self._made_for = wanted

    def graph(self, search: ControlSearch) -> RoadmapGraph | None:
        """Return it for compiled code; None if it has no places."""
        if self._graph is None and len(self._arrays.get("places", ())):
            self._graph = self._compiled(search, self._scattered(search, 0)[0])
        return self._graph

    def densify(self, search: ControlSearch) -> None:
        """Add places and their edges. If the time runs out, it is left as it was."""
        propagator, controller, clock, ways = (
            search.validator.propagator,
            search.controllers.controller,
            search.clock,
            _ways(search.controllers),
        )
        area = search.problem.area / controller.span**2
        darts = min(area / (_DART * _DENSER**self._level) ** 2, _MOST_DARTS)
        (places, rows), old = self._scattered(search, math.ceil(darts)), self._arrays
        known, cruise = len(old.get("places", ())), old["cruise"] if old else _cruise(search)
        states = np.empty(((places.count - known) * ways, search.validator.plant.n))
        landmarks.furnish(controller, propagator, clock, rows[known:], cruise, states)
        others = np.full((places.count - known, NEIGHBOURS), -1)
        landmarks.sighted(places, propagator, clock, rows[known:], others)
        a, b = np.nonzero(others >= 0)[0] + known, others[others >= 0]
        codes = np.unique(np.concatenate([(a << 32) + b, (b << 32) + a]))
        new = {
            "states": states,
            "pairs": np.column_stack([codes & 0xFFFFFFFF, codes >> 32]).astype(np.int32),
            "costs": np.full((len(codes), ways * ways), np.nan, np.float32),
            "tried": np.zeros((len(codes), ways * ways), np.uint8),
        }
        if not clock.stopped:
            if old:
                new = {name: np.concatenate([old[name], own]) for name, own in new.items()}
                order = np.argsort(new["pairs"][:, 1], kind="stable")
                new |= {name: new[name][order] for name in ("pairs", "costs", "tried")}
            self._arrays, self._level = (
                {**new, "places": rows.copy(), "cruise": cruise},
                self._level + 1,
            )
            self._graph = self._compiled(search, places) if places.count else None
        search.query.lap("prepare")

    def complete(self, search: ControlSearch) -> None:
        """Try every edge."""
        if not self._level:
            self.densify(search)
        if graph := self.graph(search):
            edges = self._arrays["costs"].size
            for first in track(range(0, edges, 1024), "Trying edges"):
                wavefront.try_edges(
                    graph,
                    search.controllers.controller,
                    search.validator.propagator,
                    search.clock,
                    first,
                    min(first + 1024, edges),
                )

    def _scattered(self, search: ControlSearch, darts: int) -> tuple[Milestones, Array]:
        old, bodies = self._arrays.get("places", np.empty((0, 4))), search.validator.vehicle.bodies
        rows = np.empty((max(min(len(old) + darts, _MOST_PLACES), len(old)), 4))
        rows[: len(old)], radius = old, 0.9 * bodies[0][0].half_width if bodies else 0.0
        index = Index.empty(2, len(rows) + 64)
        places = Milestones(
            index, view(F64, rows), len(old), len(rows), search.controllers.controller.span, radius
        )
        places.random.state = search.rng.integers(2**63) if darts else 0
        landmarks.scatter(
            places, search.validator.propagator, search.clock, darts, _DENSER**self._level
        )
        return places, rows[: places.count]

    def _compiled(self, search: ControlSearch, places: Milestones) -> RoadmapGraph:
        own, controller, noisy = (
            self._arrays,
            search.controllers.controller,
            self._made_for["planner"] == "prm-rl",
        )
        firsts, nodes = (
            np.searchsorted(own["pairs"][:, 1], np.arange(places.count + 1)),
            len(own["states"]),
        )
        return RoadmapGraph(
            ctypes.pointer(places),
            nodes // places.count,
            view(F64, own["states"]),
            view(F64, own["cruise"]),
            view(I32, own["pairs"]),
            view(I64, firsts),
            view(F32, own["costs"]),
            view(U8, own["tried"]),
            noisy,
            math.inf if noisy else _PENALTY * controller.unit / search.validator.plant.dt,
            heap=Heap.holding(own["costs"].size + nodes),
            to_go=reserve(F64, nodes),
            via=reserve(I64, nodes),
            visits=reserve(I32, nodes),
        )

    def _is_sound(self) -> bool:
        """Compiled code trusts these shapes and indices."""
        own = self._arrays
        places, pairs, (nodes, n) = len(own["places"]), own["pairs"], own["states"].shape
        edges = len(pairs), (nodes // places) ** 2 if places else own["costs"].shape[1]
        wanted = {
            "places": ((places, 4), np.float64),
            "states": ((nodes, n), np.float64),
            "cruise": ((2 * BEARINGS, n), np.float64),
            "pairs": ((len(pairs), 2), np.int32),
            "costs": (edges, np.float32),
            "tried": (edges, np.uint8),
        }
        return (
            {name: (array.shape, array.dtype) for name, array in own.items()} == wanted
            and bool(((pairs >= 0) & (pairs < places)).all() and (np.diff(pairs[:, 1]) >= 0).all())
            and bool(np.isfinite(own["places"]).all() and not (own["costs"] < 0).any())
            and self._level > 0
            and self.planner in ("prm-rl", "rogue")
        )


def _ways(controllers: Controllers) -> int:
    return _WAYS if controllers.controller.whole else 1


def _cruise(search: ControlSearch) -> Array:
    """Return the (2 * BEARINGS, n) states in which the controller travels along each bearing."""
    vehicle, controller, origin = (
        search.problem.robot,
        search.controllers.controller,
        search.problem.start[:2],
    )
    validator, rest = (
        Replayer.in_the_open(vehicle, origin, controller.span),
        np.append(origin, vehicle.at_rest),
    )
    most = int(min(2 * controller.unit / vehicle.dt + 2, LONGEST_EDGE))
    states, controls = (
        np.empty((most + 1, len(rest))),
        np.empty((most, len(vehicle.control_bounds))),
    )
    turning, bearings = (
        list(vehicle.angles) * (controller.heading >= 0),
        2 * np.pi * np.arange(BEARINGS) / BEARINGS,
    )
    table = np.empty((2, BEARINGS, len(rest)))
    for slow, spans in enumerate(_CRUISES):
        for k, bearing in enumerate(bearings[: 1 if turning else BEARINGS]):
            states[0], target = rest, rest.copy()
            target[:2] += spans * controller.span * np.array([np.cos(bearing), np.sin(bearing)])
            table[slow, k] = states[
                steer_once(controller, validator.propagator, search.clock, states, controls, target)
                // 2
            ]
        if turning:
            table[slow] = table[slow, 0]
            table[slow][:, turning] = bearings[:, None]
    return table.reshape(-1, len(rest))
