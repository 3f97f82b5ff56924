"""Timing a script's queries three ways: in stock OMPL, with ``attach`` alone, and with a proxy."""

import contextlib
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from ompl import base as ob
from ompl import control as oc
from ompl import geometric as og

from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.interceptor import validator_in_force
from mlsbmp.bridge.projections import keep_projection
from mlsbmp.bridge.script_problem import SetupProblem
from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.bridge.stock import setup_in, silenced
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.errors import Error
from mlsbmp.protocols import Array, Proxy
from mlsbmp.training.cell import Cell

_MOST_QUERIES, _DRAWS = 30, 50  # And the draws for a query's free ends.
_LEAST_LIMIT = 0.5  # Seconds for one solve.
_MOTIONS, _STATES = 8, 16  # For the time of a state: so many motions, and so many checks on each.


class Timed(NamedTuple):
    """One way through one query: ``attach``, ``solve`` and ``simplifySolution``."""

    seconds: float
    solved: bool


class Heat(NamedTuple):
    """One query, all three ways."""

    stock: Timed
    attach: Timed
    proxy: Timed


class Flawless:
    """A proxy that takes as long as a model, and is as right as the checker that it asks.

    Attributes:
        spent: The seconds in that checker, which a model would not spend.
    """

    def __init__(self, model: Proxy, is_free: Callable[[Array], bool]) -> None:
        self._model, self._is_free, self.spent = model, is_free, 0.0

    def clearance(self, q: Array) -> Array:
        self._model.clearance(q)
        began = perf_counter()
        answers = np.where([*map(self._is_free, q)], 1.0, -1.0)
        self.spent += perf_counter() - began
        return answers


class Race:
    """Runs ``RRTConnect`` and ``simplifySolution`` on a cell, in setups of its own.

    Args:
        cell: The checker, and where its obstacles may be.
        source: What ``train`` was given. If that is a setup with a query, the query is used.
        seed: Seeds the arrangements and the drawn queries.
    """

    def __init__(self, cell: Cell, source: Any, seed: int) -> None:
        self._cell, self._source, self._rng = cell, source, np.random.default_rng([seed, 4])
        space = cell.space
        if not isinstance(space, OmplSpace):
            space = OmplSpace(ob.SpaceInformation(box_space(space.bounds)))
        self._states = space

    def heats(self, proxy_at: Callable[[Array], Proxy], seconds: float) -> list[Heat]:
        """Timed queries for about some seconds. There are none where a proxy cannot be attached.

        Args:
            proxy_at: Returns the proxy for some poses of the movable obstacles.
            seconds: No query begins after these, and a ``solve`` gets about a third of them.
        """
        states, heats = self._states, list[Heat]()
        if isinstance(states.si, oc.SpaceInformation):
            return heats
        limit, deadline, given = max(seconds / 3, _LEAST_LIMIT), None, self._scripts_query()
        keep_projection(states.ompl_space)
        with silenced(), contextlib.suppress(Error):
            for _ in range(_MOST_QUERIES):
                self._cell.arrange(poses := self._cell.poses(self._rng))
                if (ends := self._drawn_query() if given is None else given) is not None:
                    ways: list = [None, {}, {"proxy": proxy_at(poses)}]
                    if deadline is None:  # The first use loads compiled code.
                        for components in ways[1:]:
                            self._run(ends[[0, 0]], components, limit)
                        deadline = perf_counter() + seconds
                    heats.append(Heat(*(self._run(ends, way, limit) for way in ways)))
                if deadline is not None and perf_counter() > deadline:
                    break
        return heats

    def state_seconds(self, proxy_at: Callable[[Array], Proxy]) -> tuple[float, float]:
        """Return the seconds for one state of a motion: of the checker, and of a proxy.

        The proxy gets each motion in one call, as it does from ``attach``.
        """
        cell, space = self._cell, self._states
        cell.arrange(poses := cell.poses(self._rng))
        test = cell.state_test(space)
        scorer = ProxyScorer(proxy_at(poses), space, np.empty((0, space.dimension)))
        checks, scores = [], []
        for _ in range(_MOTIONS):
            along = space.along(*(ends := space.clipped(cell.query(self._rng))))
            began = perf_counter()
            scorer.motion_free(*ends)
            scores.append((perf_counter() - began) / len(along))
            some = [*map(space.to_state, along[:: 1 + len(along) // _STATES])]
            began = perf_counter()
            for state in some:
                test(state)
            checks.append((perf_counter() - began) / len(some))
        return float(np.median(checks)), float(np.median(scores))

    def _scripts_query(self) -> Array | None:
        if isinstance(self._source, og.SimpleSetup):
            with silenced(), contextlib.suppress(Error):  # It may have no start and goal yet.
                problem = SetupProblem(self._source)
                return np.array([problem.start, problem.goal])
        return None

    def _drawn_query(self) -> Array | None:
        cell = self._cell
        drawn = (cell.space.clipped(cell.query(self._rng)) for _ in range(_DRAWS))
        return next((ends for ends in drawn if min(map(cell.measure, ends)) > 0), None)

    def _run(self, ends: Array, components: dict[str, Any] | None, limit: float) -> Timed:
        """Time one query, with some components attached; or given None, without ``attach``."""
        setup = setup_in(self._states, *ends)
        si, states = setup.getSpaceInformation(), self._states
        setup.setStateValidityChecker(self._cell.state_test(states))
        # One of OMPL's own would go round this setup's checker.
        if self._cell.is_ompls and not _is_ompls(motions := validator_in_force(states.si)):
            si.setMotionValidator(motions)
        setup.setPlanner(og.RRTConnect(si))
        setup.setup()
        proxy = (components or {}).get("proxy")
        began = perf_counter() - getattr(proxy, "spent", 0.0)
        if components is not None:
            attach(setup, **components)
        setup.solve(limit)
        if solved := setup.haveExactSolutionPath():
            setup.simplifySolution(limit)
        return Timed(perf_counter() - getattr(proxy, "spent", 0.0) - began, solved)


def _is_ompls(validator: Any) -> bool:
    return validator is None or type(validator).__module__.startswith("ompl.")
