"""A robot, with the joints that are planned and the values at which the others are held."""

import functools
import itertools
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath, as_path
from mlsbmp._support.values import LARGEST, names, numbers, one_of
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry.shapes import Body
from mlsbmp.models.file import digest
from mlsbmp.protocols import Array
from mlsbmp.robots.choice import Choice
from mlsbmp.robots.exemptions import Exemptions, doubtful_exemptions, find_exemptions
from mlsbmp.robots.identity import Identity
from mlsbmp.robots.joint_limits import HUGE_RATE, MotionLimits
from mlsbmp.robots.loads import Load, loads_of, with_loads
from mlsbmp.robots.sampling import pair_distances
from mlsbmp.robots.skeleton import WIDE, Skeleton, finite_bounds
from mlsbmp.robots.srdf import LinkPair, Srdf, read_srdf
from mlsbmp.robots.urdf import read_urdf
from mlsbmp.robots.urdf_joints import ROUNDING, UNLIMITED, Range


class Robot:
    """A robot from ``Robot.from_urdf``. It is immutable, and can be shared between threads.

    Attributes:
        name: The URDF's name for it.
        joint_names: The planned joints, in the order of a state's values.
        bounds: Their (d, 2) limits in radians or metres; -pi to pi for a joint that has none.
        wide: The places in a state of the joints that have no limits, or very wide ones.
        continuous: The places of those among them for which a whole turn changes nothing.
        accepted: The (d, 2) range of valid values: the limits, with room for rounding.
        ranges: The lower and upper limit of every independent joint: the tightest that are stated.
        held: The value of each independent joint that is not planned.
        held_by_default: The held joints for which nobody gave a value.
        exempt: The pairs of links that may touch each other.
        exempt_by_user: The pairs that ``from_urdf`` was given as ``exempt``.
        moving_pairs: The pairs of bodies that must not, and that planned joints move apart.
        loads: What it carries, by name. Each counts as a link.
        model: The skeleton without them, which models are fitted to.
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
        self.held: Mapping[str, float] = MappingProxyType(
            {
                name: held.get(name, min(max(0.0, lower), upper))
                for name, (lower, upper) in self.ranges.items()
                if name not in self._planned
            }
        )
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
        self.arm = skeleton.arm(self._planned, self.held, self.moving_pairs)
        # The same robot comes back for the same choice, and with it all that is cached on it.
        self._variant = functools.lru_cache(maxsize=64)(
            lambda choice: Robot(skeleton, srdf, exemptions, choice, origin, loads)
        )
        self._exempting: dict[Exemptions, Robot] = {}

    def _wraps(self, name: str) -> bool:
        driven = [joint for joint in self.skeleton.joints if joint.driver == name]
        return (
            self.ranges[name] == UNLIMITED
            and any(joint.name == name and joint.kind == "continuous" for joint in driven)
            and self.skeleton.period(name) == 2 * math.pi
        )

    @classmethod
    def from_urdf(
        cls,
        urdf: FilePath,
        srdf: FilePath | None = None,
        group: str | None = None,
        *,
        joints: Sequence[str] | None = None,
        held: Mapping[str, float] | None = None,
        limits: FilePath | Mapping[str, Any] | None = None,
        packages: Mapping[str, FilePath] | None = None,
        exempt: Iterable[tuple[str, str]] = (),
    ) -> "Robot":
        """Read a robot.

        Args:
            urdf: The URDF file.
            srdf: The SRDF file. Without one, the link pairs that may touch are worked out.
            group: The SRDF group to plan for. By default all joints that are neither mimic nor
                passive joints are planned.
            joints: The joints to plan for, instead of a group.
            held: Values for joints that are not planned; by default 0, or the limit nearest to it.
            limits: MoveIt's ``joint_limits.yaml``; or for each of some joints its ``(lower,
                upper)``, or an entry of that file. The tighter of these and the URDF's holds.
            packages: The folder of each ``package://`` name that is not found by itself.
            exempt: More pairs of links that may touch.
        """
        tree = read_urdf(urdf, _folders(packages))
        skeleton = Skeleton(tree)
        if not skeleton.limits:
            raise InputError(f"{urdf}: has no joint that moves")
        semantics = Srdf() if srdf is None else read_srdf(srdf, tree)
        extra = _link_pairs(exempt, tree.links)
        choice = Choice().changed(skeleton, semantics, group, joints, held, limits)
        if (pairs := semantics.exempt) is None:
            pairs = find_exemptions(skeleton) - semantics.enabled
            pairs -= doubtful_exemptions(skeleton, pairs, choice.limits.ranges(skeleton))
        return cls(skeleton, semantics, Exemptions(pairs | extra, extra), choice)

    @property
    def joint_names(self) -> list[str]:
        return list(self._planned)

    @property
    def visual_only_links(self) -> tuple[str, ...]:
        """The links that have a <visual> but no <collision>, and so can touch nothing."""
        return self.skeleton.urdf.visual_only_links

    @functools.cached_property
    def motion_limits(self) -> MotionLimits:
        """The planned joints' limits on velocity, acceleration and jerk, with their mimics'."""
        rates = self.given_limits.rates(self.skeleton, self._planned)
        rates[rates >= HUGE_RATE] = np.inf
        rates.flags.writeable = False
        return MotionLimits(*rates)

    def using(
        self,
        group: str | None = None,
        *,
        joints: Sequence[str] | None = None,
        held: Mapping[str, float] | None = None,
        limits: FilePath | Mapping[str, Any] | None = None,
    ) -> "Robot":
        """Return this robot with other planned joints or held values, or with further limits.

        The arguments are those of ``from_urdf``. Nothing is fitted anew.
        """
        choice = self._choice.changed(self.skeleton, self.srdf, group, joints, held, limits)
        robot = self if choice == self._choice else self._variant(choice)
        if robot.ranges == self.ranges or self.srdf.exempt is not None:
            return robot
        guessed = self.origin.exempt - self.exempt_by_user
        return robot.exempting(frozenset(), doubtful_exemptions(self.model, guessed, robot.ranges))

    def carrying(
        self, shapes: Iterable[Body], link: str, touch_links: Iterable[str] | None = None
    ) -> "Robot":
        """Return this robot with loads fixed to a link. The robot itself is not fitted anew.

        Args:
            shapes: A ``Scene`` in the link's frame. Each of its names becomes a load.
            link: The link.
            touch_links: The other links that they may touch. By default those that no planned
                joint moves against them, such as the fingers of a gripper that is held.
        """
        added = loads_of(shapes, link, touch_links, self.skeleton)
        touches = {frozenset((load.name, other)) for load in added for other in load.may_touch}
        exemptions = self._exemptions._replace(pairs=self.exempt | touches)
        return self._changed(exemptions, (*self.loads.values(), *added))

    def without(self, name: str) -> "Robot":
        """Return this robot without one of its loads."""
        one_of(name, self.loads, "load")
        loads = tuple(load for load in self.loads.values() if load.name != name)
        kept = (frozenset(pair for pair in pairs if name not in pair) for pairs in self._exemptions)
        return self._changed(Exemptions(*kept), loads)

    def exempting(
        self, pairs: frozenset[LinkPair], revoked: frozenset[LinkPair] = frozenset()
    ) -> "Robot":
        """Return this robot with more pairs of links that may touch, and some that may not.

        A pair that is ``revoked`` is checked whatever the SRDF, a guess or a load's default said.
        Only two links of the URDF that no planned joint moves against each other never are.
        """
        exempt = self.exempt - revoked | pairs
        # Besides ``exempt``, only the defaults for loads let a pair touch.
        of_loads = {pair for pair in revoked if self._touch_if_still(pair)} if self.loads else set()
        forbidden = (self._exemptions.forbidden | of_loads) - pairs
        if (changed := Exemptions(exempt, self.exempt_by_user, forbidden)) == self._exemptions:
            return self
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
        if not loads and exemptions.pairs == self.origin.exempt:
            return self.bare
        same = [*map(id, loads)] == [*map(id, self.loads.values())]
        skeleton = self.skeleton if same else with_loads(self.model, loads)
        return Robot(skeleton, self.srdf, exemptions, self._choice, self.origin, loads)

    @property
    def origin(self) -> "Robot":
        """The robot as its files have it, though perhaps with other planned joints."""
        return self._origin or self

    @property
    def bare(self) -> "Robot":
        """The robot as its files have it, with this one's joints, held values and limits."""
        return self._origin._variant(self._choice) if self._origin else self

    def posture(self, name: str, group: str | None = None) -> dict[str, float]:
        """Return the independent joints' values in an SRDF's ``group_state``, such as "open".

        Where several groups have one of that name, it is that of ``group``; by default of the
        group that is planned. If that has none, the others' are joined, provided that they agree.
        """
        states = self.srdf.postures_named(name, self.skeleton.urdf)
        with located(f"{self.srdf.source}: group_state {name!r}"):
            if group is not None:
                one_of(group, states, "group")
            if (group := group or self._choice.group) in states:
                states = {group: states[group]}
            values: dict[str, float] = {}
            for joint, value in (item for state in states.values() for item in state.items()):
                if joint in self.ranges and values.setdefault(joint, value) != value:
                    raise InputError(
                        f"the groups {', '.join(states)} differ on {joint!r}; load the robot with "
                        "one of them, or give it as group="
                    )
            if not values:
                raise InputError("names no independent joint of the URDF")
        return values

    def state(self, values: Any, what: str = "the state") -> Array:
        """Return a checked state from d numbers, or from a mapping of the planned joints."""
        if isinstance(values, Mapping):
            for name in values.keys() - self._planned:
                raise InputError(f"{what}: {unknown('planned joint', name, self._planned)}")
            if missing := [name for name in self._planned if name not in values]:
                raise InputError(f"{what} lacks the joints {missing}")
            values = [values[name] for name in self._planned]
        return numbers(values, (len(self._planned),), what)

    def nearest_turn(self, state: Array, near: Array) -> Array:
        """Return a state with whole turns added to its continuous joints, to be nearest another."""
        if not (joints := self.continuous):
            return state
        turned = np.array(state, float)
        turned[joints] += 2 * np.pi * np.round((near[joints] - turned[joints]) / (2 * np.pi))
        return turned

    def link_poses(self, state: Any) -> dict[str, Array]:
        """Return each link's 4x4 pose in the frame of the root link."""
        planned = dict(zip(self._planned, self.state(state), strict=True))
        return self.skeleton.urdf.link_poses({**self.held, **planned})

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the kinematics, the geometry and the exemptions, but not with the group."""
        return digest(self.skeleton.fingerprint, self.body_pairs)

    @property
    def identity(self) -> Identity:
        """What a model remembers of it: the kinematics, the geometry and the planned joints."""
        return Identity(self.name, self.model.fingerprint, self.joint_names)

    @functools.cached_property
    def signature(self) -> str:
        """Its ``identity`` as one line of text."""
        return str(self.identity)

    @functools.cached_property
    def lasting_contact(self) -> tuple[int, int] | None:
        """A load and a body that it must not touch, but does, whatever the planned joints do."""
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


def _folders(packages: Any) -> dict[str, FilePath]:
    """Return ``from_urdf``'s ``packages``, checked."""
    if not isinstance(packages := {} if packages is None else packages, Mapping):
        raise InputError(f"packages must map names to folders, got {reprlib.repr(packages)}")
    with located("packages"):
        return {name: as_path(packages[name]) for name in names(packages, "its keys")}


def _link_pairs(given: Any, links: Sequence[str]) -> frozenset[LinkPair]:
    """Return ``from_urdf``'s ``exempt``, checked."""
    pairs = set()
    for pair in given if np.iterable(given) else [] if given is None else [given]:
        if isinstance(pair, str) or not np.iterable(pair) or len(pair := [*pair]) != 2:
            raise InputError(f"exempt must hold pairs of link names, got {reprlib.repr(pair)}")
        pairs.add(frozenset(one_of(link, links, "link") for link in pair))
    return frozenset(pairs)
