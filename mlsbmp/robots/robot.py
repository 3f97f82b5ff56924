"""A robot, with the joints that are planned and the values at which the others are held."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import LARGEST, is_name, names, number, numbers, one_of, shallow_copy
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry.shapes import Body
from mlsbmp.models.file import digest
from mlsbmp.protocols import Array
from mlsbmp.robots.choice import Choice, asks_for_base
from mlsbmp.robots.description import description_of
from mlsbmp.robots.exemptions import Exemptions, doubtful_exemptions, find_exemptions, link_pairs
from mlsbmp.robots.identity import Identity
from mlsbmp.robots.inertia import GRAVITY
from mlsbmp.robots.joint_limits import HUGE_RATE, MotionLimits
from mlsbmp.robots.loads import Load, loads_of, with_loads
from mlsbmp.robots.sampling import pair_distances
from mlsbmp.robots.skeleton import WIDE, Skeleton, finite_bounds
from mlsbmp.robots.srdf import LinkPair, Srdf, read_srdf
from mlsbmp.robots.urdf import read_urdf
from mlsbmp.robots.urdf_joints import ROUNDING, UNLIMITED, Range


class Robot:
    """An arm, perhaps on a mobile base: its kinematics, geometry, limits and planned joints.

    Make one with ``Robot.from_urdf``. It is immutable and can be shared between threads; ``using``,
    ``carrying`` and ``without`` return changed copies. A *state* is the d values of the planned
    joints, in radians or metres. An *independent* joint is one that moves and mimics no other.

    Attributes:
        name: The robot's name in the URDF.
        bounds: The (d, 2) lower and upper limits of the planned joints; -pi to pi for a joint that
            has none, even a slide. ``ranges`` has the true limits.
        accepted: The (d, 2) range of valid values: the limits, with room for rounding.
        wide: The indices in a state of the joints that have no limits, or very wide ones.
        continuous: The indices of those wide joints for which a whole turn changes nothing.
        ranges: The tightest stated lower and upper limit of every independent joint, by name.
        held: The value of each independent joint that is not planned, by name.
        held_by_default: The names of the held joints for which no value was given.
        exempt: The pairs of links that may touch each other.
        exempt_by_user: The pairs that ``from_urdf`` was given as ``exempt``.
        moving_pairs: The pairs of collision bodies that must not touch, and that the planned joints
            move relative to each other.
        loads: The objects that the robot carries, by name. Each counts as a link.
        skeleton: The frames and collision bodies, those of the loads included.
        model: The skeleton without the loads, which is what learned models are fitted to.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        srdf: Srdf,
        exemptions: Exemptions,
        choice: Choice,
        origin: "Robot | None" = None,
        loads: tuple[Load, ...] = (),
    ) -> None:
        self.skeleton, self.srdf, self._origin = skeleton, srdf, origin
        self._exemptions, self._choice = exemptions, choice
        self.exempt, self.exempt_by_user = exemptions.pairs, exemptions.by_user
        self.loads = MappingProxyType({load.name: load for load in loads})
        self.model: Skeleton = origin.skeleton if origin else skeleton
        self.name = skeleton.urdf.name
        self.given_limits, self.joints_chosen = choice.limits, choice.joints is not None
        self.ranges: Mapping[str, Range] = MappingProxyType(choice.limits.ranges(skeleton))
        self._planned = choice.planned(skeleton, srdf)
        held = dict(choice.held)
        defaults = {name: min(max(0.0, low), high) for name, (low, high) in self.ranges.items()}
        values = {name: v for name, v in (defaults | held).items() if name not in self._planned}
        self.held: Mapping[str, float] = MappingProxyType(values)
        self.held_by_default = frozenset(self.held.keys() - held.keys())
        limits = np.array([self.ranges[name] for name in self._planned])
        self.bounds = finite_bounds(limits)
        self.wide = np.flatnonzero(limits[:, 1] - limits[:, 0] > WIDE).tolist()
        self.continuous = [k for k in self.wide if self._wraps(self._planned[k])]
        self.accepted = np.clip(limits + np.array([-ROUNDING, ROUNDING]), -LARGEST, LARGEST)
        self.bounds.flags.writeable = self.accepted.flags.writeable = False

        links, frames = [body.name for body in skeleton.bodies], skeleton.body_frames
        self.body_pairs = [
            (a, b)
            for a, b in itertools.combinations(range(len(links)), 2)
            if links[a] != links[b] and frozenset((links[a], links[b])) not in self.exempt
        ]
        moves = functools.cache(lambda a, b: not skeleton.drivers(a, b).isdisjoint(self._planned))
        moving = [(a, b) for a, b in self.body_pairs if moves(frames[a], frames[b])]
        # Proofs follow a pair's first body as seen from the second; the smaller has less to sweep.
        radii = [solid.radius for solid in skeleton.solids]
        self.moving_pairs = [(a, b) if radii[a] < radii[b] else (b, a) for a, b in moving]
        self.arm = skeleton.arm(self._planned, dict(choice.centres) | values, self.moving_pairs)
        # An equal choice returns the same robot, and with it all that is cached on that robot.
        self._variant = functools.lru_cache(maxsize=64)(
            lambda choice: Robot(skeleton, srdf, exemptions, choice, origin, loads)
        )
        self._exempting: dict[Exemptions, Robot] = {}
        self._template: Robot | None = None

    def _wraps(self, name: str) -> bool:
        """Say whether a joint is continuous and unlimited, and its whole turn changes no pose."""
        continuous = any(j.name == name and j.kind == "continuous" for j in self.skeleton.joints)
        unlimited = self.ranges[name] == UNLIMITED
        return continuous and unlimited and self.skeleton.period(name) == 2 * math.pi

    @classmethod
    def from_urdf(
        cls,
        urdf: FilePath,
        srdf: FilePath | None = None,
        group: str | None = None,
        *,
        joints: Sequence[str] | None = None,
        tip: str | None = None,
        held: Mapping[str, float] | None = None,
        limits: FilePath | Mapping[str, Any] | None = None,
        weights: Any = None,
        packages: Mapping[str, FilePath] | None = None,
        mappings: Mapping[str, Any] | None = None,
        exempt: Iterable[tuple[str, str]] = (),
        gravity: Any = GRAVITY,
    ) -> "Robot":
        """Read a robot from its URDF and, optionally, its SRDF and joint limits.

        Args:
            urdf: The URDF as a file, a xacro file or text; only its <collision> geometry is read.
                Or the folder of a MoveIt configuration, which also has the SRDF and the limits.
            srdf: The SRDF, in any of those three forms. Without one, the link pairs that may touch
                are worked out by sampling.
            group: The SRDF group to plan for. By default all joints that are neither mimic nor
                passive joints are planned.
            joints: The names of the joints to plan for, in the order of a state, instead of a
                group.
            tip: Instead of either, a link. The joints from the root to it are planned.
            held: Values for joints that are not planned, by name; by default 0, or the limit
                nearest to 0.
            limits: MoveIt's ``joint_limits.yaml``; or a mapping from joint names to ``(lower,
                upper)``, or to entries of that file. The tighter of these and the URDF's holds.
            weights: How much each joint counts toward a path's length: numbers for the planned
                joints, a mapping for some, or one of the rules "equal", "speed" and "reach". By
                default they are equal; with a planned base, by speed if all joints have a limit on
                that, and else by reach.
            packages: The folder of each package that is not found by itself.
            mappings: The values of xacro's arguments, by name. With this, xacro also expands a
                text, or a file whose name does not end in ``.xacro``.
            exempt: More pairs of link names that may touch.
            gravity: In the root link's frame, in m/s². Give it for an arm on a wall or a ceiling.

        Returns:
            The robot.

        Raises:
            InputError: If a file or a mesh cannot be read whole, or a name is unknown.

        Warns:
            GeometryWarning: If links have a <visual> but no <collision>.
        """
        files = description_of(urdf, srdf, packages, mappings)
        down = (*numbers(gravity, (3,), "gravity").tolist(),)
        skeleton = Skeleton(tree := replace(read_urdf(files.urdf), gravity=down))
        semantics = Srdf() if files.srdf is None else read_srdf(files.srdf, tree)
        joints = None if joints is None else names(joints, "joints")
        if asks_for_base(skeleton, semantics, group, joints, held) or (
            semantics.base and not skeleton.limits
        ):
            skeleton = skeleton.on_base(semantics.base)
        if not skeleton.limits:
            raise InputError(f"{files.urdf}: has no joint that moves")
        extra = link_pairs(exempt, tree.links)
        choice = Choice().changed(skeleton, semantics, group, joints, tip, held, files.limits)
        choice = choice.changed(skeleton, semantics, None, None, None, None, limits, weights)
        if (pairs := semantics.exempt) is None:
            pairs = find_exemptions(skeleton) - semantics.enabled
            pairs -= doubtful_exemptions(skeleton, pairs, choice.limits.ranges(skeleton))
        return cls(skeleton, semantics, Exemptions(pairs | extra, extra), choice)

    @property
    def joint_names(self) -> list[str]:
        """The names of the planned joints, in the order of a state's values."""
        return list(self._planned)

    @property
    def visual_only_links(self) -> tuple[str, ...]:
        """The links that have a <visual> but no <collision>, and so can touch nothing."""
        return self.skeleton.urdf.visual_only_links

    @functools.cached_property
    def motion_limits(self) -> MotionLimits:
        """The planned joints' (d,) limits on velocity, acceleration and jerk; inf for none.

        The limits of the joints that mimic them are included.
        """
        rates = self.given_limits.rates(self.skeleton, self._planned)
        rates[rates >= HUGE_RATE] = np.inf
        rates.flags.writeable = False
        return MotionLimits(*rates)

    @functools.cached_property
    def effort_limits(self) -> Array:
        """The planned joints' (d,) limits on torque or force; inf for none."""
        (efforts := self.given_limits.efforts(self.skeleton, self._planned)).flags.writeable = False
        return efforts

    @functools.cached_property
    def weights(self) -> Array:
        """The (d,) factors by which the planned joints count toward a path's length."""
        given = self.joint_names, self.motion_limits.velocity, self.model, self.srdf
        (weights := self._choice.weighting.of(*given)).flags.writeable = False
        return weights

    @functools.cached_property
    def is_weighted(self) -> bool:
        """Whether any of the ``weights`` is not 1."""
        return bool((self.weights != 1).any())

    def using(
        self,
        group: str | None = None,
        *,
        joints: Sequence[str] | None = None,
        tip: str | None = None,
        held: Mapping[str, float] | None = None,
        limits: FilePath | Mapping[str, Any] | None = None,
        weights: Any = None,
    ) -> "Robot":
        """Return this robot with other planned joints, held values or weights, or further limits.

        No file but ``limits`` is read again. No model is fitted anew, unless this is the first
        time that the SRDF's virtual joint is planned or held.

        Args:
            group: The SRDF group to plan for.
            joints: The names of the joints to plan for, instead of a group.
            tip: Instead of either, the link to plan the chain to. With none of the three, the
                planned joints stay, except for those that ``held`` names.
            held: Values for joints that are not planned, by name.
            limits: Further limits, as ``from_urdf`` takes them. They can only tighten.
            weights: As ``from_urdf`` takes them.

        Returns:
            The changed robot.

        Raises:
            InputError: If a name is unknown, or a joint is held outside its limits.
        """
        joints = None if joints is None else names(joints, "joints")
        if asks_for_base(self.skeleton, self.srdf, group, joints, held):
            changes = {"tip": tip, "held": held, "limits": limits, "weights": weights}
            return self._on_base.using(group, joints=joints, **changes)
        given = group, joints, tip, held, limits, weights
        choice = self._choice.changed(self.skeleton, self.srdf, *given)
        robot = self if choice == self._choice else self._variant(choice)
        if robot.ranges == self.ranges or self.srdf.exempt is not None:
            return robot
        guessed = self.origin.exempt - self.exempt_by_user
        return robot.exempting(frozenset(), doubtful_exemptions(self.model, guessed, robot.ranges))

    @functools.cached_property
    def _on_base(self) -> "Robot":
        """This robot under its virtual joint, which is held at zero."""
        origin, loads = self._origin and self._origin._on_base, tuple(self.loads.values())
        skeleton = self.model.on_base(self.srdf.base)
        skeleton = with_loads(skeleton, loads) if loads else skeleton
        return Robot(skeleton, self.srdf, self._exemptions, self._choice, origin, loads)

    def holding(self, values: Mapping[str, float]) -> "Robot":
        """Return this robot with other values for some of its held joints, in microseconds.

        Unlike ``using``, it takes any finite value, as a simulator or an encoder reports it.

        Args:
            values: By the names of joints that are held already.
        """
        for name, value in values.items():
            if name not in self.held or not math.isfinite(value):
                number(value, one_of(name, self.held, "held joint"))
        return self._placed(values, self._choice.centres) if values else self

    def near(self, state: Array) -> "Robot":
        """Return this robot for checks near a (d,) state, which may have a base far from zero.

        It means the same, but single precision then counts from that place.
        """
        if not self.skeleton.base_axes:
            return self
        centres = self.skeleton.centres(dict(zip(self._planned, state.tolist(), strict=True)))
        same = centres == dict(self._choice.centres)
        return self if same else self._placed({}, (*centres.items(),))

    def _placed(self, values: Mapping[str, float], centres: tuple) -> "Robot":
        """Return a quick copy, with other values for some held joints and other centres."""
        _ = self.is_weighted  # Otherwise each copy would work out the limits and weights again.
        held, given = {**self.held, **values}, {**dict(self._choice.held), **values}
        other = shallow_copy(
            self, held=MappingProxyType(held), _exempting={}, _template=self.template
        )
        other.held_by_default = self.held_by_default.difference(values)
        other._choice = self._choice._replace(held=tuple(sorted(given.items())), centres=centres)
        other.arm = self.skeleton.holding(self.arm, dict(centres) | held)
        if self.loads:
            vars(other).pop("lasting_contact", None)
        vars(other).pop("_on_base", None)
        return other

    @property
    def template(self) -> "Robot":
        """The robot that ``holding`` or ``near`` has made this one from, or else this one.

        Whatever does not depend on the held values is worked out once, for that robot.
        """
        return self._template or self

    def carrying(
        self,
        shapes: Iterable[Body],
        link: str,
        touch_links: Iterable[str] | None = None,
        *,
        mass: float = 0.0,
    ) -> "Robot":
        """Return this robot with loads fixed to a link. No model is fitted anew.

        Args:
            shapes: A ``Scene`` in the link's frame. Each of its names becomes a load.
            link: The name of the link that carries them.
            touch_links: The other links that the loads may touch. By default those that no planned
                joint moves relative to them, such as the fingers of a gripper that is held.
            mass: Of all these loads together, in kilograms. It counts toward the joints' torques.

        Returns:
            The loaded robot.

        Raises:
            InputError: If a link is unknown, a load's name is taken, or a shape is a point cloud.
        """
        added = loads_of(shapes, link, touch_links, self.skeleton, mass)
        touches = {frozenset((load.name, other)) for load in added for other in load.may_touch}
        exemptions = self._exemptions._replace(pairs=self.exempt | touches)
        return self._changed(exemptions, (*self.loads.values(), *added))

    def without(self, name: str) -> "Robot":
        """Return this robot without one of its loads.

        Args:
            name: The name of the load.

        Raises:
            InputError: If the robot carries no such load.
        """
        one_of(name, self.loads, "load")
        loads = tuple(load for load in self.loads.values() if load.name != name)
        kept = (frozenset(pair for pair in pairs if name not in pair) for pairs in self._exemptions)
        return self._changed(Exemptions(*kept), loads)

    def exempting(
        self, pairs: frozenset[LinkPair], revoked: frozenset[LinkPair] = frozenset()
    ) -> "Robot":
        """Return this robot with more pairs of links that may touch, and some that may not.

        Args:
            pairs: The pairs of link names that may touch from now on.
            revoked: The pairs that are checked whatever the SRDF, a guess or a load's default said.
                Two links of the URDF that no planned joint moves relative to each other are still
                never checked.
        """
        exempt = self.exempt - revoked | pairs
        # Besides ``exempt``, only the defaults for loads let a pair touch.
        of_loads = {pair for pair in revoked if self._touch_if_still(pair)} if self.loads else set()
        forbidden = (self._exemptions.forbidden | of_loads) - pairs
        if (changed := Exemptions(exempt, self.exempt_by_user, forbidden)) == self._exemptions:
            return self
        if self._template:
            exempted = self._template.exempting(pairs, revoked)
            return exempted._placed(dict(self._choice.held), self._choice.centres)
        if (robot := self._exempting.get(changed)) is None:
            robot = self._changed(changed, tuple(self.loads.values()))
            self._exempting = {changed: robot}
        return robot

    def _touch_if_still(self, pair: LinkPair) -> bool:
        """Say whether a pair with a load may by default touch, if no planned joint moves it apart.

        A list of ``touch_links`` rules that out for the links that it omits, but not for loads.
        """
        loads = [self.loads[name] for name in pair if name in self.loads]
        return len(loads) == 2 or any(load.touch_links is None for load in loads)

    def _changed(self, exemptions: Exemptions, loads: tuple[Load, ...]) -> "Robot":
        """Return this robot with other exemptions and loads."""
        if not loads and exemptions.pairs == self.origin.exempt:
            return self.bare
        same = [*map(id, loads)] == [*map(id, self.loads.values())]
        skeleton = self.skeleton if same else with_loads(self.model, loads)
        return Robot(skeleton, self.srdf, exemptions, self._choice, self.origin, loads)

    @property
    def origin(self) -> "Robot":
        """The robot as its files describe it, without loads or changed exemptions.

        It may have other planned joints than this one; ``bare`` has the same.
        """
        return self._origin or self

    @property
    def bare(self) -> "Robot":
        """This robot without loads or changed exemptions, but with its joints and limits."""
        return self._origin._variant(self._choice) if self._origin else self

    def posture(self, name: str, group: str | None = None) -> dict[str, float]:
        """Return the joint values of a named pose: a ``group_state`` of the SRDF.

        Args:
            name: The name of the ``group_state``, such as "open".
            group: The group whose state is meant, where several have one of that name; by default
                the group that is planned. If that has none, the other groups' states are joined,
                provided that they agree.

        Returns:
            The value of each independent joint that the state names.

        Raises:
            InputError: If there is no such state, or several that disagree.
        """
        states = self.srdf.postures_named(name, self.skeleton.urdf)
        with located(f"{self.srdf.source}: {self.srdf.posture_word} {name!r}"):
            if group is not None:
                one_of(group, states, "group")
            if (group := group or self._choice.group) in states:
                states = {group: states[group]}
            values: dict[str, float] = {}
            for joint, value in (item for state in states.values() for item in state.items()):
                if joint in self.ranges and values.setdefault(joint, value) != value:
                    cure = "load the robot with one of them, or give it as group="
                    raise InputError(f"the groups {', '.join(states)} differ on {joint!r}; {cure}")
            if not values:
                raise InputError("names no independent joint of the URDF")
        return values

    def state(self, values: Any, what: str = "the state") -> Array:
        """Return a user's joint values as a (d,) array. They are not held to the limits.

        Args:
            values: d numbers in the order of ``joint_names``, a mapping from each planned
                joint's name to its value, or the name of a ``posture``.
            what: Names the values in an error's message.

        Raises:
            InputError: If a value is missing, extra or not finite.
        """
        if is_name(values):
            with located(what):
                values = self._planned_part(values)
        if isinstance(values, Mapping):
            for name in values.keys() - self._planned:
                raise InputError(f"{what}: {unknown('planned joint', name, self._planned)}")
            if missing := [name for name in self._planned if name not in values]:
                raise InputError(f"{what} lacks the joints {missing}")
            values = [values[name] for name in self._planned]
        return numbers(values, (len(self._planned),), what)

    def _planned_part(self, name: str) -> dict[str, float]:
        """Return a posture's planned joints, if its others are held where it has them."""
        values = self.posture(name)
        for joint in self.held.keys() & values.keys():
            if abs(self.held[joint] - values[joint]) > ROUNDING:
                where = f"at {values[joint]:g}, but it is held at {self.held[joint]:g}"
                raise InputError(f"{name!r} has {joint!r} {where}; plan it, or give it in held=")
        return {joint: value for joint, value in values.items() if joint not in self.held}

    def nearest_turn(self, state: Array, near: Array) -> Array:
        """Return a state with whole turns added to its continuous joints, to be nearest another.

        Args:
            state: The (d,) state.
            near: The (d,) state to come near to.
        """
        if not (joints := self.continuous):
            return state
        turned = np.array(state, float)
        turned[joints] += 2 * np.pi * np.round((near[joints] - turned[joints]) / (2 * np.pi))
        return turned

    def link_poses(self, state: Any) -> dict[str, Array]:
        """Compute the forward kinematics.

        Args:
            state: The values of the planned joints, as ``Robot.state`` takes them.

        Returns:
            The 4x4 pose of each link and load in the frame of the root link, by name.
        """
        return self.batch_link_poses(self.state(state))

    def batch_link_poses(self, states: Array) -> dict[str, Array]:
        """Compute the forward kinematics of many states, which are not checked.

        Args:
            states: (n, d) states.

        Returns:
            The (n, 4, 4) poses of each link and load in the frame of the root link, by name. A
            link that no planned joint moves has one 4x4 pose.
        """
        planned = dict(zip(self._planned, states.T, strict=True))
        return self.skeleton.urdf.link_poses({**self.held, **planned})

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the kinematics, the geometry and the exemptions, but not of the group."""
        if self._template:
            return self._template.fingerprint
        return digest(self.skeleton.fingerprint, self.body_pairs)

    @property
    def identity(self) -> Identity:
        """What a model stores of its robot: the kinematics, geometry and planned joints."""
        return Identity(self.name, self.model.fingerprint, self.joint_names)

    @functools.cached_property
    def signature(self) -> str:
        """The robot's ``identity`` as one line of text."""
        return str(self.identity)

    @functools.cached_property
    def lasting_contact(self) -> tuple[int, int] | None:
        """The indices of two bodies, one a load's, in a forbidden contact that no motion ends.

        It is None if there is no such pair.
        """
        skeleton, revoked, still = self.skeleton, self._exemptions.forbidden, []
        for a, b in self.body_pairs if self.loads else ():
            if skeleton.bodies[b].name not in self.loads:  # The loads' bodies come last.
                continue
            pair = frozenset((skeleton.bodies[a].name, skeleton.bodies[b].name))
            drivers = skeleton.drivers(skeleton.body_frames[a], skeleton.body_frames[b])
            forbidden = pair in revoked or not self._touch_if_still(pair)
            if forbidden and drivers.isdisjoint(self._planned):
                still.append((a, b))
        state = np.clip(0.0, *self.bounds.T)[None]
        return next((p for p in still if not pair_distances(self.arm, state, [p])[0]), None)

    def __reduce__(self) -> tuple:
        changes = self._origin, tuple(self.loads.values())
        return Robot, (self.skeleton, self.srdf, self._exemptions, self._choice, *changes)

    def __repr__(self) -> str:
        return f"Robot({self.name!r}, joint_names={self.joint_names})"
