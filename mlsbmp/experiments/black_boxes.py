"""Recognising a problem whose checker is a user's code, which may change as it is called.

Such a problem is told by its code and data, and by its checker's answers to fixed questions, which
also reach a scene that lies in a library or a file. What the questions themselves change, such as a
counter, a cache or a last pose, is the checker's working state and does not count.
"""

import itertools
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.seeds import global_seeds
from mlsbmp.experiments.identity import Inventory, described, fingerprint, is_told_by_fields
from mlsbmp.geometry.space import Space
from mlsbmp.models.file import digest
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Validator

_STATES, _BORDERS, _HALVINGS, _MOTIONS, _UNSEEN = 128, 12, 8, 4, 8
_ON_OBSTACLES = 256


def is_black_box(problem: Any) -> bool:
    """Say whether a problem's checks are made by a user's code."""
    is_open = not isinstance(problem, Problem) or is_told_by_fields(type(problem))
    return not is_open and problem.is_black_box and not problem.kinodynamic


def identity(problem: Any, stored: str | None = None) -> str:
    """Return the text by which a folder knows a problem: the ``stored`` one, if that still fits."""
    if not is_black_box(problem):
        return fingerprint(problem)

    subject = [problem]
    if Inventory.of(problem).meets_library:  # The code that has built its scene may show more.
        subject.append(getattr(problem, "maker", None))

    def text(answers: str, state: list[str]) -> str:
        rest = described(subject, inventory=Inventory(state))
        return json.dumps({"digest": digest(answers, rest), "state": state})

    is_alike = stored is not None and stored.startswith('{"digest"')
    if is_alike and stored == text(behaviour(problem), json.loads(stored or "")["state"]):
        return stored or ""
    before = Inventory.of(subject)
    answers = behaviour(problem, _UNSEEN)
    return text(answers, before.changed_in(Inventory.of(subject)))


def behaviour(problem: Problem, unseen: int = 0) -> str:
    """Return a fingerprint of a black box's query, and of its answers about some fixed states.

    Args:
        problem: The black box.
        unseen: How many random states to ask about as well, which no cache can hold yet.
    """
    problem = problem.with_margin(0.0)
    space, validator = problem.space, problem.query_validator()
    with global_seeds(0):  # For a checker that draws random numbers.
        answers, blocked = _answers(space, validator)
        answers.append(_passes(validator.state_fault, problem.start))
        for state in space.sample(unseen, np.random.default_rng()):
            _passes(validator.state_fault, state)
        for state in (*blocked[:1], problem.start):  # So that any record of the last call is alike.
            _passes(problem.query_validator().state_fault, state)
    query: list = getattr(problem, "query_numbers", list)()
    others = space.sample(3, np.random.default_rng(0))
    distances = [f"{space.distance(problem.start, state):.6g}" for state in others]
    return digest(answers, distances, described([problem.start, space.bounds, query]))


def obstacles(problem: Problem) -> str:
    """Return a fingerprint of a black box's answers, which all queries in its scene share."""
    problem = problem.with_margin(0.0)
    space, validator, rng = problem.space, problem.query_validator(), np.random.default_rng(1)
    with global_seeds(0):
        answers, blocked = _answers(space, validator)
        # Uniform states miss a door in a thin wall. Steps between blocked ones stay in the wall.
        for state in space.sample(_ON_OBSTACLES, rng):
            if len(blocked) >= 3:
                a, b, c = (blocked[k] for k in rng.integers(len(blocked), size=3))
                stepped = space.clipped((a + rng.uniform(-1, 1) * (b - c))[None])[0]
                state = stepped if np.isfinite(stepped).all() else state
            answers.append(_passes(validator.state_fault, state))
            blocked += [] if answers[-1] else [state]
    return digest(answers, space.description())


def _answers(space: Space, validator: Validator) -> tuple[list[bool], list[Array]]:
    """Ask about some fixed states. Return the answers, and the states that are blocked."""
    states = space.sample(_STATES, np.random.default_rng(0))
    answers = [_passes(validator.state_fault, state) for state in states]
    free = list(itertools.compress(states, answers))
    blocked = [state for state, passes in zip(states, answers, strict=True) if not passes]
    # Closing in on the obstacles' borders shows a move that is too small for the states above.
    for inside, outside in itertools.islice(zip(blocked, free, strict=False), _BORDERS):
        for _ in range(_HALVINGS):
            middle = space.clipped((inside + outside)[None] / 2)[0]
            answers.append(_passes(validator.state_fault, middle))
            inside, outside = (inside, middle) if answers[-1] else (middle, outside)
    if getattr(validator, "resolution", None) is None:  # A motion is more than its states.
        motions = itertools.islice(itertools.pairwise(free), _MOTIONS)
        answers += [_passes(validator.fault, np.array(motion)) for motion in motions]
    return answers, blocked


def _passes(fault: Callable[[Array], Any], asked: Array) -> bool:
    try:
        return not fault(asked)
    except Exception:  # It will fail in the runs too, and those say why.
        return False


def memory_of(problem: Any) -> Callable[[], int]:
    """Return a function that says how much a problem's code holds in lists, caches and the like."""
    gauges = Inventory.of(problem).gauges if is_black_box(problem) else []
    return lambda: sum(gauge() for gauge in gauges)
