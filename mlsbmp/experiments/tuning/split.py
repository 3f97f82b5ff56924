"""Setting problems aside for tuning."""

import collections
from collections.abc import Mapping

from mlsbmp.experiments.outcome import group_of
from mlsbmp.models.file import digest


def set_aside(scenes: Mapping[str, str], share: float) -> tuple[list[str], str]:
    """Choose about a share of some problems, evenly from their groups, and no part of a scene.

    Args:
        scenes: Each problem's scene, by the problem's name.
        share: Above 0 and below 1.

    Returns:
        The names, and what keeps them apart from the test: "scene"; "problem", if they are all in
        one scene; or "seed", if there is only one problem, which then serves for both.
    """
    if len(scenes) == 1:
        return [*scenes], "seed"
    units, by = collections.defaultdict[str, list[str]](list), "scene"
    if len(set(scenes.values())) == 1:
        scenes, by = {name: name for name in scenes}, "problem"
    for name, scene in scenes.items():
        units[scene].append(name)
    order = sorted(units.values(), key=lambda names: (group_of(names[0]), digest(names[0])))
    count = min(max(round(share * len(order)), 1), len(order) - 1)
    places = {(2 * k + 1) * len(order) // (2 * count) for k in range(count)}
    names = [name for place in sorted(places) for name in order[place]]
    others = sorted((unit for k, unit in enumerate(order) if k not in places), key=len)
    for unit in others[:-1]:  # Scenes differ in size, so those may have too few problems.
        names += unit if len(names) + len(unit) <= share * len(scenes) else []
    return names, by
