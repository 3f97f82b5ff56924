"""Random problems of mixed kinds, on which the shipped selector is trained."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlsbmp import demo
from mlsbmp._support.progress import track
from mlsbmp.experiments.experiment import Experiment
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.space import Space
from mlsbmp.maps.generate import FAMILIES
from mlsbmp.maps.map import Map
from mlsbmp.native.kernels import load
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.verifier import KERNELS, Verifier

Generator = np.random.Generator

# The least and greatest sides of an obstacle, as shares of the arm's span.
SHAPES = {
    "bars": ((0.01, 0.01, 0.3), (0.03, 0.03, 0.9)),
    "boards": ((0.01, 0.15, 0.15), (0.02, 0.5, 0.5)),
    "clutter": ((0.03, 0.03, 0.03), (0.15, 0.15, 0.15)),
}
_KINDS = ("arm", "map", "heading")
_QUERIES = 3  # On each map.
_TRIES, _TIME_LIMIT = 200, 0.05


def first_path(planner: str, **options: Any) -> dict[str, Any]:
    """Return a planner's entry in an experiment, for runs that end with their first path."""
    return {"planner": planner, "target_cost": math.inf, "simplify": False, **options}


POOL = {
    "clearance-rrt": first_path("clearance-rrt"),
    "clearance-rrt, short steps": first_path("clearance-rrt", parameters={"step": 0.03}),
    "rrt-connect": first_path("rrt-connect"),
    "rrt-connect, short and wide": first_path(
        "rrt-connect", parameters={"step": 0.02, "local_share": 0.3}
    ),
    "chomp": first_path("chomp", fallback=False),
    **{name: first_path(name) for name in ("astar", "rrtstar", "neural-rrtstar")},
    **{name: first_path(name) for name in ("learned-informed-rrtstar", "ompl:RRTConnect")},
}
"""The shipped selector's planners."""


def _log_uniform(rng: Generator, low: Any, high: Any) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def arm_problem(robot: Robot, shapes: str, rng: Generator) -> ArmProblem:
    """Return a problem among ``SHAPES`` that no straight line solves; it may have no path."""
    load(*KERNELS)
    while True:
        scene, ends = _crowded(robot, shapes, rng)
        if Verifier(robot, scene, 0.0).fault(np.array(ends)):
            return Problem.for_arm(robot, scene, *ends)


def _crowded(robot: Robot, shapes: str, rng: Generator) -> tuple[Scene, list[Array]]:
    """Crowd obstacles around an arm at two random states."""
    alone, span = Verifier(robot, Scene(), 0.0), robot.skeleton.span
    states = (Space(robot.bounds).sample(1, rng)[0] for _ in itertools.count())
    free = (q for q in states if not alone.state_fault(q))
    ends, scene = [next(free), next(free)], Scene()
    links = [np.array([pose[:3, 3] for pose in robot.link_poses(q).values()]) for q in ends]
    count, gap = int(_log_uniform(rng, 8, 60)), span * _log_uniform(rng, 3e-4, 0.02)
    for _ in range(_TRIES):
        near = links[rng.random() < 0.7]
        pose = np.eye(4)
        pose[:3, :3] = _rotation(rng)
        pose[:3, 3] = near[rng.integers(len(near) // 2, len(near))] + rng.normal(0, 0.14 * span, 3)
        box = Primitive.box(span * _log_uniform(rng, *SHAPES[shapes]))
        body = Body(f"{shapes}{len(scene)}", box, pose)
        if not any(map(Verifier(robot, Scene([body]), gap, placing=True).state_fault, ends)):
            scene.add(body)
        if len(scene) == count:
            break
    return scene, ends


def _rotation(rng: Generator) -> Array:
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    return axes * np.linalg.det(axes).round()


def map_problems(family: str, car: bool, rng: Generator) -> list[Problem]:
    """Return queries on one new map, for a point, a disc, or a robot with a heading."""
    while True:
        blocked = FAMILIES[family](rng, int(_log_uniform(rng, 128, 1024)))
        size = rng.uniform(0.4, 2.5)
        shape: dict[str, Any] = {"radius": size * (rng.random() < 0.3)}
        if car:
            shape = {"footprint": size * np.array([(-1, -1), (2, -1), (2, 1), (-1, 1)])}
            if kind := (None, "reeds-shepp", "reeds-shepp", "dubins")[rng.integers(4)]:
                shape |= {"car": kind, "turning_radius": size * rng.uniform(2, 4)}
        if blocked.all():
            continue
        world = Map.from_array(occupied=blocked)
        graph = world.grid_for(1.3 * size if car else shape["radius"]).portals
        if graph.region_count:
            cells = graph.cells_of(int(np.bincount(graph.region_table["part"]).argmax()))
            found = list(_queries(world, cells, shape, rng))[:_QUERIES]
            if len(found) == _QUERIES and len(cells) > 0.05 * blocked.size:
                return found


def _queries(world: Map, cells: Array, shape: dict, rng: Generator) -> Iterator[Problem]:
    for pairs in rng.choice(cells, (10 * _QUERIES, 2, 2)):
        ends = max(pairs, key=lambda pair: math.dist(*pair))
        if "footprint" in shape:
            ends = np.column_stack([ends, rng.uniform(-math.pi, math.pi, 2)])
        problem = Problem.on_map(world, *ends, **shape)
        if not any(map(problem.validator().state_fault, ends)):
            yield problem


@functools.cache
def built_in_arm() -> Robot:
    """Return the demo's 7-joint arm."""
    return Robot.from_urdf(demo.URDF, demo.SRDF, "arm")


def mixed_problems(count: int, seed: int, kinds: tuple = _KINDS) -> dict[str, Problem]:
    """Return random problems for an ``Experiment``, by names such as ``arm/bars/0-0-1``.

    Args:
        count: How many times to make three problems of each kind. The three on a map share it.
        seed: Seeds the scenes and the queries.
        kinds: Any of ``arm``, for the built-in arm among boxes; ``map``, for a point or a disc; and
            ``heading``, for a robot with a footprint, which may be a car.
    """
    problems: dict[str, Problem] = {}
    for k in track(range(count), "Making problems"):
        shapes, family = [*SHAPES][k % len(SHAPES)], [*FAMILIES][k % len(FAMILIES)]
        for kind in kinds:
            rng = np.random.default_rng([seed, k, *kind.encode()])
            if kind == "arm":
                group = shapes
                made: list = [arm_problem(built_in_arm(), shapes, rng) for _ in range(_QUERIES)]
            else:
                group, made = family, map_problems(family, kind == "heading", rng)
            problems |= {f"{kind}/{group}/{seed}-{k}-{n}": made[n] for n in range(_QUERIES)}
    return problems


def experiment(seed: int, count: int = 300) -> Experiment:
    """Return the experiment behind the shipped selector."""
    return Experiment(mixed_problems(count, seed), POOL, 2, _TIME_LIMIT)
