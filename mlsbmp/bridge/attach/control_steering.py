"""A learned steering's controls, in the extensions of a stock control planner.

A controller is a feedback law, and a planner holds one control for a whole extension. RRT can be
led along a rollout: it is given the end of its last extension as its next sample, and so extends
that node. The other planners choose their nodes themselves, and get one decision for each.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import control as oc

from mlsbmp._support.values import shaped_answer
from mlsbmp.bridge import control
from mlsbmp.bridge.attach.injectors import SampleSource
from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.errors import InputError, ModelError
from mlsbmp.protocols import Array, Steering
from mlsbmp.registry import declared

_DECISIONS = 30  # In a rollout toward a sample, which crosses about one steering radius.
_LONGEST_HOLDS = 6  # Without a steering radius, that rollout lasts for so many longest controls.
_TOWARD_GOAL = 3  # A rollout toward the goal may last so many times as long.
_PATIENCE = 1 / 3  # A rollout ends once it has come no nearer for this share of its steps,
_ARRIVED = 0.02  # or is within this share of the space's extent of a sample.
_GOAL_SHARE = 0.25  # Of single decisions.
_GAIN = 0.9  # A rollout that does not shrink its gap by this factor is a miss.
_FORGIVEN, _LONGEST_PAUSE = 3, 256  # Misses before the steering pauses; extensions in a pause.


def check_steering(steering: Any, space: OmplSpace) -> None:
    """Refuse what is no steering, or was made for another system than a script's."""
    if isinstance(steering, type):
        raise InputError(f"the steering is the class {steering.__name__}; give an instance")
    if not isinstance(steering, Steering):
        got = type(steering).__name__
        raise ModelError(f"steering must have a method control(states, targets); got {got}")
    if not isinstance(controls := space.si.getControlSpace(), oc.RealVectorControlSpace):
        got = type(controls).__name__
        raise InputError(f"a steering needs a RealVectorControlSpace, got a {got}")
    signature = getattr(steering, "signature", None)
    if isinstance(signature, DynamicsSignature) and (other := control.mismatch(signature, space)):
        name = getattr(steering, "name", "steering")
        raise ModelError(f"the {name} model is for another vehicle: {other}")


def sensor_for(steering: Any, space: OmplSpace) -> Callable[[Array], Array] | None:
    """Return what reads the ranges at a state, if a steering is a policy."""
    if not getattr(steering, "senses", False):
        return None
    anywhere = space.bounds.mean(axis=1)
    problem = control.problem_in(space, anywhere, anywhere, 1.0)
    return declared("local_planners.steering.sensor:RangeSensor")(problem, steering)


