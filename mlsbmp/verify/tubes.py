"""Proving curves in joint space free.

Bezier curves lie in the hull of their control points, and so in a tube around the chord from the
first point to the last. The verifier proves such tubes: long ones, around many curves, where there
is room, and ever shorter and thinner ones where that fails.
"""

import ctypes
import math
from dataclasses import replace

import numpy as np

from mlsbmp.geometry.vectors import copy, fetch
from mlsbmp.native.calls import MotionCheck, ask_python, call_kernel, python_check
from mlsbmp.native.kernels import INT, OUT_ROW, ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles, view
from mlsbmp.protocols import Array
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.proof import ArmWorld, lower_margin, measure_motion
from mlsbmp.verify.validator import Fault
from mlsbmp.verify.verifier import Verifier

THIN = 4e-5
"""The half width in each joint below which a tube is not split: 0.1 mm at a large arm's hand."""
_WIDE = 3e-3  # The half width above which a tube is not worth trying.
_MOST_HALVINGS, _MOST_TUBES = 40, 1_000_000
_FREE, _BLOCKED, _WILD = range(3)


class Tubes(Struct):
    """A check of tubes, and where it has failed."""

    _fields_ = (
        ("check", POINTER(MotionCheck)),
        ("widths", POINTER(F64)),  # Where the check reads a tube's half widths.
        ("dimension", I64),
        ("widest", F64),
        ("thinnest", F64),
        ("chords", I64),  # Whether the line between the ends of each curve has to be free too.
        ("world", POINTER(ArmWorld)),
        ("measures", I64),  # Whether the check is that world's, and its margins may be lowered.
        ("tight", POINTER(F64)),  # The state at which a margin was lowered last, or a tube failed.
        ("left", I64),  # How many more tubes may be split.
        ("curve", I64),
        ("first", F64),  # The part of that curve which the failed tube was around.
        ("span", F64),
    )


@routine
def _measure(tubes: Ptr, points: Ptr, count: int) -> float:
    """Write the half widths of the tube around some points, and return the greatest."""
    d, widths, square, widest = tubes.dimension, tubes.widths, 1e-300, 0.0
    last = points + (count - 1) * d
    for k in range(d):
        widths[k], square = 0.0, square + (last[k] - points[k]) ** 2
    for i in range(1, count - 1):
        point, along = points + i * d, 0.0
        for k in range(d):
            along += (point[k] - points[k]) * (last[k] - points[k])
        along = min(max(along / square, 0.0), 1.0)
        for k in range(d):
            widths[k] = max(widths[k], abs(point[k] - points[k] - along * (last[k] - points[k])))
    for k in range(d):
        widest = max(widest, widths[k])
    return widest


@routine
def _free(tubes: Ptr, a: Ptr, b: Ptr, is_final: bool) -> bool:
    """Check a tube. If no thinner one will follow, lower the margins as far as need be."""
    while not call_kernel(tubes.check.function, tubes.check.subject, a, b):
        if not (is_final and tubes.measures):
            return False
        for k in range(tubes.dimension):
            tubes.tight[k] = a[k] + tubes.world.fraction * (b[k] - a[k])
        if not lower_margin(tubes.world):
            return False
    return True


@inline
def _line_free(tubes: Ptr, a: Ptr, b: Ptr) -> bool:
    for k in range(tubes.dimension):
        tubes.widths[k] = 0.0
    return _free(tubes, a, b, True)


@routine
def _halve(tubes: Ptr, curve: Ptr, order: int) -> int:
    """Decide one curve of ``order`` control points, by de Casteljau's halving."""
    d = tubes.dimension
    size = order * d
    stack, spans = stack_doubles((_MOST_HALVINGS + 1) * size), stack_doubles(_MOST_HALVINGS + 1)
    tubes.first, tubes.span = 0.0, 1.0
    if tubes.chords and not _line_free(tubes, curve, curve + (size - d)):
        return _BLOCKED
    copy(curve, stack, size)
    spans[0], top = 1.0, 0
    while top >= 0:
        piece, tubes.span = stack + top * size, spans[top]
        width = _measure(tubes, piece, order)
        is_thin = width <= tubes.thinnest
        if width <= tubes.widest and _free(tubes, piece, piece + (size - d), is_thin):
            tubes.first, top = tubes.first + tubes.span, top - 1
            continue
        tubes.left -= 1
        if is_thin or top == _MOST_HALVINGS or tubes.left < 0:
            return _BLOCKED if is_thin else _WILD
        for level in range(order):  # The second half stays in place, and the first goes on top.
            copy(piece, piece + (size + level * d), d)
            for k in range((order - 1 - level) * d):
                piece[k] = (piece[k] + piece[k + d]) / 2
        spans[top] = spans[top + 1] = tubes.span / 2
        top += 1
    return _FREE


