"""A timed course from rest to rest, and how good it is."""

from dataclasses import dataclass

import numpy as np

from mlsbmp.goals.lines import Line
from mlsbmp.planners.motion.routes import Ends
from mlsbmp.planners.motion.shaping import Shape
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Refusal
from mlsbmp.result import Status
from mlsbmp.timing.course import Course, floors_below
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.proven import Draft, Timer
from mlsbmp.timing.section import TooTightError
from mlsbmp.timing.torques import OverloadError
from mlsbmp.verify.clearance import comfort_of

COMFORTABLE = 0.8
"""The share of the clearance that is wanted with which a motion is not made slower for more."""


@dataclass
class Motion:
    """A timed course.

    Attributes:
        ends: Its ends.
        course: The course.
        draft: Its timing.
        shape: The curve of its free part, if that has been shaped.
        is_proven: Whether it is valid. Only then do the next two say anything.
        comfort: How well its clearance does, from 0 to 1.
        clearance: That clearance.
    """

    ends: Ends
    course: Course
    draft: Draft
    shape: Shape | None = None
    is_proven: bool = False
    comfort: float = 0.0
    clearance: float = 0.0

    @classmethod
    def rounded(cls, ends: Ends, course: Course, limits: Limits, wanted: float) -> "Motion":
        """Return the proven motion along a valid path, which keeps most of the path's clearance."""
        verifier = ends.verifier
        if verifier.wanted[0] > verifier.floors[0] and (measured := verifier.measured(course.path)):
            verifier.require(floors_below(measured, verifier.floors, wanted), measured.margins)
        motion = cls(ends, course, Timer(course, limits).quickest())
        motion.prove(wanted)  # Another candidate may have been measured last.
        return motion

    def prove(self, wanted: float) -> bool:
        """Say whether it is valid, and measure its clearance beside the one that is wanted."""
        self.is_proven = not next(self.course.faults(self.draft.controls, self.draft.places), None)
        if self.is_proven:
            margins = (*self.ends.verifier.world.margins,)
            self.comfort = comfort_of(margins, self.ends.clearances, wanted)
            self.clearance = min(margins)
        return self.is_proven

    @property
    def cost(self) -> float:
        """Its periods, and more for as much clearance as it lacks, or is expected to lack."""
        lack = self.shape.nearness if self.shape else 0.0
        if self.is_proven:
            lack = max(COMFORTABLE - self.comfort, 0.0)
        return len(self.draft.controls) * (1 + lack)


def cartesian_motion(problem: ArmProblem, line: Line, limits: Limits) -> Motion | Refusal:
    """Return the quickest motion along a Cartesian move from a problem's start, or why none is."""
    validator = problem.query_validator()
    if fault := validator.state_fault(problem.start):
        return Refusal.of_end("start", fault)
    if isinstance(path := line.follow(problem.start, validator.fault), str):
        return Refusal(Status.NO_PATH, path)
    ends = Ends.around(problem, np.vstack([path, path[-1]]), len(path) - 1, (line, None), ())
    try:
        return Motion.rounded(ends, ends.course(path[-1:], 0.0), limits, problem.comfort)
    except OverloadError as error:
        return Refusal(Status.TOO_HEAVY, str(error))
    except TooTightError as error:
        return Refusal(Status.NO_PATH, str(error))
