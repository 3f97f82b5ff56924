"""The bodies of a MuJoCo model that make up the robot, as a tree of joints with one value each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp.geometry import poses
from mlsbmp.protocols import Array
from mlsbmp.robots.inertia import pseudo_inertia
from mlsbmp.robots.urdf_joints import UNLIMITED, Joint
from mlsbmp.scenes.mujoco.planned import (
    PlannedJoints,
    ancestry,
    floats,
    is_scalar,
    joints_of,
    name_of,
)

WORLD = "world"
_AXES = dict(zip("xyz", np.eye(3), strict=True))


def pose_of(position: Array, quaternion: Array) -> Array:
    """Return a 4x4 pose, given a quaternion in MuJoCo's order: w, x, y, z."""
    return poses.from_quaternion(position, np.roll(quaternion, -1))


def _shift(by: Array) -> Array:
    return poses.along_axis(by, 1.0)


def _angles(quaternion: Array) -> list[float]:
    """Return turns about x, the new y and the new z that make a rotation, also in gimbal lock."""
    w, x, y, z = quaternion.tolist()
    total, difference = math.atan2(x + z, w + y), math.atan2(x - z, w - y)
    pitch = 2 * math.atan2(math.hypot(w + y, x + z), math.hypot(w - y, x - z)) - math.pi / 2
    return [total + difference, pitch, total - difference]


class RobotTree:
    """The bodies that the planned joints move, those above them, and what is fixed to these.

    Every other body, such as an idle second arm, belongs to the scene. A ball joint becomes three
    hinges, and a free or mocap base three slides and three hinges. They are held.

    Attributes:
        links: The name of the link for each of the robot's bodies.
        joints: Each after its parent's. Each site is a fixed link too.
        sites: The robot's sites.
    """

    def __init__(self, model: Any, planned: PlannedJoints) -> None:
        self._model, self._planned, self._names = model, planned, {WORLD}
        moved = (body for body, joints in enumerate(planned.moved_by) if joints)
        bodies = {above for body in moved for above in ancestry(model, body)}
        for body in range(1, model.nbody):
            if model.body_parentid[body] in bodies and not model.body_jntnum[body]:
                bodies.add(body)
        self.links = {body: self.new_name(name_of(model, "body", body)) for body in sorted(bodies)}
        self.sites = np.flatnonzero(np.isin(model.site_bodyid, [*bodies]))
        self.joints: list[Joint] = []
        self._scalars, self._balls = dict[str, int](), dict[str, int]()  # To addresses in qpos.
        self._bases: dict[str, int] = {}  # To bodies.
        for body in self.links:
            self._add_body(body)
        for site in self.sites:
            name, link = name_of(model, "site", site), self.links[model.site_bodyid[site]]
            self.fix(
                self.new_name(name), link, pose_of(model.site_pos[site], model.site_quat[site])
            )
        self._addresses = np.array([*self._scalars.values()], int)

    def new_name(self, name: str) -> str:
        """Return a name for a link or an obstacle. MuJoCo's are unique only within their kind."""
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def fix(self, link: str, parent: str, pose: Array) -> None:
        """Add a link at a 4x4 pose in another."""
        self.joints.append(Joint(f" {link}", "fixed", parent, link, pose, _AXES["x"], (0, 0), ""))

    def _add_body(self, body: int) -> None:
        model = self._model
        parent = self.links.get(model.body_parentid[body], WORLD)
        origin = pose_of(model.body_pos[body], model.body_quat[body])
        motions = [*self._motions(body)]
        for joint, anchor, rest in motions:
            if rest is None:  # It places the body in the world by itself.
                origin, rest = np.eye(4), 0.0
            is_body = joint is motions[-1][0] and not anchor.any()
            child = self.links[body] if is_body else self.new_name(f"{joint.name} frame")
            origin = origin @ _shift(anchor) @ joint.motion(-rest)
            self.joints.append(replace(joint, parent=parent, child=child, origin=origin))
            parent, origin = child, _shift(-anchor)
        if parent != self.links[body]:
            self.fix(self.links[body], parent, origin)

    def _motions(self, body: int) -> Iterator[tuple[Joint, Array, float | None]]:
        """Yield a body's joints, each with its anchor and its value when the body is as drawn."""
        model, kinds = self._model, extras.imported("mujoco").mjtJoint
        if floats(model, body) or model.body_mocapid[body] >= 0:
            self._bases[name := self.links[body]] = body
            parts = (*_unlimited(name, "prismatic"), *_unlimited(name, "continuous"))
            yield from ((part, np.zeros(3), None) for part in parts)
            return
        for joint in joints_of(model, body):
            name, anchor = name_of(model, "joint", joint), model.jnt_pos[joint].copy()
            address = int(model.jnt_qposadr[joint])
            if not is_scalar(model, joint):
                self._balls[name] = address
                yield from ((part, anchor, 0.0) for part in _unlimited(name, "continuous"))
                continue
            limits = (*model.jnt_range[joint].tolist(),) if model.jnt_limited[joint] else UNLIMITED
            kind = "revolute" if model.jnt_limited[joint] else "continuous"
            kind = "prismatic" if model.jnt_type[joint] == int(kinds.mjJNT_SLIDE) else kind
            made = Joint(name, kind, "", "", np.eye(4), model.jnt_axis[joint].copy(), limits, name)
            effort = (("effort", repr(_effort(model, joint))),)
            rotor = float(model.dof_armature[model.jnt_dofadr[joint]])
            made = replace(made, written_rates=effort, rotor=rotor)
            if mimic := self._planned.mimics.get(joint):
                driver = name_of(model, "joint", mimic.driver)
                made = replace(
                    made, driver=driver, multiplier=mimic.multiplier, offset=mimic.offset
                )
            elif joint not in self._planned.indices:
                self._scalars[name] = address
            yield made, anchor, float(model.qpos0[address])

    def inertias(self) -> tuple[tuple[str, Array], ...]:
        """Return each link with its pseudo-inertia."""
        model, found = self._model, []
        for body, link in self.links.items():
            centre = pose_of(model.body_ipos[body], model.body_iquat[body])
            tensor = np.diag(model.body_inertia[body])
            found.append((link, pseudo_inertia(model.body_mass[body], tensor, centre)))
        return tuple(found)

    def held_in(self, data: Any) -> dict[str, float]:
        """Return the values of the held joints in an ``MjData`` whose kinematics are up to date."""
        held = dict(zip(self._scalars, data.qpos[self._addresses].tolist(), strict=True))
        for name, address in self._balls.items():
            values = _angles(data.qpos[address : address + 4])
            held.update(zip(_parts(name, "continuous"), values, strict=True))
        for name, body in self._bases.items():
            held.update(zip(_parts(name, "prismatic"), data.xpos[body].tolist(), strict=True))
            held.update(zip(_parts(name, "continuous"), _angles(data.xquat[body]), strict=True))
        return held


