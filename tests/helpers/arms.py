"""Small robots for the tests of limits and contacts: a mast that turns, and a jib that slides."""

import re

import mlsbmp
from mlsbmp import demo


def box(size, at="0 0 0"):
    return f'<collision><origin xyz="{at}"/><geometry><box size="{size}"/></geometry></collision>'


def joint(name, kind, parent, child, inner="", shape="", at="0 0 0", axis="0 0 1"):
    """Return a joint with its child link."""
    return (
        f'<link name="{child}">{shape}</link><joint name="{name}" type="{kind}">'
        f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{at}"/>'
        f'<axis xyz="{axis}"/>{inner}</joint>'
    )


def fixed(child, shape, parent="foot"):
    return joint(f"{child}_mount", "fixed", parent, child, shape=shape)


def limit(lower, upper, more='velocity="2"'):
    return f'<limit lower="{lower}" upper="{upper}" {more}/>'


TURN, RISE = limit(-3, 3), limit(0, 1)


def jib(folder, turn=TURN, kind="revolute", rise=RISE, more="", srdf=None, head="", **options):
    """Load a bar of 4 x 4 cm that reaches from 0.2 to 1 m along x, at a height of 0.5 + rise."""
    (urdf := folder / "jib.urdf").write_text(
        f'<robot name="jib" {head}><link name="foot">{box("0.1 0.1 0.1")}</link>'
        + joint("turn", kind, "foot", "mast", turn)
        + joint(
            "rise", "prismatic", "mast", "bar", rise, box("0.8 0.04 0.04", "0.6 0 0"), "0 0 0.5"
        )
        + f"{more}</robot>"
    )
    if srdf is not None:
        (folder / "jib.srdf").write_text(f'<robot name="jib">{srdf}</robot>')
        options["srdf"] = folder / "jib.srdf"
    return mlsbmp.Robot.from_urdf(urdf, **options)


def solve(robot, start, goal, scene=None, *planner, **options):
    problem = mlsbmp.Problem.for_arm(robot, scene or mlsbmp.Scene(), start, goal)
    return mlsbmp.plan(problem, *planner, **options)


def demo_arm(folder, edit, **options):
    """Load the demo's arm from a changed copy of its URDF."""
    (urdf := folder / "arm.urdf").write_text(edit(demo.URDF.read_text()))
    return mlsbmp.Robot.from_urdf(urdf, demo.SRDF, "arm", **options)


def mounted_at(place):
    """Return the edit that puts the demo's arm far from a new root, which has a shape too."""
    root = f'<link name="hall">{box("0.3 0.3 0.3")}</link>'
    mount = (
        '<joint name="mount" type="fixed"><parent link="hall"/><child link="base"/>'
        f'<origin xyz="{" ".join(map(str, place))}"/></joint>'
    )
    return lambda text: re.sub("</robot>", f"{root}{mount}</robot>", text)
