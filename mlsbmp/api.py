"""``plan``, ``move_straight`` and ``load_model``."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

from mlsbmp import registry
from mlsbmp._support.files import FilePath
from mlsbmp._support.values import instance
from mlsbmp.errors import ModelError, located
from mlsbmp.goals.lines import Line
from mlsbmp.latent.model import LatentModel
from mlsbmp.lazy.roadmap import LazyRoadmap
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.models.file import ModelFile
from mlsbmp.models.network import Network
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.core.answers import solved, unsolved
from mlsbmp.planners.core.request import Request
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import CostToGo, EdgeSelector, Proxy, Sampler, Steering, Stop
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.pose_goal import Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.selection.ensemble import answer
from mlsbmp.selection.selector import Selector
from mlsbmp.verify.solution import Solution


def plan(
    problem: Problem,
    planner: str | None = None,
    time_limit: float = 5.0,
    seed: int = 0,
    *,
    iterations: int | None = None,
    target_cost: float | None = None,
    simplify: bool | None = None,
    sampler: Sampler | Network | None = None,
    proxy: Proxy | None = None,
    cost_to_go: CostToGo | None = None,
    steering: Steering | None = None,
    heuristic: Any = None,
    suboptimality: float | None = None,
    stop: Stop | None = None,
    selector: Selector | None = None,
    edge_selector: EdgeSelector | None = None,
    roadmap: Roadmap | LazyRoadmap | None = None,
    manifold: Manifold | None = None,
    latent: LatentModel | None = None,
    confidence: float | None = None,
    fallback: bool | None = None,
    margin: float = 0.0,
    keep_tree: bool = False,
    parameters: Mapping[str, Any] | None = None,
) -> Result:
    """Find a path, and prove it free on the true geometry.

    Args:
        problem: What to solve.
        planner: A name from ``mlsbmp list``. An optimal planner uses its whole budget. By default
            ``clearance-rrt`` for an arm; on a map ``neural-rrtstar``, until its cost has settled;
            for a vehicle ``rogue`` likewise, or without a model ``kino-rrt``.
        time_limit: In seconds. Compiling and fitting on first use come on top.
        seed: The same seed gives the same path, unless the time limit cuts in.
        iterations: The most samples to draw.
        target_cost: An optimal planner stops as soon as its path costs no more.
        simplify: Whether to shorten the path. By default it does, unless a roadmap is given.
        sampler: Any object with ``sample(n, rng)``; on a map also a ``PathNet``, and for an arm
            an ``ArmPathNet``.
        proxy: Any object with ``clearance(q)``, in place of the one fitted to the robot.
        cost_to_go: Any object with ``estimate(q, goal)``; on a map also a ``MapCostNet``.
        steering: For a vehicle, a controller or policy in place of the shipped one.
        heuristic: For ``neural-astar``, ``learned-astar`` or ``loha``, a model in place of the
            shipped one; for the first two also any object with ``guidance`` or ``table``.
        suboptimality: For those three, a bound on the cost over the best on their lattice.
        stop: For an optimal planner, any object with ``should_stop``, such as a trained rule.
        selector: For ``ensemble``, a model in place of the shipped one.
        edge_selector: For ``stroll``, a model or any object with ``score(features)``.
        roadmap: One to use and add to: a ``LazyRoadmap`` for ``lazy-prm`` and ``stroll``, or a
            ``Roadmap`` for ``prm-rl`` and ``rogue``. Those two then stop at their first
            trajectory, unless ``iterations`` or ``target_cost`` is given.
        manifold: For a problem with a constraint, charts of it to sample on and to step along.
        latent: For ``l2rrt``, a model in place of the shipped one.
        confidence: The threshold of its classifier, in place of the calibrated one.
        fallback: False keeps ``l2rrt`` from planning on the true states, and ``chomp`` from
            sampling, when all else fails.
        margin: The clearance to keep from obstacles, and between an arm's links: in metres, or the
            map's units.
        keep_tree: Whether the result holds the tree of our optimal planners, or of ``l2rrt``.
        parameters: The planner's own, such as ``{"range": 0.5}``; see ``mlsbmp list NAME``.
    """
    given: dict[str, Any] = {"sampler": sampler, "proxy": proxy, "cost_to_go": cost_to_go}
    given |= {"steering": steering, "stop": stop, "selector": selector, "roadmap": roadmap}
    given |= {"latent": latent, "confidence": confidence, "fallback": fallback}
    given |= {"heuristic": heuristic, "suboptimality": suboptimality}
    given |= {"edge_selector": edge_selector, "manifold": manifold}
    limits = time_limit, seed, iterations, target_cost
    request = Request(planner, *limits, simplify, margin, keep_tree, parameters, given)
    return answer(instance(problem, Problem, "problem"), request)


def move_straight(
    robot: Robot,
    scene: Scene,
    start: Any,
    move: Straight,
    margin: float = 0.0,
    constraint: Any = None,
) -> Result:
    """Return a proven path on which a link makes one straight move, or ``no_path`` and why."""
    problem = ArmProblem(robot, scene, start, start, constraint)
    line, validator = Line(robot, instance(move, Straight, "move")), problem.validator(margin, bool)
    began, solution = perf_counter(), Solution(validator.fault)
    fault = validator.state_fault(problem.start)
    found = None if fault else line.follow(problem.start, solution.offer)
    stats = Stats(perf_counter() - began, exact_checks=validator.checks)
    if fault:
        return unsolved(problem, Status.INVALID_START, f"start: {fault.reason}", stats)
    if isinstance(found, str):
        return unsolved(problem, Status.NO_PATH, found, stats)
    result = solved(problem, solution, stats, float(margin))
    last = len(result.path) - 1
    return replace(result, lines=[(0, last, move)]) if last else result


def load_model(path: FilePath) -> Any:
    """Open a model that ``train`` made. One that is damaged or foreign is a ``ModelError``."""
    file = ModelFile.load(path)
    with located(path):
        if file.method not in registry.MODELS:
            raise ModelError(
                f"holds a {file.method!r}; this version opens {', '.join(registry.MODELS)}"
            )
        return registry.MODELS[file.method].from_file(file)