def _effort(model: Any, joint: int) -> float:
    """Return the torque or force that a joint's actuators have in both directions; 0 if unknown."""
    mujoco, total = extras.imported("mujoco"), np.zeros(2)
    drives = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    for k in np.flatnonzero(drives & (model.actuator_trnid[:, 0] == joint)):
        forces = np.array(UNLIMITED)
        # A plain motor has a fixed gain, no bias and no state. Each of those is numbered 0.
        kinds = model.actuator_gaintype[k], model.actuator_biastype[k], model.actuator_dyntype[k]
        if model.actuator_ctrllimited[k] and not any(kinds):
            forces = np.sort(model.actuator_ctrlrange[k] * model.actuator_gainprm[k, 0])
        if model.actuator_forcelimited[k]:
            forces = forces.clip(*model.actuator_forcerange[k])
        total += np.sort(forces * gear) if (gear := model.actuator_gear[k, 0]) else 0.0
    total = total if total.any() else np.array(UNLIMITED)
    if model.jnt_actfrclimited[joint]:
        total = total.clip(*model.jnt_actfrcrange[joint])
    return float(np.abs(total).min())


def _parts(name: str, kind: str) -> list[str]:
    return [f"{name}/{'trans' if kind == 'prismatic' else 'rot'}_{axis}" for axis in _AXES]


def _unlimited(name: str, kind: str) -> Iterator[Joint]:
    for part, axis in zip(_parts(name, kind), _AXES.values(), strict=True):
        yield Joint(part, kind, "", "", np.eye(4), axis, UNLIMITED, part)
