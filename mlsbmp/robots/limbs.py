"""The arms of a robot, and where their hands are, from its kinematics alone."""

from dataclasses import dataclass

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot

_SHORTEST = 3  # A branch with fewer planned joints is a finger or a head.


@dataclass(frozen=True)
class Limb:
    """A chain of planned joints.

    Attributes:
        frames: The joints' frames, from the root outward.
        centres: For each frame, the (3,) middle of the bodies that it carries, in that frame.
        hand: The 4x4 pose in the last frame of the hand's far end, with z pointing outward.
    """

    frames: list[int]
    centres: Array
    hand: Array


def limbs_of(robot: Robot) -> list[Limb]:
    """Return a robot's chains of planned joints, without fingers and heads; at least one chain."""
    skeleton, planned = robot.skeleton, set(robot.joint_names)
    moved = [f for f, joint in enumerate(skeleton.joints, start=1) if joint.driver in planned]
    chains = {f: [other for other in skeleton.between(f, 0)[::-1] if other in moved] for f in moved}
    below = {f: [other for other in moved if f in chains[other][:-1]] for f in moved}
    tips = [f for f in moved if not below[f]]
    found = []
    for tip in tips:
        chain = chains[tip]
        overlaps = (len({*chain} & {*chains[other]}) for other in tips if other != tip)
        shared = max(overlaps, default=0)
        found.append(tuple(chain[:shared] if shared and len(chain) - shared < _SHORTEST else chain))
    found = [c for c in dict.fromkeys(found) if not any({*c} < {*other} for other in found)]
    long = [chain for chain in found if len(chain) >= _SHORTEST] or [max(found, key=len)]
    return [_limb(robot, list(chain)) for chain in long]


def _limb(robot: Robot, frames: list[int]) -> Limb:
    skeleton = robot.skeleton
    poses = robot.link_poses(robot.bounds.mean(axis=1))
    carried: dict[int, list[Array]] = {frame: [] for frame in frames}
    for solid, body in zip(skeleton.solids, skeleton.bodies, strict=True):
        if (frame := next((f for f in skeleton.between(solid.frame, 0) if f in carried), 0)) > 0:
            link = skeleton.joints[frame - 1].child
            frame_pose = poses[body.name] @ np.linalg.inv(skeleton.inside[body.name])
            inner = skeleton.inside[link] @ np.linalg.inv(poses[link]) @ frame_pose
            carried[frame].append(np.append((inner @ [*solid.centre, 1])[:3], solid.radius))
    spheres = [np.array(carried[frame] or [np.zeros(4)]) for frame in frames]
    outward = 1.0 if spheres[-1][:, 2].mean() >= 0 else -1.0
    hand = np.diag([1.0, outward, outward, 1.0])
    hand[2, 3] = outward * (outward * spheres[-1][:, 2] + 0.7 * spheres[-1][:, 3]).max()
    return Limb(frames, np.array([group[:, :3].mean(axis=0) for group in spheres]), hand)
