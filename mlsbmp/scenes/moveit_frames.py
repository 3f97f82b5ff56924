"""The frames that a header in MoveIt's messages can name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mlsbmp._support.yaml_file import Message, only, part, parts
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes import moveit_fields as fields
from mlsbmp.scenes.moveit_objects import CollisionObject


@dataclass(frozen=True, eq=False)
class Frames:
    """Named 4x4 poses in the planning frame.

    A name is looked up in MoveIt's order: the planning frame, the links and loads, the obstacles,
    and last the fixed frames.

    Attributes:
        planning: The name of the planning frame. An empty name stands for it too.
        fixed: The frames in ``fixed_frame_transforms``.
        dropped: For each frame of a transform that MoveIt drops, the reason to give if it is used.
        obstacles: The world's objects by id. A subframe is named ``id/subframe``.
        links: The links, the loads and the loads' subframes.
        moving: For each link that has no single pose, the reason to give if it is used.
    """

    planning: str
    fixed: Mapping[str, Array]
    dropped: Mapping[str, str]
    obstacles: Mapping[str, CollisionObject] = field(default_factory=dict)
    links: Mapping[str, Array] = field(default_factory=dict)
    moving: Mapping[str, str] = field(default_factory=dict)

    def with_links(
        self, robot: Robot, links: Mapping[str, Array], free: Collection[str] = (), why: str = ""
    ) -> "Frames":
        """Return these frames together with those of a robot's links and loads.

        Args:
            robot: The robot.
            links: The poses of its links and loads.
            free: The joints that have no single value. The links that they move are refused as
                frames.
            why: The end of that refusal, which begins "... moves with the joint 'name', ".
        """
        skeleton, moving = robot.skeleton, {}
        for link in links if free else ():
            if joints := skeleton.drivers(skeleton.frame_of[link], 0).intersection(free):
                moving[link] = f"moves with the joint {min(joints)!r}, {why}"
        return replace(self, links=links, moving=moving)

    def pose_of(self, name: str) -> Array:
        """Return a frame's pose, or raise an error that says why it has none."""
        if name in ("", self.planning):
            return np.eye(4)
        if name in self.moving:
            raise InputError(f"frame {name!r} {self.moving[name]}")
        if name in self.links:
            return self.links[name]
        if name in self.obstacles:
            return self.obstacles[name].pose
        for slash in (k for k, letter in enumerate(name) if letter == "/"):  # An id may have some.
            obstacle, subframe = self.obstacles.get(name[:slash]), name[slash + 1 :]
            if obstacle and subframe in obstacle.subframes:
                return obstacle.pose @ obstacle.subframes[subframe]
        if name in self.fixed:
            return self.fixed[name]
        if name in self.dropped:
            raise InputError(f"frame {name!r} {self.dropped[name]}")
        still = [link for link in self.links if link not in self.moving]
        choices = dict.fromkeys([self.planning, *self.fixed, *still, *self.obstacles])
        raise unknown("frame", name, choices)


def read_fixed_frames(scene: Message, robot: Robot, planning: str, alias: str) -> Frames:
    """Return the frames in a PlanningScene's ``fixed_frame_transforms``.

    MoveIt stores them the other way round from tf: the header names the frame, and the child is the
    planning frame. It drops a transform with any other child.

    Args:
        scene: The message.
        robot: The robot.
        planning: The name of the planning frame.
        alias: Another name for it, such as "world", unless a transform puts that elsewhere.
    """
    transforms = []
    with located("fixed_frame_transforms"):
        for message in parts(scene, "fixed_frame_transforms"):
            only(message, "header child_frame_id transform")
            name = fields.header_frame(message)
            child = fields.frame_name(message.get("child_frame_id"))
            pose = fields.pose(part(message, "transform"))
            if name and name != child:
                transforms.append((name, child, pose))

    links = robot.skeleton.frame_of
    tied = [(name, child) for name, child, _ in transforms if alias in (name, child)]
    to_link = any((name == alias and child in links) or name in links for name, child in tied)
    alias_is_placed = alias in links or to_link
    fixed = {} if alias_is_placed else {alias: np.eye(4)}
    planning_names, dropped = {planning, *fixed}, {}
    for name, child, pose in transforms:
        if child in planning_names and name not in planning_names:
            fixed[name] = pose
        else:
            dropped[name] = dropped[child] = (
                f"is in a transform from {name!r} to {child!r}, which MoveIt drops; in "
                "fixed_frame_transforms, header.frame_id names the frame and child_frame_id has "
                f"to be the planning frame {planning!r}"
            )
    return Frames(planning, fixed, dropped)