@routine
def prove_curves(tubes: Ptr, points: Ptr, count: int, degree: int) -> int:
    """Decide curves of which each begins at the last control point of the one before."""
    d, first, run = tubes.dimension, 0, 8
    while first < count:
        run, begin = min(run, count - first), points + first * degree * d
        width = _measure(tubes, begin, run * degree + 1)
        if run > 1 and width > tubes.widest:
            run = max(int(0.9 * run * math.sqrt(tubes.widest / width)), 1)
        elif width <= tubes.widest and _free(tubes, begin, begin + run * degree * d, False):
            first, run = first + run, 2 * run if 3 * width < tubes.widest else run + 1
        elif run > 1:
            if tubes.measures:  # If a state of the curve is too near, no thinner tube can help.
                state = begin + int(tubes.world.fraction * run + 0.5) * degree * d
                for k in range(d):
                    tubes.widths[k] = 0.0
                before = fetch(tubes.world.margins)
                measure_motion(tubes.world, tubes.check, state, state)
                if fetch(tubes.world.margins) != before:
                    copy(state, tubes.tight, d)
            run //= 2
        else:
            tubes.curve = first
            verdict = _halve(tubes, begin, degree + 1)
            if verdict:
                return verdict
            first, run = first + 1, 2
    return _FREE


@kernel(Tubes, ROWS, INT, ROWS, OUT_ROW)
def _prove(tubes: Ptr, points: Array, degree: int, limits: Array, past: Array) -> int:
    """Decide the curves before the first control point that is past the limits, and write that."""
    states, d, count = data(points), tubes.dimension, 0
    while count < points.size and limits[count % d, 0] <= states[count] <= limits[count % d, 1]:
        count += 1
    past[0] = count // d
    return prove_curves(tubes, states, (count // d - 1) // degree, degree)


KERNELS = (_prove, ask_python)


class CurveProver:
    """Proves curves on a verifier, and under a constraint. Use one per thread.

    Attributes:
        tight_state: The (d,) state at which a proof last failed, or lowered a margin.
    """

    def __init__(self, verifier: Verifier, constraint: Constraint | None) -> None:
        load(*KERNELS)
        self.verifier, self.constraint, d = verifier, constraint, len(verifier.robot.bounds)
        self._widths = np.zeros((2, d))
        self.tubes = Tubes(None, view(F64, self._widths[1]), d, _WIDE, THIN)
        self.tubes.check = ctypes.pointer(verifier.motion_check)
        self.tubes.world = ctypes.pointer(verifier.world)
        self.tight_state = np.zeros(d)
        self.tubes.tight = view(F64, self.tight_state)
        self._tube = view(F64, self._widths)
        self._broken: Fault | None = None

    def fault(self, points: Array, degree: int, thin: float = THIN) -> Fault | None:
        """Return the first fault of some curves, or of the lines between their ends.

        The verifier's margins are lowered toward its floors as far as that takes.

        Args:
            points: The (n * degree + 1, d) control points of n curves in a row. The first is free.
            degree: Their degree.
            thin: The half width of a tube that is not split further.
        """
        return self._fault(points, degree, thin, True)

    def bend_is_free(self, points: Array) -> bool:
        """Say whether the parabola of (3, d) control points is proven free, with some room."""
        self.verifier.restore(measuring=False)
        return not self._fault(points, 2, 4 * THIN, False)

    def _fault(self, points: Array, degree: int, thin: float, chords: bool) -> Fault | None:
        verifier, tubes, past = self.verifier, self.tubes, np.empty(1)
        world, limits = verifier.world, verifier.robot.accepted
        tubes.thinnest, tubes.chords, tubes.measures, tubes.left = thin, chords, 1, _MOST_TUBES
        world.tube, world.widened = self._tube, 1
        try:
            verdict = _prove(tubes, points, degree, limits, past)
        finally:
            world.widened, self._widths[1] = 0, 0.0
        fault = _placed(tubes, verdict, verifier.last_contact(0)) if verdict else None
        if not fault and (row := int(past[0])) < len(points):
            fault = verifier.limit_fault(points[row : row + 1])
            fault = fault and replace(fault, edge=max(row - 1, 0) // degree)
        if self.constraint is None:
            return fault
        before = points[: fault.edge * degree + 1] if fault else points
        return self._breach(before, degree, thin, chords) or fault

    def _breach(self, points: Array, degree: int, thin: float, chords: bool) -> Fault | None:
        """Return the first place at which curves break the constraint."""
        constraint, widths, d = self.constraint, self._widths[1], self.tubes.dimension
        assert constraint

        def keeps(a: Array, b: Array) -> bool:
            self._broken = constraint.tube_fault(a, b, widths)
            return not self._broken

        widest = _WIDE if constraint.is_proven else thin
        tubes = Tubes(None, self.tubes.widths, d, widest, thin, chords, left=_MOST_TUBES)
        tubes.check = ctypes.pointer(python_check(keeps, d))
        verdict = _prove(tubes, points, degree, self.verifier.robot.accepted, np.empty(1))
        widths[:] = 0.0
        return _placed(tubes, verdict, self._broken) if verdict else None


def _placed(tubes: Tubes, verdict: int, fault: Fault | None) -> Fault:
    """Return a failed tube's fault as one of its curve."""
    if verdict == _WILD or fault is None:
        return Fault("it swings too wildly to be proven", None, tubes.curve)
    return replace(fault, edge=tubes.curve, fraction=tubes.first + fault.fraction * tubes.span)
