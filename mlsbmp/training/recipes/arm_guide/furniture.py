"""Random problems for any arm: a posture is drawn, and furniture is built around its hand.

Furniture is laid out in units of the limb's length, around the hand's tip, with x pointing away
from the robot. A box is its two extreme corners.
"""

import numpy as np

from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.errors import InputError
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.space import Space
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.robots import sampling
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.guide.control_points import TIP, GuidedLimb, PlacedSpheres, guided_limbs
from mlsbmp.scenes.scene import Scene

Generator = np.random.Generator
_POSTURES, _TRIES, _LAYOUTS = 20_000, 400, 12
_ROOM = 0.004  # That the furniture keeps from the robot's spheres.
_Z = np.array([0.0, 0.0, 1.0])


def _walls(low: Array, high: Array, thickness: float, sides: str) -> list:
    """Return the walls of a box: x, y and z name the low ones, and capitals the high ones."""
    boxes = []
    for side in sides:
        axis, a, b = "xyz".index(side.lower()), low - thickness, high + thickness
        a[axis], b[axis] = (a[axis], low[axis]) if side.islower() else (high[axis], b[axis])
        boxes.append((a, b))
    return boxes


def _shelf(rng: Generator) -> tuple[list, Array, Array]:
    low = -rng.uniform((0.08, 0.08, 0.03), (0.45, 0.55, 0.16))
    high = rng.uniform((0.03, 0.08, 0.05), (0.3, 0.55, 0.3))
    boxes = _walls(low, high, rng.uniform(0.015, 0.04), "zZX" + "yY" * (rng.random() < 0.7))
    pitch = np.array([0, 0, high[2] - low[2]])
    boxes += [(a + k * pitch, b + k * pitch) for k in (-1, 1) for a, b in boxes]
    return boxes, low, high


def _cage(rng: Generator) -> tuple[list, Array, Array]:
    low = -rng.uniform((0.12, 0.14, 0.03), (0.5, 0.42, 0.25))
    high = rng.uniform((0.08, 0.14, 0.18), (0.4, 0.42, 0.65))
    boxes = _walls(low, high, thickness := rng.uniform(0.02, 0.045), "zZXyY")
    axis = 2 if rng.random() < 0.8 else 1
    first, apart = rng.uniform(low[axis], high[axis]), rng.uniform(0.17, 0.36)
    for at in first + apart * np.arange(-2, 3):
        a, b = _walls(low, high, thickness, "x")[0]
        a[axis], b[axis] = at, at + thickness
        boxes += [(a, b)] * bool(low[axis] < at < high[axis])
    return boxes, low, high


def _table(rng: Generator) -> tuple[list, Array, Array]:
    low = -rng.uniform((0.1, 0.2, 0.02), (0.5, 0.8, 0.15))
    high = rng.uniform((0.15, 0.2, 0.06), (0.6, 0.8, 0.3))
    return _walls(low, high, rng.uniform(0.02, 0.05), rng.choice(["z", "Z", "zZ"])), low, high


def _bin(rng: Generator) -> tuple[list, Array, Array]:
    low = -rng.uniform((0.07, 0.07, 0.02), (0.35, 0.35, 0.12))
    high = rng.uniform((0.07, 0.07, 0.08), (0.35, 0.35, 0.4))
    boxes = _walls(low, high, rng.uniform(0.01, 0.04), "zxXyY")
    if rng.random() < 0.5:  # Something hangs over it.
        boxes += _walls(low, high + _Z * rng.uniform(0.2, 0.45), 0.02, "Z")
    return boxes, low, high


def _clutter(rng: Generator, low: Array, high: Array) -> Array:
    """Return (k, 2, 3) things that stand on the floor of a box, of which some are near the hand."""
    middles = np.vstack([rng.uniform(low, high, (rng.integers(8), 3)), rng.normal(0, 0.03, (3, 3))])
    halves = rng.uniform(0.015, 0.045, middles.shape)
    boxes = np.stack([middles - halves, middles + halves], axis=1)
    boxes[:, 0, 2] = low[2]
    boxes[:, 1, 2] = np.minimum(low[2] + rng.uniform(0.08, 0.25, len(boxes)), high[2])
    return boxes


def _touching(boxes: Array, centres: Array, radii: Array) -> np.ndarray:
    """Say of each of (k, 2, 3) boxes whether any sphere is too near it."""
    beyond = np.maximum(np.maximum(boxes[:, :1] - centres, centres - boxes[:, 1:]), 0)
    return (np.square(beyond).sum(axis=2) < np.square(radii + _ROOM)).any(axis=1)


