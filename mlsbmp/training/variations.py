"""Random variations of an arm's problem, so that a few problems give many to learn from."""

import functools
from dataclasses import replace

import numpy as np

from mlsbmp.api import plan
from mlsbmp.geometry import poses
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.links import Link
from mlsbmp.robots.robot import Robot
from mlsbmp.verify.constrained import under
from mlsbmp.verify.validator import Validator
from mlsbmp.verify.verifier import Verifier

_Z = np.array([0.0, 0.0, 1.0])
_TURN, _SHIFT, _JIGGLE = 0.12, 0.04, 0.004  # Radians; and shares of the span.
_SWAY_TURN, _SWAY_SHIFT = 0.5, 0.03
_SCENES, _POSTURES, _STAYING = 12, 12, 0.5


@functools.lru_cache(maxsize=16)
def _hands(robot: Robot) -> list[Link]:
    return [Link.on(robot, limb.frames[-1], limb.hand) for limb in limbs_of(robot)]


def fault_at_an_end(problem: Problem) -> str | None:
    """Say why a problem cannot be learned from, if its start or goal is not valid."""
    result = plan(problem, "rrt-connect", iterations=0, clearance=0)
    return result.message if result.status in (Status.INVALID_START, Status.INVALID_GOAL) else None


def varied(
    problem: ArmProblem, rng: np.random.Generator, anew: float = 0.5, sways: bool = False
) -> ArmProblem:
    """Move the obstacles a little, and the hands with them. Failing that, return the problem.

    ``anew`` is the chance that an arm takes another posture for the same pose of its hand. If it
    ``sways``, a hand also moves a little against the obstacles, as for another grasp.
    """
    robot = problem.robot
    span, anchor = robot.skeleton.span, robot.skeleton.anchor
    for size in np.linspace(1, 0.2, _SCENES):
        move = poses.about_axis(_Z, size * _TURN * rng.normal())
        move[:3, 3] = size * _SHIFT * span * rng.normal(size=3)
        move[:3, 3] += anchor - move[:3, :3] @ anchor  # It turns about the base, however far away.
        places = move @ np.reshape([body.pose for body in problem.scene.bodies], (-1, 4, 4))
        places[:, :3, 3] += size * _JIGGLE * span * rng.normal(size=(len(places), 3))
        pairs = zip(problem.scene.bodies, places, strict=True)
        scene = problem.scene.with_bodies(replace(body, pose=place) for body, place in pairs)
        verifier = Verifier(robot, scene, placing=True)
        validator = under(verifier, problem.constraint, len(robot.bounds))
        start = _following(problem, problem.start, move, validator, anew, sways, rng)
        goal = _following(problem, problem.goal, move, validator, anew, sways, rng)
        if start is not None and goal is not None:
            return ArmProblem(robot, scene, start, goal, problem.constraint)
    return problem


def _swayed(robot: Robot, size: float, rng: np.random.Generator) -> Array:
    axis = rng.normal(size=3)
    move = poses.about_axis(axis / np.linalg.norm(axis), size * _SWAY_TURN * rng.normal())
    move[:3, 3] = size * _SWAY_SHIFT * robot.skeleton.span * rng.normal(size=3)
    return move


def _following(
    problem: ArmProblem,
    end: Array,
    move: Array,
    validator: Validator,
    anew: float,
    sways: bool,
    rng: np.random.Generator,
) -> Array | None:
    """Return a valid state whose hands have followed the obstacles' 4 x 4 ``move`` from an end."""
    new_posture, sway = rng.random() < anew, rng.random() if sways else 0
    space, hands = problem.space, _hands(problem.robot)
    if rng.random() < _STAYING and validator.state_fault(end) is None:  # As a home position does.
        return end
    targets = [move @ hand.at(end) for hand in hands]
    for attempt in range(_POSTURES):
        if sway:
            targets = [move @ hand.at(end) @ _swayed(problem.robot, sway, rng) for hand in hands]
        noise = 0.03 * rng.random() * space.extent * rng.normal(size=(1, len(end)))
        state = space.clipped(end + noise)[0]
        if new_posture and attempt < _POSTURES - 3:
            state = space.sample(1, rng)[0]
        for hand, target in zip(hands, targets, strict=True):
            reached = hand.reaching(target, state, space.bounds)
            if reached is None and hand.count >= 6:
                break
            # An arm of few joints cannot follow, and is left near where it was.
            state = (end + state) / 2 if reached is None else reached
        else:
            if validator.state_fault(state) is None:
                return state
    return None if validator.state_fault(end) else end
