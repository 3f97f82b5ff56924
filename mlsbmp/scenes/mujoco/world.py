"""Following a MuJoCo simulation: its robot and its scene, as they stand in an ``MjData``."""

import collections
import itertools
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from mlsbmp._support import extras
from mlsbmp._support.files import FilePath, as_path
from mlsbmp._support.values import is_list, one_of
from mlsbmp.errors import InputError, located, shown
from mlsbmp.geometry.shapes import Body
from mlsbmp.protocols import Array
from mlsbmp.robots.choice import Choice
from mlsbmp.robots.exemptions import Exemptions, link_pairs
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.skeleton import WIDE, Skeleton
from mlsbmp.robots.srdf import Srdf
from mlsbmp.robots.urdf import MAX_BODIES, MAX_MOVING_JOINTS, Urdf
from mlsbmp.scenes.moving import MovingScene
from mlsbmp.scenes.mujoco import geoms
from mlsbmp.scenes.mujoco.bearings import bearings
from mlsbmp.scenes.mujoco.planned import PlannedJoints, ancestry, name_of
from mlsbmp.scenes.mujoco.tree import WORLD, RobotTree, pose_of
from mlsbmp.scenes.scene import Scene

_FAR = 1000.0  # Metres: how far a plane reaches, if the robot or the plane can travel.
_SOFT_LIMIT = 0.01  # A joint at its stop sinks past it, by less than this share of its range.
_MOST_WORLDS = 4
# What a script may change in a model, and a reading depends on. Poses count only for the robot.
_SETTINGS = (
    *("geom_type", "geom_dataid", "geom_size", "geom_contype", "geom_conaffinity", "geom_margin"),
    *("geom_gap", "pair_margin", "pair_gap", "jnt_pos", "jnt_axis", "jnt_limited", "jnt_range"),
    *("qpos0", "tendon_limited", "tendon_range", "key_qpos", "dof_armature", "jnt_actfrcrange"),
    *("actuator_forcerange", "actuator_ctrlrange", "actuator_gear"),
)
_worlds: dict[tuple, "_World"] = {}
_lock = threading.Lock()


class Simulated(NamedTuple):
    """A robot, the rest of its world as a scene, and the robot's state in it."""

    robot: Robot
    scene: Scene
    state: Array


def read_mujoco(
    model: Any,
    data: Any = None,
    joints: Any = None,
    *,
    tip: str | None = None,
    keyframe: str | None = None,
    carrying: Mapping[str, str] | None = None,
    exempt: Iterable[tuple[str, str]] = (),
    limits: Any = None,
    weights: Any = None,
) -> Simulated:
    """Return the robot, the scene and the state of a MuJoCo simulation, in the world's frame.

    The model is read once. Further calls only place what has moved, and fit nothing anew.

    Args:
        model: An ``MjModel``, or an MJCF file.
        data: The ``MjData``, of which only ``qpos``, the mocap poses and ``eq_active`` are read.
            By default everything is where the model draws it.
        joints: The names of the hinges and slides to plan, in the order of a state. By default,
            those that have an actuator of their own.
        tip: Instead of ``joints``, a body or a site. The joints from the world to it are planned.
        keyframe: Instead of ``data``, the name of one of the model's keyframes.
        carrying: The robot's body that holds each grasped body, by that one's name.
        exempt: Pairs of links or obstacles that may touch, although MuJoCo collides them.
        limits: Further limits, as ``Robot.from_urdf`` takes them. MJCF has none on speeds.
        weights: The joints' weights in a path's length, as ``Robot.from_urdf`` takes them.

    Raises:
        InputError: If a name is unknown; or for a height field, a flex, or a closed loop or a ball
            joint among the planned joints.
    """
    mujoco = extras.imported("mujoco")
    if not isinstance(model, mujoco.MjModel):
        model = _compiled(model)
    if data is None:
        data = _data_at(model, keyframe)
    elif not isinstance(data, mujoco.MjData) or keyframe is not None:
        raise InputError(f"data must be an MjData, and goes with no keyframe; got {shown(data)}")
    joints = tuple(joints) if is_list(joints) else joints
    exempt = tuple(exempt) if is_list(exempt) else exempt
    with _lock:
        world = _worlds.pop(key := (id(model), repr((joints, tip, exempt))), None)
        if world is None or not world.describes(data):
            world = _World(model, data, joints, tip, exempt)
        _worlds[key] = world
        if len(_worlds) > _MOST_WORLDS:
            del _worlds[next(iter(_worlds))]
        return world.at(data, limits, weights, {} if carrying is None else carrying)


def _compiled(file: FilePath) -> Any:
    if not isinstance(file, str) and not hasattr(file, "__fspath__"):
        cure = "a wrapper has its own as .ptr or ._model"
        raise InputError(f"model must be an MjModel or an MJCF file, got {shown(file)}; {cure}")
    try:
        return extras.imported("mujoco").MjModel.from_xml_path(str(as_path(file)))
    except ValueError as error:
        raise InputError(f"{file}: MuJoCo cannot compile it: {error}".strip()) from error


