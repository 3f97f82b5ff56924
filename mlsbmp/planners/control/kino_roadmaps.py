"""The planners for vehicles that have a roadmap: ``prm-rl`` and ``rogue``."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from mlsbmp.planners.control import prm_rl, rl_rrt, rogue
from mlsbmp.planners.control.goal_connection import first_trajectory, replant
from mlsbmp.planners.control.kino_trees import with_controllers
from mlsbmp.planners.control.motion_tree import MotionTree
from mlsbmp.planners.control.roadmap import LEVELS, Roadmap
from mlsbmp.planners.control.routing import Routing
from mlsbmp.planners.control.search import Drive, Rollout
from mlsbmp.planners.control.wavefront import RoadmapGraph

_UNGUIDED, _HOPE = 3, 0.97
_SLOWER = 1.3  # Than the shortest route at speed, a good trajectory is at most; and some seconds.
_LARGE, _FIRST_TREE = 25, 2  # Square spans; and samples for each.
_SMALL = 1000  # With fewer landmarks, it is made denser for a better route too.
_SEARCHES, _ROUTES, _SAMPLES = 60, 8, 1500  # Of the first attempt. Each that fails doubles them.


def guided_trees(drive: Drive, motion_tree: MotionTree) -> Iterator[Rollout | None]:
    area = drive.problem.area / drive.controllers.controller.span**2
    if drive.patience and area > _LARGE:
        # As the default planner, it must not keep a short drive waiting for a large roadmap.
        replant(drive, motion_tree)
        yield _unguided(drive, motion_tree, _FIRST_TREE * area / _SAMPLES)
    yield from _attempts(drive, motion_tree, _guided)


def driven_routes(drive: Drive, motion_tree: MotionTree) -> Iterator[Rollout | None]:
    return _attempts(drive, motion_tree, _driven)


def _attempts(
    drive: Drive, motion_tree: MotionTree, attempt: Callable[..., Rollout | None]
) -> Iterator[Rollout | None]:
    """After a failure the roadmap grows denser; after a success its costs are shaken.

    The optimiser may make more of a tight way than its edges suggest, so every other route is
    chosen by little but its length. Now and then a tree grows without the roadmap.
    """
    roadmap: Roadmap = drive.roadmap
    effort, routing, since = 1, None, 0
    for turn in itertools.count():
        if (
            roadmap.level < min(effort.bit_length(), LEVELS)
            and (routing is None or routing.is_cut_off or effort > 2)
        ) or (since == _UNGUIDED and roadmap.level == 1 and len(roadmap.states) < _SMALL):
            roadmap.densify(drive)
            routing = None
        replant(drive, motion_tree)
        if drive.best and turn % _UNGUIDED == _UNGUIDED - 1:
            yield _unguided(drive, motion_tree, 1)
            continue
        if (graph := roadmap.graph(drive)) is not None:
            graph.shaken = int(drive.rng.integers(1, 2**62)) if since > 1 else 0
            graph.hope = _HOPE if since % 2 else 0.0
            routing = routing or Routing(drive, graph, roadmap.states)
            found = attempt(drive, motion_tree, graph, routing, effort)
            if since == 1 and drive.patience:
                controller, length = drive.controllers.controller, routing.shortest(*roadmap.sights)
                drive.hoped = (_SLOWER * length / controller.span + 0.5) * controller.unit
        else:
            found = _unguided(drive, motion_tree, effort)
        since += bool(drive.best)
        effort = effort if drive.best else min(2 * effort, 1 << 20)
        yield found


def _unguided(drive: Drive, motion_tree: MotionTree, effort: float) -> Rollout | None:
    return first_trajectory(
        drive, motion_tree, with_controllers(rl_rrt.grow, drive, motion_tree), _SAMPLES * effort
    )


def _guided(
    drive: Drive, motion_tree: MotionTree, graph: RoadmapGraph, routing: Routing, effort: int
) -> Rollout | None:
    nodes = routing.route(_SEARCHES * effort)
    if routing.is_cut_off:
        return _unguided(drive, motion_tree, effort / 4)
    grow = with_controllers(functools.partial(rogue.grow, graph), drive, motion_tree)
    return first_trajectory(
        drive, motion_tree, grow, (_SAMPLES + (0 if nodes is None else 20 * len(nodes))) * effort
    )


def _driven(
    drive: Drive, motion_tree: MotionTree, graph: RoadmapGraph, routing: Routing, effort: int
) -> Rollout | None:
    controller, goal = drive.controllers.controller, drive.problem.goal
    for _ in range(_ROUTES * effort):
        if (nodes := routing.route(_SEARCHES * effort)) is None:
            break
        route = np.vstack([drive.roadmap.states[nodes], goal])
        replant(drive, motion_tree)
        reached = prm_rl.lay(
            motion_tree, controller, drive.validator.propagator, drive.clock, route
        )
        drive.vertices += motion_tree.tree.count
        if reached == len(route):
            if drive.route is None:
                drive.route = route if controller.whole else route[:, :2]
            return _unguided(drive, motion_tree, effort)
        if not drive.clock.stopped:  # It came into that edge otherwise than in its trials.
            routing.condemn(nodes, reached)
    return _unguided(drive, motion_tree, effort / 4)
