"""Arms from MJCF files: our verdicts beside MuJoCo's, and queries among objects that move.

The verdicts are on each file as it is, and again with the objects of the queries. For those, free
bodies of every type of geom are added around the arm, and moved before each query.
"""

import contextlib
import functools
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from ompl import geometric as og
from typer import Option

from mlsbmp import api
from mlsbmp._support import extras
from mlsbmp.bench.command import Queries, suite
from mlsbmp.bench.runner import Figures, SuiteRunner
from mlsbmp.bench.scripts import ARM_STEP, timed_solve
from mlsbmp.bridge.stock import box_setup, seeded
from mlsbmp.geometry.space import Space
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.scenes.mujoco.world import read_mujoco
from mlsbmp.testing.mujoco_judge import MujocoJudge

_NEAR = 1e-4  # Metres from a contact, within which the verdicts may differ.
_KINDS, _OBJECTS = ("BOX", "SPHERE", "CYLINDER", "CAPSULE", "ELLIPSOID", "MESH"), 12
_WARMING = 0.1  # The time limit of a query that only warms the caches.
_DRAWS = 200  # Pairs of ends, after which the objects are moved again.


@suite(time_limit=10.0)
def command(
    runner: SuiteRunner,
    mjcf: Annotated[
        list[str],
        Option(
            metavar="FILE[=JOINT,...]", help="An arm; by default its actuated joints. Repeatable."
        ),
    ],
    states: Annotated[int, Option(min=1, help="Random states for the verdicts.")] = 10_000,
    queries: Queries = 50,
) -> Figures:
    """Compare our collision checks with MuJoCo's, and plan while a simulation's objects move."""
    verdicts, timings = {}, {}
    for given in mjcf:
        file, _, names = given.partition("=")
        joints, rng = names.split(",") if names else None, np.random.default_rng(runner.seed)
        label = "/".join(Path(file).with_suffix("").parts[-2:])
        plain, cell = _Simulation(file, joints, 0, rng), _Simulation(file, joints, _OBJECTS, rng)
        verdicts[label] = plain.verdicts(states)
        verdicts[f"{label}, with objects"] = cell.verdicts(states)
        with contextlib.suppress(_NoQueryError):
            timings[label] = cell.timings(queries, runner)
    figures = {"verdicts": {"variants": verdicts}}
    return figures | ({"queries": {"variants": timings}} if timings else {})


class _NoQueryError(Exception):
    """An arm touches itself nearly everywhere, so that no query for it has been found."""


