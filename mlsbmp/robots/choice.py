"""Which of a robot's joints are planned, where the others are held, and within what limits."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlsbmp._support.values import names, number, one_of
from mlsbmp.errors import InputError, located, shown
from mlsbmp.robots.base_joints import with_parts
from mlsbmp.robots.joint_limits import GivenLimits
from mlsbmp.robots.joint_weights import Weighting
from mlsbmp.robots.skeleton import Skeleton
from mlsbmp.robots.srdf import Srdf
from mlsbmp.robots.urdf_joints import ROUNDING

_HELD_PAST_LIMITS = 0.05  # As a share of the range. More than that is taken for a mistake.


class Choice(NamedTuple):
    """The settings that ``Robot.using`` changes.

    The models fitted to a robot do not depend on them.

    Attributes:
        joints: The planned joints; None for all that are independent, and not passive or virtual.
        held: The names and values of held joints. Those left out get their default.
        limits: The limits that hold besides the URDF's.
        group: The SRDF group that the joints came from.
        weighting: How much the joints count toward distances.
        centres: The names and values of planned slides of the base, as ``Robot.near`` sets them.
    """

    joints: tuple[str, ...] | None = None
    held: tuple[tuple[str, float], ...] = ()
    limits: GivenLimits = GivenLimits()
    group: str | None = None
    weighting: Weighting = Weighting()
    centres: tuple[tuple[str, float], ...] = ()

    def planned(self, skeleton: Skeleton, srdf: Srdf) -> tuple[str, ...]:
        """Return the names of the planned joints."""
        active = [name for name in skeleton.limits if name not in srdf.passive]
        virtual = {part.name for part in srdf.base}
        joints = self.joints or (*([name for name in active if name not in virtual] or active),)
        if not joints:
            raise InputError(f"{srdf.source}: every joint is passive; name those to plan")
        return joints

    def changed(
        self,
        skeleton: Skeleton,
        srdf: Srdf,
        group: Any,
        joints: Any,
        tip: Any,
        held: Any,
        limits: Any,
        weights: Any = None,
    ) -> "Choice":
        """Check the arguments of ``Robot.using``, and return this choice as they change it."""
        independent = skeleton.limits
        if not isinstance(held := {} if held is None else held, Mapping):
            raise InputError(f"held must map joint names to values, got {shown(held)}")
        if sum(given is not None for given in (group, joints, tip)) > 1:
            raise InputError("give only one of a group, joints and a tip")
        if tip is not None:
            chain = skeleton.urdf.joints_to(one_of(tip, skeleton.frame_of, "link"))
            moving = {joint.driver for joint in chain} - srdf.passive - held.keys()
            if not (joints := [name for name in independent if name in moving]):
                raise InputError(f"no joint that can be planned moves the tip {tip!r}")
        elif group is not None:
            members = srdf.group_joints(group, skeleton.urdf)
            if not (joints := [name for name in independent if name in members]):
                raise InputError(f"{srdf.source}: group {group!r} has no joint that moves")
        elif joints is None:
            group, before = self.group, self.planned(skeleton, srdf)
            if not held.keys().isdisjoint(before):
                joints = [name for name in before if name not in held]
        joints = self.joints if joints is None else _joint_names(joints, skeleton)
        if joints == self.joints:
            group = group or self.group
        planned = joints or self.planned(skeleton, srdf)
        values = {name: value for name, value in self.held if name not in planned}
        for name, given in held.items():
            one_of(name, independent, "independent joint")
            with located(f"joint {name!r}"):
                values[name] = number(given, "its value")
                if name in planned:
                    raise InputError("is planned, so it cannot be held")
                # Limits bind motion, and a joint at its stop may read a little past them.
                lower, upper = next(j.limits for j in skeleton.joints if j.name == name)
                room = _HELD_PAST_LIMITS * min(upper - lower, 2 * math.pi) + ROUNDING
                if not lower - room <= values[name] <= upper + room:
                    raise InputError(f"is held at {given}, outside its limits {lower} to {upper}")
        for joint in skeleton.joints:
            if joint.name in planned:
                joint.require_soft_range()
                if joint.part_of and joint.kind == "prismatic":
                    srdf.require_holonomic(joint.part_of)
        given, weighting = self.limits, self.weighting
        if limits is not None:
            given = given.adding(limits, skeleton, joints, srdf.base)
        if weights is not None:
            weighting = weighting.changed(weights, planned, independent)
        return Choice(joints, tuple(sorted(values.items())), given, group, weighting)


def asks_for_base(skeleton: Skeleton, srdf: Srdf, group: Any, joints: Any, held: Any) -> bool:
    """Say whether arguments of ``Robot.using`` plan or hold a virtual joint that it lacks."""
    if not srdf.base or srdf.base[0].name in skeleton.limits:
        return False
    named = [*held] if isinstance(held, Mapping) else []
    if group is not None:
        named += srdf.group_joints(group, skeleton.urdf)
    elif joints is not None:
        named += with_parts(joints, srdf.base)
    return any(part.name in named for part in srdf.base)


def _joint_names(given: Any, skeleton: Skeleton) -> tuple[str, ...]:
    listed = with_parts(names(given, "joints"), skeleton.joints)
    joints = [one_of(name, skeleton.limits, "independent joint") for name in listed]
    if not 0 < len(set(joints)) == len(joints):
        raise InputError(f"joints must name at least one joint, each once; got {joints}")
    return tuple(joints)
