"""What MoveIt's messages say about contacts: attached objects, and the allowed collision matrix."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_scene import bodies_of, check_added
from mlsbmp.scenes.scene import Scene
from mlsbmp.yaml_file import Message, items, only, part, parts, text, typed


def attach_objects(
    states: Sequence[Message], robot: Robot, at: Array, scene: Scene, frames: Mapping[str, Array]
) -> Robot:
    """Return the robot with what some RobotStates have attached; of one name, the last.

    Args:
        states: The messages.
        robot: The robot.
        at: Its state.
        scene: The obstacles. One that is attached is taken out.
        frames: The poses of the frames that do not move.
    """
    attached = {
        text(part(own, "object").get("id"), "the id of an attached object"): own
        for state in states
        for own in parts(state, "attached_collision_objects")
    }
    for name, message in attached.items():
        with located(f"attached object {name!r}"):
            only(message, "link_name object touch_links detach_posture weight")
            item, links = part(message, "object"), robot.link_poses(at)
            if (link := text(message.get("link_name"), "link_name")) not in links:
                raise unknown("link", link, links)
            # Links that the URDF lacks are usual here, and can only have been allowed more.
            named = [text(own, "a touch link") for own in items(message, "touch_links")]
            touches = [own for own in named if own in links] if named else None
            check_added(item)
            if name in scene.names:
                if not any(item.get(key) for key in ("primitives", "meshes", "planes")):
                    robot = scene.attach(name, robot, link, at, touches)
                    continue
                scene.remove(name)
            bodies = bodies_of(name, item, {**frames, **links, "": links[link]})
            inverse = np.linalg.inv(links[link])
            robot = robot.carrying(
                [replace(b, pose=inverse @ b.pose) for b in bodies], link, touches
            )
    return robot


def _flag(value: Any) -> bool:
    if (flag := typed(value)) not in (True, False):
        raise InputError(f"an entry must be true or false, got {value!r}")
    return bool(flag)


def _entries(matrix: Message) -> tuple[dict[frozenset[str], bool], dict[str, bool]]:
    """Return the verdicts on pairs, and those for a name's other pairs."""
    only(matrix, "entry_names entry_values default_entry_names default_entry_values")
    names, others = (
        [text(name, f"each of {key}") for name in items(matrix, key)]
        for key in ("entry_names", "default_entry_names")
    )
    rows = [row for row in items(matrix, "entry_values") if row is not None]
    rows = [row.get("enabled") if isinstance(row, Mapping) else row for row in rows]
    if len(rows) != len(names) or not all(
        isinstance(r, list) and len(r) == len(names) for r in rows
    ):
        raise InputError(
            f"entry_values must be {len(names)} rows of {len(names)}, as are its names"
        )
    if len(defaults := items(matrix, "default_entry_values")) != len(others):
        raise InputError(f"has {len(others)} default_entry_names but {len(defaults)} values")
    pairs: dict[frozenset[str], bool] = {}
    for (i, a), (j, b) in itertools.combinations(enumerate(names), 2):
        flag = _flag(rows[i][j])
        if pairs.setdefault(frozenset((a, b)), flag) != flag or _flag(rows[j][i]) != flag:
            raise InputError(f"{a!r} and {b!r} are allowed in one place and not in another")
    return pairs, dict(zip(others, map(_flag, defaults), strict=True))


def allow_contacts(message: Message, robot: Robot, scene: Scene) -> Robot:
    """Apply a PlanningScene's matrix to its obstacles, and return the robot with the rest of it."""
    with located("allowed_collision_matrix"):
        pairs, defaults = _entries(part(message, "allowed_collision_matrix"))
    links, obstacles = {*robot.skeleton.frame_of}, {*scene.names}
    # As in MoveIt: a pair's own entry decides; else its defaults, if none of them says no.
    for name in (name for name, flag in defaults.items() if flag):
        for other in (links | obstacles if name in links else links) - {name}:
            pairs.setdefault(frozenset((name, other)), defaults.get(other, True))
    allowed = {pair for pair, flag in pairs.items() if flag}
    for pair in allowed:
        if pair & links and pair & obstacles and not pair <= links:
            scene.allow(*pair)
    revoked = (robot.srdf.exempt or frozenset()).intersection(pairs.keys() - allowed)
    return robot.exempting(frozenset(pair for pair in allowed if pair <= links), revoked)