class FurnishedProblems:
    """Draws problems in which a robot's hands go into shelves, cages and bins, or under tables."""

    def __init__(self, robot: Robot) -> None:
        self.robot, self._limbs = robot, guided_limbs(robot)
        self._spheres = PlacedSpheres.of(ArmModel.of(robot))
        states = Space(robot.bounds).sample(_POSTURES, np.random.default_rng(0))
        self._states = states[ArmProxy(robot, Scene()).clearance(states) > 0]
        placed = sampling.placed_frames(robot.arm, self._states)
        self._reaching = [self._states[self._reach_out(limb, placed)] for limb in self._limbs]
        if not (self._reaching and all(map(len, self._reaching))):
            raise InputError(f"no problems can be generated for {robot.name!r}; give your own")

    @staticmethod
    def _hand(limb: GuidedLimb, placed: Array) -> tuple[Array, Array]:
        """Return the ways from the shoulder to the tip, and the directions in which it points."""
        tip = limb.points[TIP]
        pose = placed[..., tip.frame, :12].reshape(*placed.shape[:-2], 3, 4)
        offset = pose[..., :3] @ tip.centre
        way = offset + pose[..., 3] - placed[..., limb.shoulder, 3:12:4]
        return way, offset / (np.linalg.norm(offset, axis=-1, keepdims=True) + 1e-12)

    def _reach_out(self, limb: GuidedLimb, placed: Array) -> np.ndarray:
        """Say at which states the hand is well away from the shoulder, and points out or down."""
        way, pointing = self._hand(limb, placed)
        level = np.linalg.norm(way[:, :2], axis=1)
        outward = (way[:, :2] * pointing[:, :2]).sum(axis=1) > 0.7 * level
        usual = (outward & (np.abs(pointing[:, 2]) < 0.35)) | (pointing[:, 2] < -0.9)
        usual[::40] = True
        return usual & (level > 0.4 * limb.length) & (np.abs(way[:, 2]) < 0.6 * limb.length)

    def draw(self, rng: Generator) -> ArmProblem:
        """Return a problem whose ends are clear of the obstacles. It may have no path."""
        for _ in range(_TRIES):
            if problem := self._attempt(rng):
                return problem
        raise InputError(f"no furniture fits around {self.robot.name!r}; give your own problems")

    def _attempt(self, rng: Generator) -> ArmProblem | None:
        robot, goal = self.robot, self._states[rng.integers(len(self._states))].copy()
        for limb, states in zip(self._limbs, self._reaching, strict=True):
            joints = limb.joints[: limb.count]
            goal[joints] = states[rng.integers(len(states)), joints]
        placed = sampling.placed_frames(robot.arm, goal[None])[0]
        limb = self._limbs[int(rng.integers(len(self._limbs)))]
        if (scene := self._furnished(limb, placed, rng)) is None:
            return None
        states = np.vstack([goal, self._states[rng.integers(len(self._states), size=31)]])
        clearances = ArmProxy(robot, scene).clearance(states)
        if clearances[0] <= 0 or clearances[1:].max() <= 0:
            return None
        is_roomy = clearances[1:] > 0.5 * clearances[1:].max()
        return ArmProblem(robot, scene, states[1 + is_roomy.argmax()], goal)

    def _furnished(self, limb: GuidedLimb, placed: Array, rng: Generator) -> Scene | None:
        (way, pointing), length = self._hand(limb, placed), limb.length
        ahead = way / length + rng.uniform(0, 2) * pointing
        place = poses.about_axis(_Z, np.arctan2(ahead[1], ahead[0]) + 0.2 * rng.normal())
        place[:3, 3] = way + placed[limb.shoulder, 3:12:4]
        centres = (self._spheres.at(placed) - place[:3, 3]) @ place[:3, :3] / length
        radii, is_down = self._spheres.radii / length, pointing[2] < -0.8
        shares = (0.1, 0.45, 0.1, 0.35) if is_down else (0.5, 0.33, 0.15, 0.02)
        family = (_shelf, _cage, _table, _bin)[rng.choice(4, p=shares)]
        for _ in range(_LAYOUTS):
            walls, low, high = family(rng)
            if not _touching(boxes := np.array(walls), centres, radii).any():
                break
        else:
            return None
        clutter = _clutter(rng, low, high)
        boxes = length * np.vstack([boxes, clutter[~_touching(clutter, centres, radii)]])
        place[:3, 3] += self.robot.arm.anchor
        return Scene(
            Body(f"box{k}", Primitive.box(b - a), place @ poses.along_axis((a + b) / 2, 1.0))
            for k, (a, b) in enumerate(boxes)
        )
