"""What every planner returns."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from mlsbmp._support import files
from mlsbmp.errors import InputError
from mlsbmp.protocols import Array

FORMAT_VERSION = 1


class Status(StrEnum):
    """Why a query ended."""

    SOLVED = "solved"
    TIMEOUT = "timeout"
    NO_PATH = "no_path"
    INVALID_START = "invalid_start"
    INVALID_GOAL = "invalid_goal"
    INVALID_PATH = "invalid"
    """A planner from outside the package returned a path that failed verification."""
    TOO_HEAVY = "too_heavy"
    """A joint cannot hold the robot and its load."""
    TOO_FAST = "too_fast"
    """A robot that is moving cannot stop in time."""


class Improvement(NamedTuple):
    """When an optimal planner found a better path, and what that cost before any shortening."""

    seconds: float
    iterations: int
    vertices: int
    cost: float


@dataclass(frozen=True)
class Stats:
    """What a query cost.

    Attributes:
        seconds: The whole call, without compiling and fitting on first use.
        iterations: Samples drawn, over all searches.
        exact_checks: States and motions checked on the true geometry, or by the user's checker.
        proxy_checks: Motions scored by the proxy.
        repairs: Gradient steps taken where the proxy's path failed the proof.
        fallbacks: Searches on exact checks, local or global, that stood in for the proxy; and
            uniform samples that stood in for a sampler's bad ones; and a learned planner's
            extensions by random controls.
        learned_samples: Samples that came from the sampler.
        stages: Seconds in each of prepare, search, shortcut, repair and proof; and for
            optimal planners in sample, which includes inference; for roadmaps in route.
        vertices: How many an optimal planner added to its tree.
        progress: Each better path that it found.
    """

    seconds: float = 0.0
    iterations: int = 0
    exact_checks: int = 0
    proxy_checks: int = 0
    repairs: int = 0
    fallbacks: int = 0
    learned_samples: int = 0
    stages: dict[str, float] = field(default_factory=dict)
    vertices: int = 0
    progress: list[Improvement] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of a query. It is true only if it holds a verified path.

    Attributes:
        status: Why planning ended.
        message: That reason in words, with the bodies or the joint at fault.
        path: (n, d) waypoints, to be joined by straight lines or a car's curves; n is 0 unless
            solved.
        cost: The path's length in joint space or on the map, weighted by any costs that the map or
            the problem has; infinite unless solved.
        stats: Times and counts.
        joint_names: The path's columns.
        held: The values of the other joints, for which the path was proven.
        margin: The clearance that had to be kept, and that a timed trajectory will keep too.
        comfort: The clearance that an arm's path was to keep wherever it could.
        clearance: The clearance that the whole path, or the trajectory, is proven to keep. It is
            measured up to ``comfort``, to within a sixth.
        trajectory: From ``plan_motion``, the ``Trajectory``. ``path`` then has its positions.
        gears: For a car on a map, each edge's gear: 1 forward, or -1 in reverse.
        reached: Which goal of a set the path ends at; 0 for a single pose.
        lines: The first and last waypoint of each straight move, and its ``Straight``.
        loads: A fingerprint of each thing that the robot carried, by its name.
        nearest: If no goal of a pose or a set is valid, the state that ``message`` speaks of.
        controls: For a vehicle, the (n - 1, m) controls, each held for ``dt`` seconds. ``path``
            then has the states that they lead through, and ``cost`` is their duration.
        route: From ``prm-rl``, the (k, 2) positions along which its policy drives under noise.
            From ``l2rrt``, the (k, d) codes of its latent plan.
        tree: With ``keep_tree``, the (n, 2, d) edges of an optimal planner's tree, or to the states
            that a search on a lattice has expanded.
        guidance: With ``keep_tree``, the cost ``[y, x]`` that ``neural-astar`` gave each cell, or
            the least cost to the goal that ``learned-astar`` expects from it.
    """

    status: Status
    message: str
    path: Array
    cost: float
    stats: Stats
    joint_names: list[str]
    held: dict[str, float] = field(default_factory=dict)
    tree: Array | None = field(default=None, repr=False)
    controls: Array | None = field(default=None, repr=False)
    dt: float | None = None
    route: Array | None = field(default=None, repr=False)
    guidance: Array | None = field(default=None, repr=False)
    margin: float = 0.0
    reached: int | None = None
    lines: list[tuple[int, int, Any]] = field(default_factory=list)
    loads: dict[str, str] = field(default_factory=dict)
    nearest: Array | None = field(default=None, repr=False)
    comfort: float = 0.0
    clearance: float = 0.0
    trajectory: Any = field(default=None, repr=False)
    gears: Array | None = field(default=None, repr=False)

    @property
    def solved(self) -> bool:
        """Whether it holds a verified path."""
        return self.status is Status.SOLVED

    def __bool__(self) -> bool:
        return self.solved

    def to_dict(self) -> dict[str, Any]:
        """Return the result as values that JSON can hold."""
        content: dict[str, Any] = {"solved": self.solved, "status": str(self.status)}
        content |= {"message": self.message, "joint_names": self.joint_names}
        content |= {"held": self.held, "path": self.path.tolist()}
        if self.controls is not None:
            content |= {"controls": self.controls.tolist(), "dt": self.dt}
        content |= {} if self.gears is None else {"gears": self.gears.tolist()}
        content |= {} if self.route is None else {"route": self.route.tolist()}
        content |= {} if self.reached is None else {"reached": self.reached}
        content |= {"lines": [[*line[:2]] for line in self.lines]} if self.lines else {}
        content |= {"clearance": self.clearance} if self.clearance else {}
        content |= {"duration": self.trajectory.duration} if self.trajectory else {}
        content |= {"loads": self.loads} if self.loads else {}
        content |= {} if self.nearest is None else {"nearest": self.nearest.tolist()}
        return content | {"cost": self.cost if self.solved else None, "stats": asdict(self.stats)}

    def save(self, path: files.FilePath) -> None:
        """Write a solved result as JSON, with the path under ``waypoints``."""
        if not self.solved:
            raise InputError(f"{path}: not written, as there is no path: {self.message}")
        content = {"format_version": FORMAT_VERSION, **self.to_dict()}
        content["waypoints"] = content.pop("path")
        files.write(path, (json.dumps(content, indent=2) + "\n").encode())