def _data_at(model: Any, keyframe: str | None) -> Any:
    data = (mujoco := extras.imported("mujoco")).MjData(model)
    if keyframe is not None:
        keys = [name_of(model, "key", k) for k in range(model.nkey)]
        mujoco.mj_resetDataKeyframe(model, data, keys.index(one_of(keyframe, keys, "keyframe")))
    return data


class _World:
    """What has been read of one model, for one choice of planned joints."""

    def __init__(self, model: Any, data: Any, joints: Any, tip: Any, exempt: Any) -> None:
        self._model, self._mujoco = model, extras.imported("mujoco")
        self._data = self._mujoco.MjData(model)
        self._place(data)
        self._planned = PlannedJoints(model, data.eq_active, joints, tip)
        self._addresses = model.jnt_qposadr[self._planned.indices]
        self._tree = tree = RobotTree(model, self._planned)
        solid, self._paddings = geoms.solid_geoms(model), geoms.paddings(model)
        of_robot = np.isin(model.geom_bodyid[solid], [*tree.links])
        parts, self._obstacles = solid[of_robot], solid[~of_robot]
        if not 0 < len(parts) <= MAX_BODIES:
            count = f"has {len(parts):,} geoms that collide, where 1 to {MAX_BODIES:,} are needed"
            raise InputError(f"the robot {count}")
        links = self._names(parts, geoms.collides(model, parts, solid))
        self._robot = self._robot_of(parts, links)
        touches = geoms.collides(model, self._obstacles, parts)
        self._obstacle_names = self._names(self._obstacles, touches)
        scene = Scene(map(self._obstacle, self._obstacles, self._obstacle_names))
        spared = {(self._obstacle_names[a], links[b]) for a, b in np.argwhere(~touches).tolist()}
        known = [*self._robot.skeleton.frame_of, *scene.names]
        self._scene = MovingScene(scene, link_pairs(exempt, known) | {*map(frozenset, spared)})
        self._watch({"body": np.array([*tree.links]), "site": tree.sites, "geom": parts})
        self._read = self._settings(data)

    def _watch(self, of_robot: dict[str, np.ndarray]) -> None:
        """Keep views of what ``_settings`` reads, given the robot's rows for each kind of thing."""
        model = self._model
        self._options = model.opt
        self._whole = [view for name in _SETTINGS if (view := getattr(model, name)).size]
        self._whole.append(model.opt.gravity)
        fields = itertools.product(of_robot.items(), ("pos", "quat"))
        some = [(getattr(model, f"{kind}_{part}"), rows) for (kind, rows), part in fields]
        some += [(model.body_mass, of_robot["body"]), (model.body_inertia, of_robot["body"])]
        coupling = model.eq_type == int(self._mujoco.mjtEq.mjEQ_JOINT)
        some.append((model.eq_data[:, :5], coupling.nonzero()[0]))
        self._some = [(view, rows) for view, rows in some if len(rows)]

    def _settings(self, data: Any) -> tuple:
        arrays = [data.eq_active, *self._whole, *(view.take(rows, 0) for view, rows in self._some)]
        options = self._options
        return options.disableflags, options.enableflags, options.o_margin, b"".join(arrays)

    def describes(self, data: Any) -> bool:
        """Say whether the model and the active equalities are still as they were read."""
        return self._settings(data) == self._read

    def _names(self, some: np.ndarray, touches: np.ndarray) -> list[str]:
        """Name geoms by their bodies, as far as those of one body collide with the same others."""
        model, tree, names = self._model, self._tree, dict[tuple, str]()
        bodies = model.geom_bodyid[some].tolist()
        rows = zip(some.tolist(), bodies, touches, strict=True)
        kinds = [(body, row.tobytes() if body else geom) for geom, body, row in rows]
        counts = collections.Counter(body for body, _ in {*kinds})
        for geom, body, kind in zip(some, bodies, kinds, strict=True):
            if kind in names:
                continue
            if body and counts[body] == 1:
                names[kind] = tree.links.get(body) or tree.new_name(name_of(model, "body", body))
            else:
                names[kind] = tree.new_name(name_of(model, "geom", geom))
                if body in tree.links:
                    tree.fix(names[kind], tree.links[body], np.eye(4))
        return [names[kind] for kind in kinds]

    def _robot_of(self, parts: np.ndarray, links: list[str]) -> Robot:
        model, tree, bodies = self._model, self._tree, []
        if sum(joint.kind != "fixed" for joint in tree.joints) > MAX_MOVING_JOINTS:
            raise InputError(f"the robot has more than the limit of {MAX_MOVING_JOINTS} joints")
        for geom, link in zip(parts, links, strict=True):
            body = geoms.body_of(model, geom, link, self._paddings[geom], _FAR)
            pose = pose_of(model.geom_pos[geom], model.geom_quat[geom])
            bodies.append(replace(body, pose=pose @ body.pose))
        name = model.names.partition(b"\0")[0].decode(errors="replace")
        masses = {"inertias": tree.inertias(), "gravity": (*model.opt.gravity.tolist(),)}
        if model.opt.disableflags & int(self._mujoco.mjtDisableBit.mjDSBL_GRAVITY):
            masses["gravity"] = 0.0, 0.0, 0.0
        skeleton = Skeleton(Urdf(name, WORLD, tuple(tree.joints), tuple(bodies), (), **masses))
        tested = geoms.collides(model, parts, parts)
        spared = np.argwhere(~tested).tolist() + bearings(model, self._data, parts, links, tested)
        pairs = frozenset(
            frozenset((links[a], links[b])) for a, b in spared if links[a] != links[b]
        )
        joints = tuple(name_of(model, "joint", joint) for joint in self._planned.indices)
        postures = []
        for key in range(model.nkey):
            postures.append(state := Element("group_state", name=name_of(model, "key", key)))
            for joint, value in zip(joints, model.key_qpos[key, self._addresses], strict=True):
                SubElement(state, "joint", name=joint, value=repr(float(value)))
        srdf = Srdf("the model", exempt=pairs, postures=(*postures,), posture_word="keyframe")
        return Robot(skeleton, srdf, Exemptions(pairs), Choice(joints))

    def _obstacle(self, geom: int, name: str) -> Body:
        skeleton = self._robot.skeleton
        slides = (joint.limits for joint in skeleton.joints if joint.kind == "prismatic")
        travels = any(max(map(abs, limits)) > WIDE for limits in slides)
        away = np.linalg.norm(self._data.geom_xpos[geom] - skeleton.anchor)
        reach = _FAR if travels or self._model.geom_bodyid[geom] else 2 * skeleton.size + 10
        return geoms.body_of(self._model, geom, name, self._paddings[geom], reach + float(away))

    def _place(self, data: Any) -> None:
        """The poses in the user's data may be older than its ``qpos``, as after ``mj_step``."""
        ours = self._data
        if data.qpos.shape != ours.qpos.shape or data.xpos.shape != ours.xpos.shape:
            raise InputError("data was made for another model")
        ours.qpos, ours.mocap_pos, ours.mocap_quat = data.qpos, data.mocap_pos, data.mocap_quat
        self._mujoco.mj_kinematics(self._model, ours)
        if not np.isfinite(ours.xpos.sum() + ours.xquat.sum()):
            raise InputError("data has positions that are not finite")

    def at(self, data: Any, limits: Any, weights: Any, carrying: Any) -> Simulated:
        """Return the robot and the scene as they stand in some data."""
        self._place(data)
        placed, robot = self._data, self._robot
        if limits is not None or weights is not None:
            robot = robot.using(limits=limits, weights=weights)
        robot = robot.holding(self._tree.held_in(placed))
        turns = placed.geom_xmat.take(self._obstacles, 0).reshape(-1, 3, 3)
        scene = self._scene.at(placed.geom_xpos.take(self._obstacles, 0), turns)
        state, (lower, upper) = placed.qpos[self._addresses], robot.accepted.T
        if ((state < lower) | (state > upper)).any():
            lower, upper = np.transpose([robot.ranges[name] for name in robot.joint_names])
            within, room = state.clip(lower, upper), _SOFT_LIMIT * np.ptp(robot.bounds, axis=1)
            state = np.where(abs(state - within) <= room, within, state)
        for name, (link, mass) in self._loads(carrying).items():
            robot = scene.attach(name, robot, link, state, mass=mass)
        return Simulated(robot, scene, state)

    def _loads(self, carrying: Any) -> dict[str, tuple[str, float]]:
        """Return the link and the mass for each obstacle that is part of a held body."""
        model, links = self._model, self._tree.links
        if not isinstance(carrying, Mapping):
            raise InputError(f"carrying must map bodies to those that hold them: {shown(carrying)}")
        held = {body: links[holder] for body, holder in self._planned.welded.items()}
        if not (held or carrying):
            return {}
        others = {name_of(model, "body", k): k for k in range(1, model.nbody) if k not in links}
        with located("carrying"):
            held |= {others[one_of(body, others, "body")]: link for body, link in carrying.items()}
        obstacles = dict(zip(self._obstacle_names, model.geom_bodyid[self._obstacles], strict=True))
        loads: dict[str, tuple[str, float]] = {}
        for body, link in held.items():
            parts = [name for name, part in obstacles.items() if body in ancestry(model, part)]
            mass = sum(model.body_mass[k] for k in others.values() if body in ancestry(model, k))
            loads |= dict.fromkeys(parts, (link, float(mass) / max(len(parts), 1)))
        return loads
