"""What the checks of planners and of components share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.errors import Error, InputError, unknown
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result
from mlsbmp.testing.judges import has_judge, judge
from mlsbmp.testing.problems import KINDS


class ContractError(Error, AssertionError):
    """A planner or a component has broken a promise.

    Attributes:
        promise: That promise, in words.
    """

    promise = ""


@contextmanager
def promised(promise: str, subject: str) -> Iterator[None]:
    """Report any exception of the block as a promise that some subject has broken."""
    try:
        yield
    except Exception as cause:
        reason = cause if isinstance(cause, AssertionError | Error) else f"it raised {cause!r}"
        error = ContractError(f"{subject} breaks the promise that {promise}: {reason}")
        error.promise = promise
        raise error from cause


def require(holds: Any, otherwise: str | None) -> None:
    """Do as ``assert`` does, also when Python runs with ``-O``."""
    if not holds:
        raise AssertionError(otherwise)


def require_valid(problem: Problem, result: Result, solved: bool = True) -> None:
    """Require that a result is solved, if it has to be, and that a second opinion accepts it."""
    require(result or not solved, f"it ends as {result.status}: {result.message}")
    if has_judge(problem):
        require(not (reason := judge(problem, result)), reason)
    elif result:
        motion = result.path if result.controls is None else result.controls
        fault = problem.validator().fault(motion)
        require(not fault, getattr(fault, "reason", None))


def suited(problems: Any, subject: str, probe: Callable[[Problem], Any]) -> dict[str, Problem]:
    """Return the given problems by name. For None, those of ``KINDS`` that ``probe`` takes.

    Raises:
        InputError: If none is left. The probe refuses a problem with any ``mlsbmp.Error``.
    """
    if problems is None:
        found, reasons = {}, []
        for kind, make in KINDS.items():
            with promised("it takes a problem or says why not", f"{subject}, on {kind!r},"):
                try:
                    probe(problem := make())
                    found[kind] = problem
                except Error as error:
                    reasons.append(f"\n  {kind}: {error}")
        if not found:
            raise InputError(f"{subject} suits no built-in problem; give yours{''.join(reasons)}")
        return found
    listed = problems if isinstance(problems, list | tuple) else [problems]
    if not listed:
        raise InputError("problems is empty, so there is nothing to check")
    found = {}
    for k, given in enumerate(listed):
        if not isinstance(given, str):
            found[f"problem {k}"] = instance(given, Problem, "each of problems")
        elif given in KINDS:
            found[given] = KINDS[given]()
        else:
            raise unknown("kind of problem", given, KINDS)
    return found
