"""The interface of work that runs in parallel, and the record of a task that failed."""

import math
from dataclasses import dataclass
from typing import Any


class Job:
    """Work that comes in small, picklable tasks.

    Attributes:
        megabytes: How much a task's process may grow; None is a fair share of the free memory.
        needs_new_process: Set by a task that has left something which the next must not inherit.
    """

    megabytes: float | None = math.inf
    needs_new_process = False

    def parts(self) -> dict[str, Any]:
        """Return the user's objects in it, by the words with which an error is to name each."""
        return {}

    def prepare(self) -> None:
        """Compile and load, once on each machine, what forked workers should inherit."""

    def seconds(self, task: Any) -> float:
        """Return after how long a task counts as hung."""
        return math.inf

    def __call__(self, task: Any) -> Any:
        raise NotImplementedError

    def failed(self, task: Any, failure: "Failure") -> Any:
        """Return the result to record for a failed task. It is called in the worker's parent."""
        return failure


@dataclass(frozen=True)
class Failure:
    """Why a task has no result.

    Attributes:
        kind: ``error``, ``crashed``, ``hung`` or ``memory``.
        error: The exception, if there was one that can be sent.
    """

    kind: str
    message: str
    seconds: float
    error: BaseException | None = None
