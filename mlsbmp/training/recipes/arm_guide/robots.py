"""Random robots of cylinders and boxes: arms of five to eight joints, on lifts, and in pairs."""

import math

import numpy as np

from mlsbmp.robots.robot import Robot

Generator = np.random.Generator
_AXES = {"x": "1 0 0", "y": "0 1 0", "z": "0 0 1"}
_MOUNTS = ("floor",) * 5 + ("lift",) * 3 + ("pair",) * 2


class _Builder:
    """Writes a URDF, in which each link is a rod from its joint to the next one."""

    def __init__(self, rng: Generator) -> None:
        self.rng, self.text = rng, list[str]()
        self.ancestors: dict[str, list[str]] = {"base": []}
        self.shapes: dict[str, list[str]] = {"base": []}

    def joint(
        self, parent: str, at: np.ndarray, axis: str, limits: tuple, rpy: tuple = (0, 0, 0)
    ) -> str:
        """Add a link, and return its name. An axis of "lift" is a vertical slide."""
        child, (low, high) = f"link{len(self.shapes)}", limits
        self.ancestors[child], self.shapes[child] = [parent, *self.ancestors[parent]], []
        kind = "revolute" if axis in _AXES else "prismatic"
        self.text.append(
            f'<joint name="joint{len(self.text)}" type="{kind}">'
            f'<parent link="{parent}"/><child link="{child}"/>{_origin(at, rpy)}'
            f'<axis xyz="{_AXES.get(axis, "0 0 1")}"/>'
            f'<limit lower="{low}" upper="{high}" effort="100" velocity="1"/></joint>'
        )
        return child

    def box(self, link: str, at: tuple, size: tuple) -> None:
        self._shape(link, _origin(at), f'<box size="{_words(size)}"/>')

    def rod(self, link: str, to: np.ndarray, radius: float) -> None:
        x, y, z = to
        rpy = 0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)
        length = math.hypot(*to) + radius
        self._shape(link, _origin(to / 2, rpy), f'<cylinder radius="{radius}" length="{length}"/>')

    def _shape(self, link: str, origin: str, geometry: str) -> None:
        self.shapes[link].append(f"<collision>{origin}<geometry>{geometry}</geometry></collision>")

    def robot(self, name: str) -> Robot:
        links = (f'<link name="{k}">{"".join(parts)}</link>' for k, parts in self.shapes.items())
        urdf = f'<robot name="{name}">{"".join((*links, *self.text))}</robot>'
        near = [(a, b) for a, above in self.ancestors.items() for b in above[:3]]
        return Robot.from_urdf(urdf, f'<robot name="{name}"/>', exempt=near)


def _words(values: tuple | np.ndarray) -> str:
    return " ".join(f"{value:.4f}" for value in values)


def _origin(at: tuple | np.ndarray, rpy: tuple = (0, 0, 0)) -> str:
    return f'<origin xyz="{_words(at)}" rpy="{_words(rpy)}"/>'


def _chain(rng: Generator) -> list[tuple[str, tuple]]:
    """Return each joint's axis, and the way from it to the next joint. The arm points along z."""
    upper, fore, wrist = rng.uniform((0.28, 0.25, 0.07), (0.45, 0.42, 0.16))
    a, b, c = rng.uniform(0.03, 0.1, 3) * (rng.random(3) < 0.5)
    turret = "z", (a, 0, rng.uniform(0.08, 0.2))
    last = "z", (0, 0, rng.uniform(0.03, 0.08))
    rolling = [("y", (-b, 0, fore / 2)), ("z", (0, 0, fore / 2)), ("y", (c, 0, wrist)), last]
    side = rng.uniform(0.08, 0.13)
    kinds = (
        [turret, ("y", (0, 0, upper / 2)), ("z", (b, 0, upper / 2)), *rolling],
        [turret, ("y", (0, 0, upper)), *rolling],
        [
            ("z", (0, side, 0.09)),
            ("y", (0, -a, upper)),
            ("y", (0, 0, fore)),
            ("y", (0, side, 0)),
            ("z", (0, 0, 0.8 * side)),
            ("wrist", (0, 0, 0.08)),
        ],
        [turret, ("y", (b, 0, upper)), ("y", (0, 0, fore)), ("y", (0, 0, wrist)), last],
    )
    return kinds[rng.choice(4, p=(0.5, 0.18, 0.22, 0.1))]


def _add_arm(builder: _Builder, parent: str, at: np.ndarray, rpy: tuple, seed: int) -> None:
    rng = np.random.default_rng(seed)  # The two arms of a pair are alike.
    chain, radius = _chain(rng), rng.uniform(0.045, 0.08)
    radii = radius * np.linspace(1, rng.uniform(0.55, 0.8), len(chain))
    is_wide = rng.random() < 0.3  # As the joints of some arms turn all the way round.
    for k, ((axis, way), thickness) in enumerate(zip(chain, radii, strict=True)):
        if axis == "wrist":  # The last joint of an offset wrist turns about the sideways axis.
            axis, at, rpy = "z", at, (-math.pi / 2, 0, 0)
        bends = axis == "y" and not is_wide
        most = rng.uniform(1.6, 2.5) if bends else rng.uniform(2.6, 3.14)
        low = 0.05 if bends and 1 < k < len(chain) - 2 and rng.random() < 0.4 else -most
        parent = builder.joint(parent, at, axis, (low, most + 0.4 * (low > 0)), rpy)
        at, rpy = np.array(way), (0, 0, 0)
        builder.rod(parent, at, thickness)
    depth, half, thick, finger = rng.uniform((0.04, 0.03, 0.04, 0.03), (0.11, 0.11, 0.08, 0.11))
    builder.box(parent, (0, 0, at[2] + depth / 2), (thick, 2 * half, depth))
    apart = rng.uniform(0.02, min(half + 0.01, 0.07))
    for side in (-apart, apart):
        builder.box(parent, (0, side, at[2] + depth + finger / 2), (0.02, 0.015, finger))


def random_robot(number: int) -> Robot:
    """Return the robot that a number stands for."""
    builder = _Builder(rng := np.random.default_rng([number, 25]))
    mount, seed = _MOUNTS[number % len(_MOUNTS)], int(rng.integers(2**62))
    if mount == "floor":
        builder.rod("base", np.array([0, 0, -0.1]), 0.08)
        tilt = rng.choice((0, math.pi / 2, math.pi), p=(0.8, 0.1, 0.1))
        _add_arm(builder, "base", np.zeros(3), (0, tilt, 0), seed)
    elif mount == "lift":
        builder.box("base", (0, 0, -0.55), (0.5, 0.5, 0.3))
        torso = builder.joint("base", np.zeros(3), "lift", (0, rng.uniform(0.25, 0.5)))
        builder.box(torso, (-0.15, 0, 0.05), (0.15, 0.25, 0.7))
        _add_arm(builder, torso, np.array([0.12, 0, 0]), (0, 0, 0), seed)
    else:
        builder.box("base", (-0.1, 0, -0.2), (0.2, 0.3, 1.0))
        apart, roll = rng.uniform(0.25, 0.32), rng.choice((0, 0.8, math.pi / 2))
        for side in (-1, 1):
            _add_arm(builder, "base", np.array([0.05, side * apart, 0]), (-side * roll, 0, 0), seed)
    return builder.robot(f"generated{number}")
