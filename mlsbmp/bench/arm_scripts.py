"""Arms' problems as scripts, behind a python-fcl or a MuJoCo checker."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from mlsbmp._support import extras
from mlsbmp.bench.scripts import ARM_STEP, CountingChecker, ScriptQuery
from mlsbmp.bench.work_cell import WorkCell
from mlsbmp.geometry.shapes import Body, Mesh, Primitive
from mlsbmp.geometry.solids import CYLINDER
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.testing.arm_judge import FclChecker


class FclArm(FclChecker):
    """The python-fcl checker, for OMPL's states."""

    def __init__(self, robot: Robot, scene: Scene) -> None:
        super().__init__(robot, scene)
        self._joints = slice(0, len(robot.bounds))

    def is_valid(self, state: Any) -> bool:
        return self.is_free(np.array(state[self._joints]))


class MujocoArm:
    """Tests states by MuJoCo's kinematics and contacts. To it, a mesh is its convex hull."""

    def __init__(self, robot: Robot, scene: Scene) -> None:
        self._mujoco, self.calls = extras.imported("mujoco"), 0
        self._model = _mujoco_model(robot, scene)
        self._data = self._mujoco.MjData(self._model)
        frames = [robot.arm.frames[int(self._model.joint(k).name)] for k in range(self._model.njnt)]
        self._joints, self._positions = slice(0, len(robot.bounds)), self._data.qpos
        self._gears = np.zeros((len(frames), len(robot.bounds)))
        for row, frame in zip(self._gears, frames, strict=True):
            row[frame.variable] = frame.multiplier

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        self._positions[:] = self._gears.dot(state[self._joints])
        self._mujoco.mj_kinematics(self._model, self._data)
        self._mujoco.mj_collision(self._model, self._data)
        return not self._data.ncon


@functools.lru_cache(8)  # A script and its judge share the model, which no check changes.
def _mujoco_model(robot: Robot, scene: Scene) -> Any:
    """Return a model in which the same pairs of bodies can touch as in ``FclChecker``."""
    mujoco, skeleton, arm = extras.imported("mujoco"), robot.skeleton, robot.arm
    spec = mujoco.MjSpec()
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-3  # A joint's frame has no geometry.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD  # One contact is enough.
    links = [spec.worldbody]
    for number, frame in enumerate(arm.frames[1 : arm.frame_count], start=1):
        pose, offset = np.eye(4), np.eye(4)
        pose[:3] = np.reshape(frame.origin, (4, 3)).T
        pose[:3, 3] += 0.0 if frame.parent else skeleton.anchor
        if frame.sliding:
            offset[2, 3] = frame.offset
        else:
            offset[:3, :3] = Rotation.from_rotvec([0, 0, frame.offset]).as_matrix()
        links.append(links[frame.parent].add_body(**_placement(pose @ offset)))
        if frame.multiplier:
            kind = mujoco.mjtJoint.mjJNT_SLIDE if frame.sliding else mujoco.mjtJoint.mjJNT_HINGE
            links[-1].add_joint(name=str(number), type=kind, axis=[0, 0, 1])
    for number, (body, link) in enumerate(zip(skeleton.bodies, skeleton.body_frames, strict=True)):
        _add_geometry(spec, links[link].add_body(name=str(number)), body)
    for body in scene.bodies:
        _add_geometry(spec, spec.worldbody.add_body(), body)
    pairs = np.sort(np.reshape(arm.pairs[: 2 * arm.pair_count], (-1, 2))).tolist()
    for a, b in itertools.combinations(range(len(skeleton.bodies)), 2):
        if [a, b] not in pairs:
            spec.add_exclude(bodyname1=str(a), bodyname2=str(b))
    return spec.compile()


def _placement(pose: Array) -> dict[str, Array]:
    return {"pos": pose[:3, 3], "quat": np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)}


@functools.lru_cache(64)
def _hull(mesh: Mesh) -> Array:
    corners = mesh.triangles().reshape(-1, 3)
    return corners[ConvexHull(corners).vertices]


def _add_geometry(spec: Any, parent: Any, body: Body) -> None:
    kinds, shape = extras.imported("mujoco").mjtGeom, body.shape
    geom = parent.add_geom(**_placement(body.pose))
    if not isinstance(shape, Primitive):
        geom.type, geom.meshname = kinds.mjGEOM_MESH, str(len(spec.meshes))
        spec.add_mesh(name=geom.meshname, uservert=_hull(shape).ravel())
    elif shape.kind == CYLINDER:
        geom.type, geom.size = kinds.mjGEOM_CYLINDER, [shape.half[0], shape.half[2], 0]
    elif not shape.rounding:
        geom.type, geom.size = kinds.mjGEOM_BOX, shape.half
    else:
        geom.type = kinds.mjGEOM_CAPSULE if shape.half[2] else kinds.mjGEOM_SPHERE
        geom.size = [shape.rounding, shape.half[2], 0]


def arm_queries(
    problems: Mapping[str, Problem], checker: Callable[[Robot, Scene], CountingChecker] = FclArm
) -> dict[str, ScriptQuery]:
    """Return problems as scripts, without those whose start or goal the checker refuses."""
    queries = {}
    for name, problem in problems.items():
        new_checker = functools.partial(checker, problem.robot, problem.scene)
        ends = np.array([problem.start, problem.goal])
        queries[name] = ScriptQuery(new_checker, problem.space.bounds, ends, ARM_STEP)
    return {name: query for name, query in queries.items() if query.has_free_ends()}


def cell_queries(robot: Robot, count: int, seed: int = 0) -> dict[str, ScriptQuery]:
    """Return queries in new arrangements of the ``WorkCell``, which no direct motion solves."""
    cell, rng = WorkCell(robot), np.random.default_rng(seed)

    def draw(_: int) -> ScriptQuery:
        new_checker = functools.partial(FclArm, robot, cell.scene(cell.draw_poses(rng)))
        return ScriptQuery(new_checker, robot.bounds, np.array(cell.draw_query(rng)), ARM_STEP)

    usable = filter(ScriptQuery.needs_a_detour, map(draw, itertools.count()))
    return {f"cell/{k}": next(usable) for k in range(count)}
