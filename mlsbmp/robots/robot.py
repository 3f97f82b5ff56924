"""A robot, with the joints that are planned and the values at which the others are held."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.files import FilePath
from mlsbmp.geometry.shapes import Body
from mlsbmp.models.file import digest
from mlsbmp.protocols import Array
from mlsbmp.robots.exemptions import find_exemptions
from mlsbmp.robots.loads import Load, loads_of, with_loads
from mlsbmp.robots.sampling import pair_distances
from mlsbmp.robots.skeleton import Skeleton
from mlsbmp.robots.srdf import LinkPair, Srdf, read_srdf
from mlsbmp.robots.urdf import read_urdf
from mlsbmp.values import LARGEST, number, numbers

ROUNDING = 1e-5 + 1e-12
"""How far past a joint limit a value is taken for rounding, and accepted."""


class Robot:
    """A robot from ``Robot.from_urdf``. It is immutable, and can be shared between threads.

    Attributes:
        name: The URDF's name for it.
        joint_names: The planned joints, in the order of a state's values.
        bounds: Their (d, 2) limits in radians or metres; -pi to pi for a continuous joint.
        accepted: The (d, 2) range of valid values: the limits, with room for rounding.
        held: The value of each independent joint that is not planned.
        exempt: The pairs of links that may touch each other.
        loads: What it carries, by name. Each counts as a link.
        model: The skeleton without them, which models are fitted to.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        srdf: Srdf,
        exempt: frozenset[LinkPair],
        joints: Sequence[str] | None,
        held: Mapping[str, float],
        origin: "Robot | None" = None,
        loads: tuple[Load, ...] = (),
    ) -> None:
        self.skeleton, self.srdf, self.exempt = skeleton, srdf, exempt
        self._origin, self.loads = origin, MappingProxyType({own.name: own for own in loads})
        self.model: Skeleton = origin.skeleton if origin else skeleton
        self.name = skeleton.urdf.name
        self.joints_chosen = joints is not None
        self._planned = tuple(skeleton.limits if joints is None else joints)
        self.held: Mapping[str, float] = MappingProxyType(
            {
                name: held.get(name, min(max(0.0, lower), upper))
                for name, (lower, upper) in skeleton.limits.items()
                if name not in self._planned
            }
        )
        self.bounds = skeleton.bounds(self._planned)
        limits = np.array([skeleton.limits[name] for name in self._planned])
        self.continuous = np.flatnonzero(np.isinf(limits[:, 0])).tolist()
        self.accepted = np.clip(limits + np.array([-ROUNDING, ROUNDING]), -LARGEST, LARGEST)
        self.bounds.flags.writeable = self.accepted.flags.writeable = False

        names, frames = [body.name for body in skeleton.bodies], skeleton.body_frames
        self.body_pairs = [
            (a, b)
            for a, b in itertools.combinations(range(len(names)), 2)
            if names[a] != names[b] and frozenset((names[a], names[b])) not in exempt
        ]
        moves = functools.cache(lambda a, b: not skeleton.drivers(a, b).isdisjoint(self._planned))
        moving = [(a, b) for a, b in self.body_pairs if moves(frames[a], frames[b])]
        gripped = {own.name for own in loads if own.touch_links is None}
        still = set(self.body_pairs) - set(moving)
        self._still = sorted(pair for pair in still if names[pair[1]] not in gripped)
        # Proofs follow a pair's first body as seen from the second; the smaller has less to sweep.
        radii = [solid.radius for solid in skeleton.solids]
        moving = [(a, b) if radii[a] < radii[b] else (b, a) for a, b in moving]
        self.arm = skeleton.arm(self._planned, self.held, moving)
        # The same robot comes back for the same choice, and with it all that is cached on it.
        self._variant = functools.lru_cache(maxsize=64)(
            lambda joints, held: Robot(skeleton, srdf, exempt, joints, dict(held), origin, loads)
        )
        self._exempting: dict[frozenset[LinkPair], Robot] = {}

    @classmethod
    def from_urdf(
        cls,
        urdf: FilePath,
        srdf: FilePath | None = None,
        group: str | None = None,
        *,
        joints: Sequence[str] | None = None,
        held: Mapping[str, float] | None = None,
        packages: Mapping[str, FilePath] | None = None,
        exempt: Iterable[tuple[str, str]] = (),
    ) -> "Robot":
        """Read a robot.

        Args:
            urdf: The URDF file.
            srdf: The SRDF file. Without one, the link pairs that may touch are worked out.
            group: The SRDF group to plan for. By default all independent joints are planned.
            joints: The joints to plan for, instead of a group.
            held: Values for joints that are not planned; by default 0, or the limit nearest to it.
            packages: The folder of each ``package://`` name that is not found by itself.
            exempt: More pairs of links that may touch.
        """
        tree = read_urdf(urdf, packages or {})
        skeleton = Skeleton(tree)
        if not skeleton.limits:
            raise InputError(f"{urdf}: has no joint that moves")
        semantics = Srdf() if srdf is None else read_srdf(srdf, tree)
        extra = set()
        for pair in exempt:
            if isinstance(pair, str) or len(pair) != 2:
                raise InputError(f"exempt must hold pairs of link names, got {pair!r}")
            extra.add(frozenset(pair))
        for link in sorted(frozenset().union(*extra) - set(tree.links)):
            raise unknown("link", link, tree.links)
        pairs = find_exemptions(skeleton) if semantics.exempt is None else semantics.exempt
        robot = cls(skeleton, semantics, pairs | extra, None, {})
        return robot.using(group, joints=joints, held=held)

    @property
    def joint_names(self) -> list[str]:
        return list(self._planned)

    def using(
        self,
        group: str | None = None,
        *,
        joints: Sequence[str] | None = None,
        held: Mapping[str, float] | None = None,
    ) -> "Robot":
        """Return this robot with other planned joints or held values. Nothing is fitted anew."""
        limits = self.skeleton.limits
        if group is not None:
            if joints is not None:
                raise InputError("give a group or joints, not both")
            members = self.srdf.group_joints(group, self.skeleton.urdf)
            if not (joints := [name for name in limits if name in members]):
                raise InputError(f"{self.srdf.source}: group {group!r} has no joint that moves")
        if isinstance(joints, str):
            raise InputError(f"joints must be a list of names, got {joints!r}")
        if joints is None and not set(held or ()).isdisjoint(self._planned):
            joints = [name for name in self._planned if name not in (held or ())]
        for name in (*(joints or ()), *(held or ())):
            if name not in limits:
                raise unknown("independent joint", name, limits)
        if joints is not None and not 0 < len(set(joints)) == len(joints):
            raise InputError(f"joints must name at least one joint, each once; got {list(joints)}")
        planned = self._planned if joints is None else tuple(joints)
        values = {name: value for name, value in self.held.items() if name not in planned}
        for name, given in (held or {}).items():
            with located(f"joint {name!r}"):
                values[name], (lower, upper) = number(given, "its value"), limits[name]
                if name in planned:
                    raise InputError("is planned, so it cannot be held")
                if not lower - ROUNDING <= values[name] <= upper + ROUNDING:
                    raise InputError(f"is held at {given}, outside its limits {lower} to {upper}")
        chosen = self.joints_chosen or joints is not None
        if (planned, values, chosen) == (self._planned, self.held, self.joints_chosen):
            return self
        return self._variant(planned if chosen else None, tuple(values.items()))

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
        touches = {frozenset((own.name, other)) for own in added for other in own.may_touch}
        return self._changed(self.exempt | touches, (*self.loads.values(), *added))

    def without(self, name: str) -> "Robot":
        """Return this robot without one of its loads."""
        if name not in self.loads:
            raise unknown("load", name, self.loads)
        loads = tuple(own for own in self.loads.values() if own.name != name)
        return self._changed(frozenset(pair for pair in self.exempt if name not in pair), loads)

    def exempting(
        self, pairs: frozenset[LinkPair], revoked: frozenset[LinkPair] = frozenset()
    ) -> "Robot":
        """Return this robot with more pairs of links that may touch, and some that may not."""
        if (exempt := self.exempt - revoked | pairs) == self.exempt:
            return self
        if (robot := self._exempting.get(exempt)) is None:
            robot = self._changed(exempt, tuple(self.loads.values()))
            self._exempting = {exempt: robot}
        return robot

    def _changed(self, exempt: frozenset[LinkPair], loads: tuple[Load, ...]) -> "Robot":
        origin, joints = self.origin, self._planned if self.joints_chosen else None
        if not loads and exempt == origin.exempt:
            return self.bare
        same = [*map(id, loads)] == [*map(id, self.loads.values())]
        skeleton = self.skeleton if same else with_loads(self.model, loads)
        return Robot(skeleton, self.srdf, exempt, joints, self.held, origin, loads)

    @property
    def origin(self) -> "Robot":
        """The robot as its files have it, though perhaps with other planned joints."""
        return self._origin or self

    @property
    def bare(self) -> "Robot":
        """The same with this one's planned joints and held values."""
        if not self._origin:
            return self
        joints = self._planned if self.joints_chosen else None
        return self._origin._variant(joints, tuple(self.held.items()))

    def posture(self, name: str) -> dict[str, float]:
        """Return the independent joints' values in an SRDF's ``group_state``, such as "open"."""
        limits, prefix = self.skeleton.limits, f"{self.name}/"  # As HPP writes them.
        given = self.srdf.posture(name).items()
        values = {key if key in limits else key.removeprefix(prefix): own for key, own in given}
        if not (found := {joint: value for joint, value in values.items() if joint in limits}):
            raise InputError(f"{self.srdf.source}: {name!r} names no independent joint of the URDF")
        return found

    def state(self, values: Any, what: str = "the state") -> Array:
        """Return a checked state from d numbers, or from a mapping of the planned joints."""
        if isinstance(values, Mapping):
            for name in values.keys() - self._planned:
                raise InputError(f"{what}: {unknown('planned joint', name, self._planned)}")
            if missing := [name for name in self._planned if name not in values]:
                raise InputError(f"{what} lacks the joints {missing}")
            values = [values[name] for name in self._planned]
        return numbers(values, (len(self._planned),), what)

    def link_poses(self, state: Any) -> dict[str, Array]:
        """Return each link's 4x4 pose in the frame of the root link."""
        planned = dict(zip(self._planned, self.state(state), strict=True))
        return self.skeleton.urdf.link_poses({**self.held, **planned})

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with the kinematics, the geometry and the exemptions, but not with the group."""
        return digest(self.skeleton.fingerprint, self.body_pairs)

    @functools.cached_property
    def signature(self) -> str:
        """What a model remembers of it: the kinematics, the geometry and the planned joints."""
        return f"{self.name} #{self.model.fingerprint[:16]} ({', '.join(self._planned)})"

    @functools.cached_property
    def lasting_contact(self) -> tuple[int, int] | None:
        """Two bodies that touch, and that no planned joint can part."""
        state = self.bounds.mean(axis=1)[None]
        return next((p for p in self._still if not pair_distances(self.arm, state, [p])[0]), None)

    def __reduce__(self) -> tuple:
        joints = self._planned if self.joints_chosen else None
        rest = dict(self.held), self._origin, tuple(self.loads.values())
        return Robot, (self.skeleton, self.srdf, self.exempt, joints, *rest)

    def __repr__(self) -> str:
        return f"Robot({self.name!r}, joint_names={self.joint_names})"
