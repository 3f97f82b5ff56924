"""Random problems that are hard for any arm, or any two: cages, deep shelves and windows.

Furniture is laid out in units of the arm's span, around its shoulder, with x pointing at it.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsbmp._support.values import instance, names, non_negative, whole
from mlsbmp.errors import InputError, unknown
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.space import Space
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.links import Link
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.verifier import Verifier

Generator = np.random.Generator
_Y, _Z = np.eye(3)[1:]
_UNLUCKY, _LAYOUTS = 500, 2000  # A Panda fits into one in fifty layouts of cubbies.
_STARTS, _GRASPS, _SEEDS = 500, 8, 6
_ROOM = 0.003  # That an end keeps from obstacles, as a share of the span.


@dataclass
class Furniture:
    """Boxes, and the nooks among them in which a hand may be: each as its two extreme corners.

    Attributes:
        from_nook: The share of problems that start in a nook too; the rest start outside.
        downward: The share of hands that point down, not ahead.
    """

    boxes: list[Any] = field(default_factory=list)
    nooks: list[Any] = field(default_factory=list)
    from_nook: float = 0.0
    downward: float = 0.0


def _cage(rng: Generator, hands: int, opening: float) -> Furniture:
    """A box whose open side has two bars across it."""
    front, floor, t = rng.uniform(0.24, 0.48), rng.uniform(-0.42, 0.02), rng.uniform(0.02, 0.04)
    depth, height, half = rng.uniform((0.48, 0.48, 0.24), (0.7, 0.7, 0.36))
    back, top = front + depth, floor + opening * height
    half = opening * (half + 0.12 * (hands - 1))
    lower = floor + rng.uniform(0.09, 0.18)
    upper = lower + opening * rng.uniform(0.21, 0.3)
    boxes = [
        ((front, -half, floor - t), (back, half, floor)),
        ((front, -half, top), (back, half, top + t)),
        ((back, -half, floor), (back + t, half, top)),
        *(((front, y, floor), (back, y + t, top)) for y in (-half - t, half)),
        *(((front, -half, z - t / 2), (front + t, half, z + t / 2)) for z in (lower, upper)),
    ]
    sides = np.linspace(-half, half, hands + 1)
    near, far, bays = front + 0.18, back - 0.18, itertools.pairwise(sides)
    nooks = [((near, a + 0.1, floor + 0.03), (far, b - 0.1, floor + 0.2)) for a, b in bays]
    return Furniture(boxes, nooks, downward=0.5)


def _cubbies(rng: Generator, hands: int, opening: float) -> Furniture:
    """A deep shelf of nine or twelve compartments."""
    front, depth, t = rng.uniform(0.38, 0.6), rng.uniform(0.3, 0.4), rng.uniform(0.01, 0.025)
    ys = np.cumsum([0, *opening * rng.uniform(0.21, 0.3, 2 + hands)])
    zs = np.cumsum([0, *opening * rng.uniform(0.17, 0.26, 3)])
    ys, zs, back = ys - ys.mean(), zs - zs.mean() + rng.uniform(-0.1, 0.12), front + depth
    boxes = [
        ((back, ys[0], zs[0]), (back + t, ys[-1], zs[-1])),
        *(((front, y - t / 2, zs[0]), (back, y + t / 2, zs[-1])) for y in ys),
        *(((front, ys[0], z - t / 2), (back, ys[-1], z + t / 2)) for z in zs),
    ]
    nooks = [
        ((front + 0.65 * depth, left + 0.07, low + 0.04), (back - 0.02, right - 0.07, high - 0.06))
        for left, right in itertools.pairwise(ys)
        for low, high in itertools.pairwise(zs)
    ]
    return Furniture(boxes, nooks, from_nook=0.7)


def _windows(rng: Generator, hands: int, opening: float) -> Furniture:
    """A wall with a row of windows, as of a glove box."""
    front, t = rng.uniform(0.3, 0.46), rng.uniform(0.02, 0.06)
    low, (width, height) = rng.uniform(-0.2, 0.12), opening * rng.uniform(0.22, 0.3, 2)
    middles = (np.arange(hands + 1) - hands / 2) * (width + rng.uniform(0.04, 0.14))
    edges = np.array([-1.5, *(y + side * width / 2 for y in middles for side in (-1, 1)), 1.5])
    boxes = [
        ((front, -1.5, -1.5), (front + t, 1.5, low)),
        ((front, -1.5, low + height), (front + t, 1.5, 1.5)),
        *(((front, a, low), (front + t, b, low + height)) for a, b in edges.reshape(-1, 2)),
    ]
    near, far = front + 0.25, front + 0.42
    nooks = [((near, y - 0.14, low - 0.08), (far, y + 0.14, low + height)) for y in middles]
    return Furniture(boxes, nooks, from_nook=0.5, downward=0.25)


FAMILIES: dict[str, Callable[[Generator, int, float], Furniture]] = {
    "cage": _cage,
    "cubbies": _cubbies,
    "windows": _windows,
}


class HardProblems:
    """Draws problems for a robot whose arms have six joints or more. Some may have no path.

    Args:
        robot: An arm, or two arms on one base.
        families: Some of ``cage``, ``cubbies`` and ``windows``; by default all.
        opening: Scales the gaps to reach through. At 1 they are tight for a Panda; a slimmer arm
            needs less to be in trouble.
    """

    def __init__(
        self, robot: Robot, families: Sequence[str] = tuple(FAMILIES), opening: float = 1.0
    ) -> None:
        self.opening = non_negative(opening, "opening", 2.0)
        instance(robot, Robot, "robot")
        families = [families] if isinstance(families, str) else names(families, "families")
        for name in families or [""]:
            if name not in FAMILIES:
                raise unknown("family", name, FAMILIES)
        self.robot, self.families, self._space = robot, tuple(families), Space(robot.bounds)
        limbs, middle = limbs_of(robot), robot.bounds.mean(axis=1)
        if min(len(limb.frames) for limb in limbs) < 6:
            raise InputError("problems are generated for arms of six joints or more; give your own")
        self._hands = [Link.on(robot, limb.frames[-1], limb.hand) for limb in limbs]
        self._joints = [[robot.arm.frames[f].variable for f in limb.frames] for limb in limbs]
        shoulders = [Link.on(robot, limb.frames[1], np.eye(4)).at(middle)[:3, 3] for limb in limbs]
        bases = [Link.on(robot, limb.frames[0], np.eye(4)).at(middle)[:3, 3] for limb in limbs]
        self._centre = np.append(np.mean(bases, axis=0)[:2], np.mean(shoulders, axis=0)[2])
        self._facing, self._reached = None, dict[str, bool]()
        if len(limbs) > 1:  # Two arms face their work, and one turns to it.
            ahead = np.mean([hand.at(middle)[:3, 3] for hand in self._hands], axis=0) - self._centre
            self._facing = float(np.arctan2(ahead[1], ahead[0]))
            order = np.argsort(np.array(bases) @ np.cross(_Z, ahead)).tolist()
            self._hands = [self._hands[k] for k in order]
            self._joints = [self._joints[k] for k in order]

    def __reduce__(self) -> tuple:
        return type(self), (self.robot, self.families, self.opening)

    def draw(self, rng: Generator | int) -> ArmProblem:
        """Return a problem whose start and goal are valid, and that no straight line solves.

        Args:
            rng: A numpy generator, or a seed for one.

        Raises:
            InputError: If the robot cannot reach into the furniture of a family.
        """
        rng = rng if isinstance(rng, Generator) else np.random.default_rng(whole(rng, "the seed"))
        family, tries = str(rng.choice(self.families)), 0
        while not (problem := self._attempt(family, rng)):
            if (tries := tries + 1) == _UNLUCKY and not self._can_reach(family):
                raise InputError(
                    f"{self.robot.name!r} cannot reach into the generated furniture of {family!r}; "
                    "give HardProblems a larger opening, or other families"
                )
        return problem

    def _can_reach(self, family: str) -> bool:
        """Try many layouts from a fixed seed, so that one unlucky draw cannot end a training."""
        if family not in self._reached:
            rng = np.random.default_rng(0)
            self._reached[family] = any(self._attempt(family, rng) for _ in range(_LAYOUTS))
        return self._reached[family]

    def _attempt(self, family: str, rng: Generator) -> ArmProblem | None:
        furniture, place = FAMILIES[family](rng, len(self._hands), self.opening), self._place(rng)
        scene = Scene(self._bodies(furniture, place))
        validator = Verifier(self.robot, scene, _ROOM * self.robot.skeleton.span, placing=True)
        if (goal := self._in_nooks(furniture, place, validator, rng)) is None:
            return None
        if rng.random() < furniture.from_nook:
            start = self._in_nooks(furniture, place, validator, rng)
        else:
            states = self._space.sample(_STARTS, rng)
            start = next((q for q in states if validator.state_fault(q) is None), None)
        if start is None or not validator.fault(np.array([start, goal])):
            return None
        return ArmProblem(self.robot, scene, start, goal)

    def _place(self, rng: Generator) -> Array:
        yaw = rng.uniform(-np.pi, np.pi) if self._facing is None else self._facing
        place = poses.about_axis(_Z, yaw + rng.uniform(-0.15, 0.15))
        span = self.robot.skeleton.span
        place[:3, 3] = self._centre + place[:3, 1] * rng.uniform(-0.2, 0.2) * span
        return place

    def _bodies(self, furniture: Furniture, place: Array) -> Iterator[Body]:
        for k, (low, high) in enumerate(self.robot.skeleton.span * np.array(furniture.boxes)):
            pose = place @ poses.along_axis((low + high) / 2, 1.0)
            yield Body(f"board{k}", Primitive.box(high - low), pose)

    def _in_nooks(
        self, furniture: Furniture, place: Array, validator: Verifier, rng: Generator
    ) -> Array | None:
        """Return a valid state with each hand in a nook, from right to left as the arms are."""
        nooks, hands = self.robot.skeleton.span * np.array(furniture.nooks), len(self._hands)
        chosen = nooks[np.sort(rng.choice(len(nooks), hands, replace=False))]
        pairs = zip(self._hands, chosen, strict=True)
        postures = [self._postures(h, nook, furniture.downward, place, rng) for h, nook in pairs]
        state, wrong = self._space.sample(1, rng)[0], list(range(hands))
        while True:
            for k in wrong:
                if (posture := next(postures[k], None)) is None:
                    return None
                state[self._joints[k]] = posture[self._joints[k]]
            if (fault := validator.state_fault(state)) is None:
                return state
            frames = {self.robot.skeleton.frame_of.get(name, 0) for name in fault.bodies or ()}
            chain = {f for frame in frames for f in self.robot.skeleton.between(frame, 0)}
            wrong = [k for k, hand in enumerate(self._hands) if hand.frames[0] in chain]
            wrong = wrong or list(range(hands))

    def _postures(
        self, hand: Link, nook: Array, downward: float, place: Array, rng: Generator
    ) -> Iterator[Array]:
        for _ in range(_GRASPS):
            pitch = np.pi if rng.random() < downward else np.pi / 2
            yaw, tilt, roll = 0.25 * rng.random() * rng.normal(size=3)
            pose = poses.about_axis(_Z, yaw) @ poses.about_axis(_Y, pitch + tilt)
            pose = pose @ poses.about_axis(_Z, roll + rng.integers(4) * np.pi / 2)
            pose[:3, 3] = nook[0] + rng.random(3) * (nook[1] - nook[0])
            for seed in self._space.sample(_SEEDS, rng):
                if (state := hand.reaching(place @ pose, seed, self.robot.bounds)) is not None:
                    yield state