class SteeredExtensions:
    """Chooses each extension's target, and replaces its random control by the steering's.

    It listens to the propagator, and is the source of all of RRT's samples.

    Args:
        steering: The model, or the user's object.
        planner: The script's, with its problem definition.
        space: Its space.
        samples: The attached sampler's states, or None.
        random_share: The share of targets toward which the control stays random.
        seed: Seeds the targets.

    Attributes:
        leads: Whether the planner is RRT, which follows whole rollouts.
        blocked: To be set when a state of the present extension is found invalid.
        random: How many extensions were left to a random control.
    """

    def __init__(
        self,
        steering: Any,
        planner: Any,
        space: OmplSpace,
        samples: SampleSource | None,
        random_share: float,
        seed: int,
    ) -> None:
        si = space.si
        self._steering, self._sensor = steering, sensor_for(steering, space)
        self._space, self._samples, self._random_share = space, samples, random_share
        self.rng, self.leads = np.random.default_rng([seed, 3]), isinstance(planner, oc.RRT)
        goal = planner.getProblemDefinition().getGoal()
        self._goal = goal if can_sample(goal) and goal.maxSampleCount() else None
        self._goal_share = planner.getGoalBias() if self.leads else _GOAL_SHARE
        self._limits, self._scratch = control.control_limits(si).T, si.allocState()
        self._durations = least, most = si.getMinControlDuration(), si.getMaxControlDuration()
        self._horizon, self._hold = _LONGEST_HOLDS * most, least
        if isinstance(signature := getattr(steering, "signature", None), DynamicsSignature):
            seconds = signature.steering_radius / signature.speed
            self._horizon = math.ceil(seconds / si.getPropagationStepSize())
            self._hold = min(max(round(self._horizon / _DECISIONS), least), most)
        self._sample = self._target = space.bounds.mean(axis=1)
        self._end: list[float] | None = None  # Of the last steered extension.
        self._is_steering = self._must_decide = self._is_goal = self.blocked = False
        self._steps = self._nearest_at = self._misses = self._pause = self.random = 0
        self._first_gap = self._least_gap = math.inf

    def begin(self) -> None:
        """Prepare the planner's next extension."""
        end = None if self._end is None or self.blocked else np.array(self._end)
        if not (self.leads and self._is_steering):
            self._aim()
        elif end is not None and self._goes_on(end):
            self._sample = end
        elif self._gained() and end is not None and self._goal and not self._is_goal:
            self._aim(from_node=end)
        else:
            self._aim()
        self._must_decide, self._end = self._is_steering, None
        if self.leads:
            hold = self._durations[0] if self._is_goal else self._hold
            durations = (hold, hold) if self._is_steering else self._durations
            self._space.si.setMinMaxControlDuration(*durations)

    def finish(self) -> None:
        """Give the space its own durations back."""
        self._space.si.setMinMaxControlDuration(*self._durations)
        self._is_steering = self._must_decide = False

    def draw(self) -> Array:
        """Return the state whose nearest node RRT is to extend."""
        return self._sample

    def before_step(self, state: Any, drawn: Any) -> None:
        if not self._must_decide:
            return
        self._must_decide, source = False, np.array(self._space.read(state))
        given = [source[None].copy(), self._target[None].copy()]
        if self._sensor:
            given[1:] = given[1][:, :2], self._sensor(source)[None]
        shape = (1, self._limits.shape[1])
        u = shaped_answer(self._steering.control(*given), shape, "the steering's control")[0]
        if not self._steps and self.leads:
            self._first_gap = self._least_gap = self._gap(source)
        self.blocked = not np.isfinite(u).all()  # Which ends the rollout, after the random control.
        if self.blocked:
            self.random += 1
        else:
            control.filled(drawn, np.minimum(np.maximum(u, self._limits[0]), self._limits[1]))

    def after_step(self, result: Any) -> None:
        if self._is_steering and self.leads:
            self._end = self._space.read(result)

    def _aim(self, from_node: Array | None = None) -> None:
        """Choose a new target. Given a node that a rollout has reached, that is the goal."""
        space, rng = self._space, self.rng
        to_goal = from_node is not None or rng.random() < self._goal_share
        self._is_goal = to_goal and self._goal is not None
        if self._goal and to_goal:
            self._goal.sampleGoal(self._scratch)
            self._target = np.array(space.read(self._scratch))
        else:
            learned = self._samples.draw() if self._samples else None
            self._target = space.sample(1, rng)[0] if learned is None else learned
        self._sample = self._target if from_node is None else from_node
        self._is_steering = not self._pause and rng.random() >= self._random_share
        self._pause, self._steps, self._nearest_at = max(self._pause - 1, 0), 0, 0
        self.random += not self._is_steering

    def _goes_on(self, end: Array) -> bool:
        """Note how far the rollout has come, and say whether it is worth another decision."""
        self._steps += self._space.si.getMinControlDuration()
        if (gap := self._gap(end)) < self._least_gap:
            self._least_gap, self._nearest_at = gap, self._steps
        most = self._horizon * (_TOWARD_GOAL if self._is_goal else 1)
        arrived = not self._is_goal and gap < _ARRIVED * self._space.extent
        stalled = self._steps - self._nearest_at > _PATIENCE * self._horizon
        return self._steps < most and not (arrived or stalled)

    def _gained(self) -> bool:
        """Say whether the rollout came nearer. The longer none has, the longer steering pauses."""
        gained = self._least_gap < _GAIN * self._first_gap
        self._misses = 0 if gained else self._misses + 1
        self._pause = min(max(self._misses - _FORGIVEN, 0), _LONGEST_PAUSE)
        return gained

    def _gap(self, state: Array) -> float:
        if self._sensor:  # A policy aims at a position.
            return math.dist(state[:2], self._target[:2])
        return self._space.distance(state, self._target)
