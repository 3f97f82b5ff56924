"""MoveIt's allowed collision matrix."""

import itertools
from collections.abc import Mapping
from typing import Any

from mlsbmp.errors import InputError, located
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.yaml_file import Message, items, only, part, text, typed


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