class _Simulation:
    """An MJCF file with some more objects."""

    def __init__(self, file: str, joints: Any, count: int, rng: np.random.Generator) -> None:
        mujoco = extras.imported("mujoco")
        robot = read_mujoco(file, joints=joints).robot
        self._joints, self._bounds, self._rng = robot.joint_names, robot.bounds, rng
        spec, size = mujoco.MjSpec.from_file(file), robot.skeleton.span
        spec.add_mesh(name="rock", uservert=0.04 * size * rng.normal(size=60))
        for k in range(count):
            (body := spec.worldbody.add_body()).add_freejoint(name=f"moving {k}")
            body.mass, body.inertia, body.explicitinertial = 1.0, [1.0] * 3, True
            body.ipos = [0.0] * 3  # The file may derive no inertia from geoms.
            kind = getattr(mujoco.mjtGeom, f"mjGEOM_{_KINDS[k % len(_KINDS)]}")
            geom = body.add_geom(type=kind, size=size * rng.uniform(0.03, 0.08, 3))
            geom.contype = geom.conaffinity = 1
            geom.meshname = "rock" if kind == mujoco.mjtGeom.mjGEOM_MESH else ""
        self._model = model = spec.compile() if count else mujoco.MjModel.from_xml_path(file)
        self._data = mujoco.MjData(model)
        self._objects = [self._data.joint(f"moving {k}").qpos for k in range(count)]
        poses = robot.batch_link_poses(self._states(1000)).values()
        places = [pose[:, :3, 3] for pose in poses if pose.ndim == 3]
        self._places = np.vstack(sorted(places, key=lambda place: place.var(axis=0).sum())[-3:])
        self._move()

    def _states(self, count: int) -> Array:
        return Space(self._bounds).sample(count, self._rng)

    def _move(self) -> None:
        """Put each object somewhere that the end of the arm can reach."""
        for qpos in self._objects:
            turn = self._rng.normal(size=4)
            qpos[:3], qpos[3:] = self._rng.choice(self._places), turn / np.linalg.norm(turn)

    def _problem(self, goal: Array) -> Any:
        return Problem.from_mujoco(self._model, self._data, self._joints, goal=goal)

    def verdicts(self, count: int) -> Figures:
        """Return how often we call a state free in which MuJoCo has a contact, and the reverse."""
        blocked, depths = list[bool](), list[float]()
        for states in np.array_split(self._states(count), min(count, 10)):
            self._move()
            validator = self._problem(states[0]).validator()
            judge = MujocoJudge(self._model, self._data, self._joints, _NEAR)
            blocked += [bool(validator.state_fault(state)) for state in states]
            depths += map(judge.depth, states)
        ours, theirs = np.array(blocked), np.array(depths)
        return {
            "joints": len(self._joints),
            "blocked": float(ours.mean()),
            "wrongly_free": int((~ours & (theirs > _NEAR)).sum()),
            "wrongly_blocked": int((ours & (theirs == -np.inf)).sum()),
        }

    def _next_query(self) -> tuple[Array, Array, MujocoJudge]:
        """Move the objects and the arm, so that a goal is free and the way there is not."""
        for _ in range(_DRAWS):
            self._move()
            judge = MujocoJudge(self._model, self._data, self._joints)
            for ends in self._states(2 * _DRAWS).reshape(_DRAWS, 2, -1):
                if all(map(judge.is_free, ends)) and judge.path_touches(ends, ARM_STEP):
                    for name, value in zip(self._joints, ends[0], strict=True):
                        self._data.joint(name).qpos = value
                    return ends[0], ends[1], judge
        raise _NoQueryError

    def timings(self, count: int, runner: SuiteRunner) -> Figures:
        """Return median milliseconds. Each of our two timings follows a query, so is as warm."""
        plan = functools.partial(api.plan, time_limit=runner.time_limit, clearance=0)
        rows, solved, touching, stock_solved = [], 0, 0, 0
        earlier = self._problem(self._next_query()[1])
        for seed in range(runner.seed, runner.seed + count):
            start, goal, judge = self._next_query()
            plan(earlier, time_limit=_WARMING)
            began = perf_counter()
            result = plan(problem := self._problem(goal), seed=seed)
            following = perf_counter() - began
            plan(earlier, time_limit=_WARMING)
            began = perf_counter()
            ready = perf_counter() - began if result and plan(problem, seed=seed) else following
            earlier = problem
            stock = self._stock(start, goal, judge, seed, runner.time_limit)
            rows.append([ready, following, *stock[:2]])
            solved, stock_solved = solved + result.solved, stock_solved + stock[2]
            touching += result.solved and judge.path_touches(result.path)
        ready, following, solving, whole = (1e3 * np.median(rows, axis=0)).tolist()
        return {
            "solved": solved,
            "touching": touching,
            "stock_solved": stock_solved,
            "ready_ms": ready,
            "following_ms": following,
            "to_ready": following / ready,
            "stock_solving_ms": solving,
            "stock_ms": whole,
            "gain": whole / following,
            "gain_on_solving": solving / following,
        }

    def _stock(
        self, start: Array, goal: Array, judge: MujocoJudge, seed: int, limit: float
    ) -> tuple[float, float, bool]:
        """Return RRTConnect's seconds, those with its simplifier, and whether it has a path."""
        with seeded(seed):
            setup, joints = box_setup(self._bounds, start, goal), slice(0, len(start))
            setup.setStateValidityChecker(lambda state: judge.is_free(state[joints]))
            si = setup.getSpaceInformation()
            si.setStateValidityCheckingResolution(ARM_STEP / si.getMaximumExtent())
            setup.setPlanner(og.RRTConnect(si))
            solving, began = timed_solve(setup, limit), perf_counter()
            if solved := setup.haveExactSolutionPath():
                setup.simplifySolution()
            return solving, solving + perf_counter() - began, solved
