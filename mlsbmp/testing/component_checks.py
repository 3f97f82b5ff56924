"""``check_component``: the promises that every sampler, proxy or other component keeps."""

import copy
import math
from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from mlsbmp._support.values import answer, shallow_copy
from mlsbmp.api import plan
from mlsbmp.errors import InputError, unknown
from mlsbmp.lazy.edge_features import FEATURES
from mlsbmp.local_planners.steering.ranges import RAYS
from mlsbmp.planners.core.choice import choose, takers_of
from mlsbmp.planners.core.components import ROLES, binds, bound, prepare_component
from mlsbmp.planners.core.planner import Planner
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, SoFar
from mlsbmp.samplers.mixture import learns
from mlsbmp.testing.promises import promised, require, require_valid, suited


def check_component(
    role: str,
    component: Any,
    problems: Any = None,
    *,
    planner: Any = None,
    time_limit: float = 60.0,
) -> list[str]:
    """Check that a component or a trained model keeps the promises that ours keep.

    On each problem its answers have to have the shapes of ``mlsbmp.protocols`` and hold no NaN, and
    be the same for the same seed, after other queries, and from a deep copy. It must not change
    its arguments. A planner that uses it has to find a path that the independent ``judge`` accepts.
    How good its guesses are is not checked; an ``Experiment`` measures that.

    Args:
        role: The argument of ``plan`` that it is given as, such as "sampler" or "proxy".
        component: The component, before any ``bind``.
        problems: Easy problems that it was made for; or names of the built-in ones, as in
            ``check_planner``. By default all of those that it does not refuse.
        planner: The planner to try it in. By default the problem's, or another that takes it.
        time_limit: The seconds after which a query counts as unsolved.

    Returns:
        The names of the problems that it was checked on.

    Raises:
        ContractError: At the first broken promise. It is an ``AssertionError``.
        InputError: If the component suits none of the built-in problems.
    """
    if not (isinstance(role, str) and role in ROLES):
        raise unknown("role", role, ROLES)
    subject = f"the {role} {type(component).__name__}"
    with promised("it can be copied", subject):
        unused = copy.deepcopy(component)

    def planner_for(problem: Problem) -> Planner:
        components = {role: copy.deepcopy(unused)}
        given = planner or _planner_that_takes(role, component, problem)
        return choose(given, components, None, problem)

    def probe(problem: Problem) -> None:
        if reason := (tried := planner_for(problem)).unsuited(problem):
            raise InputError(reason)
        tried.bind(problem)

    chosen = suited(problems, subject, probe)
    for name, problem in chosen.items():
        _check_answers(role, component, unused, problem, f"{subject}, on {name!r},")
        with promised("planning with it gives a valid path", f"{subject}, on {name!r},"):
            result = plan(problem, planner_for(problem), time_limit, target_cost=math.inf)
            require_valid(problem, result)
    return list(chosen)


def _planner_that_takes(role: str, component: Any, problem: Problem) -> Any:
    if isinstance(name := getattr(component, "planner", None), str):
        return name
    for taker in takers_of(role, problem):
        tells = taker.reports_checks or not learns(component)
        if tells and not taker.unsuited(problem):
            return taker
    raise InputError(f"no planner takes a {role} for this problem")


def _check_answers(role: str, component: Any, unused: Any, problem: Problem, subject: str) -> None:
    """Check a component's methods. ``unused`` is a copy of it that has seen no query."""

    def answers(given: Any, query: Problem = problem) -> list[Array]:
        prepare_component(given, query)
        calls = _calls(role, bound(role, given, query), query)
        return [answer(method(*arguments), "its answer") for method, arguments, _ in calls]

    def agree(a: list[Array], b: list[Array]) -> bool:
        return all(map(np.array_equal, a, b))

    with promised("it takes the problem", subject):
        prepare_component(fresh := copy.deepcopy(unused), problem)
        calls = list(_calls(role, bound(role, fresh, problem), problem))
    for method, arguments, shape in calls:
        name, before = getattr(method, "__name__", role), copy.deepcopy(arguments)
        with promised("its answers are numbers of the right shape", subject):
            got = answer(method(*arguments), f"the answer of {name}")
            sizes = zip(got.shape, shape, strict=False)
            fits = got.ndim == len(shape) and all(want in (size, None) for size, want in sizes)
            fits |= shape[:1] == (None,) and not got.size
            require(fits, f"{name} returns {got.shape}, not {shape}".replace("None", "any"))
            require(not np.isnan(got).any(), f"{name} returns NaN")
        with promised("it leaves its arguments unchanged", subject):
            pairs = zip(arguments, before, strict=True)
            kept = all(np.array_equal(a, b) for a, b in pairs if isinstance(a, np.ndarray))
            require(kept, f"{name} changes an array")
    with promised("the same seed gives the same answers", subject):
        first = answers(fresh := copy.deepcopy(unused))
        require(agree(first, answers(fresh)), "they differ; take all random numbers from rng")
    if binds(component):
        with promised("one query does not affect the next", subject):
            answers(fresh := copy.deepcopy(unused), _reversed(problem))
            require(agree(first, answers(fresh)), "bind keeps something of an earlier query")
    with promised("it can be copied", subject):
        require(agree(first, answers(component)), "a deep copy gives other answers")


def _reversed(problem: Any) -> Problem:
    """Return the query from the goal to the start, to bind a component to."""
    changed: Any = replace if is_dataclass(type(problem)) else shallow_copy
    return changed(problem, start=problem.goal, goal=problem.start)


def _calls(role: str, component: Any, problem: Problem) -> Iterator[tuple[Any, tuple, tuple]]:
    """Yield each method of a role that it has, with arguments, and the shape of its answer."""
    rng, d = np.random.default_rng(0), problem.space.dimension
    for n in (1, 7):
        q, start, goal = problem.space.sample(n, rng), problem.start.copy(), problem.goal.copy()
        targets, controls = (q[::-1].copy(),), len(getattr(problem.robot, "control_bounds", ()))
        steered = (q[:, :2] + 1, np.ones((n, RAYS))) if getattr(component, "senses", 0) else targets
        so_far = SoFar(np.linspace(0.1, 1, n), np.linspace(9, 8, n), 1.0, 5.0, math.nan)
        methods: dict[str, dict[str, tuple[tuple, tuple]]] = {
            "sampler": {
                "sample": ((n, rng), (None, d)),  # One that rejects draws may return fewer.
                "extend_toward": ((start, goal, 0, rng), (None, None, d)),
            },
            "proxy": {"clearance": ((q,), (n,)), "gradient": ((q,), (n, d))},
            "cost_to_go": {"estimate": ((q, goal), (n,))},
            "steering": {
                "control": ((q, *steered), (n, controls)),
                "duration": ((q, *steered), (n,)),
            },
            "edge_selector": {"score": ((rng.random((n, len(FEATURES))),), (n,))},
            "stop": {"should_stop": ((so_far,), ())},
        }
        for name, (arguments, shape) in methods.get(role, {}).items():
            if hasattr(component, name):
                yield getattr(component, name), arguments, shape
