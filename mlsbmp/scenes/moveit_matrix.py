"""MoveIt's allowed collision matrix."""

import itertools
from collections.abc import Mapping

from mlsbmp._support.yaml_file import Message, items, only, part, text
from mlsbmp.errors import InputError, located
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.srdf import LinkPair
from mlsbmp.scenes.moveit_fields import flag
from mlsbmp.scenes.scene import Scene


def allow_contacts(message: Message, robot: Robot, scene: Scene) -> Robot:
    """Apply a PlanningScene's matrix to the scene, and return the robot with its exemptions.

    As in MoveIt, a pair's entry decides. Without one, the defaults of its two names do, and "not
    allowed" beats "allowed". A pair that the matrix says nothing about stays as the robot has it.
    """
    with located("allowed_collision_matrix"):
        verdicts, defaults = _read(part(message, "allowed_collision_matrix"))
    links, obstacles = {*robot.skeleton.frame_of}, {*scene.names}
    for name, allowed in defaults.items():
        if name in links or name in obstacles:
            for other in (links | obstacles if name in links else links) - {name}:
                verdicts.setdefault(frozenset((name, other)), allowed and defaults.get(other, True))

    allowed_pairs = {pair for pair, allowed in verdicts.items() if allowed}
    for a, b in allowed_pairs:
        if (a in links and b in obstacles) or (b in links and a in obstacles):
            scene.allow(a, b)
    # Touch links beat the matrix in MoveIt. So does ``exempt=`` here, as a saved matrix forbids
    # every pair that MoveIt was not told about.
    touching = {frozenset((x.name, link)) for x in robot.loads.values() for link in x.may_touch}
    # MoveIt never checks two loads on one link against each other.
    both = itertools.combinations(robot.loads.values(), 2)
    touching |= {frozenset((a.name, b.name)) for a, b in both if a.link == b.link}
    forbidden = verdicts.keys() - allowed_pairs - touching - robot.exempt_by_user
    exempt = frozenset(pair for pair in allowed_pairs if pair <= links)
    revoked = frozenset(pair for pair in forbidden if pair <= links)
    return robot.exempting(exempt, revoked)


def _read(matrix: Message) -> tuple[dict[LinkPair, bool], dict[str, bool]]:
    """Return whether each listed pair may touch, and the default for each name that has one."""
    only(matrix, "entry_names entry_values default_entry_names default_entry_values")
    names = [text(name, "each of entry_names") for name in items(matrix, "entry_names")]
    key = "default_entry_names"
    default_names = [text(name, f"each of {key}") for name in items(matrix, key)]
    rows = [row for row in items(matrix, "entry_values") if row is not None]
    rows = [row.get("enabled") if isinstance(row, Mapping) else row for row in rows]
    size = len(names)
    if len(rows) != size or not all(isinstance(row, list) and len(row) == size for row in rows):
        raise InputError(f"entry_values must be {size} rows of {size}, as are its names")
    values = [flag(value, "an entry") for value in items(matrix, "default_entry_values")]
    if len(values) != len(default_names):
        raise InputError(f"has {len(default_names)} default_entry_names but {len(values)} values")

    verdicts: dict[LinkPair, bool] = {}
    for (i, a), (j, b) in itertools.combinations(enumerate(names), 2):
        allowed, mirrored = flag(rows[i][j], "an entry"), flag(rows[j][i], "an entry")
        if a != b and not verdicts.setdefault(frozenset((a, b)), allowed) == allowed == mirrored:
            raise InputError(f"{a!r} and {b!r} are allowed in one place and not in another")
    return verdicts, dict(zip(default_names, values, strict=True))
