"""Giving a query's path more clearance, wherever its ends and the passage allow it."""

import numpy as np

from mlsbmp._support.values import shallow_copy
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.planners.motion.shaping import Shaper, levels_for, place_on, states_at
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.protocols import Array
from mlsbmp.timing.corners import without_noise
from mlsbmp.verify.clearance import comfort_of
from mlsbmp.verify.constrained import verifier_in
from mlsbmp.verify.proof import RUNG
from mlsbmp.verify.verifier import Verifier

ENOUGH_COMFORT = 0.65
"""Below this, tight edges are searched anew on exact checks."""

_PUSHES, _IN_VAIN = 7, 2  # The most times that a path is shaped; and in a row without a gain.
_SURE_SHARES, _SAMPLES = (RUNG**2, RUNG**4), 1000  # Of the clearance, for those searches.
_KEPT_EDGES = 1, 2, 4
_STRAIGHT = 5e-4  # Waypoints that are so near to the line between two others are left out.


def free_part(query: Query) -> Array:
    """Return the waypoints of a query's solution that are not those of a retreat or an approach."""
    fields = query.solution.fields()
    path, start = fields["path"], query.start
    first = max(
        (b for a, b, _ in fields.get("lines", ()) if not a and (path[b] == start).all()), default=0
    )
    last = min((a for a, _, _ in fields.get("lines", ()) if a >= first), default=len(path) - 1)
    return path[first : last + 1]


def make_room(query: Query) -> None:
    """Replace a solution by one with more clearance, as far as it lacks some and that is found."""
    verifier = verifier_in(query.validator)
    if not (isinstance(verifier, Verifier) and verifier.measures):
        return
    if (roomiest := _Roomiest(query, verifier)).comfort < 0:  # Its proof has run out of time.
        return
    for wanted in levels_for(query.problem):
        if roomiest.comfort < 1 and len(path := free_part(query)) > 1 and not query.budget.spent():
            _shape_for(query, path, wanted, roomiest)
            query.lap("repair")
    for share in _SURE_SHARES:
        if roomiest.comfort < ENOUGH_COMFORT and not query.budget.spent():
            _search_for(query, share * query.problem.comfort, verifier, roomiest)
            query.lap("repair")


def _search_for(query: Query, wanted: float, verifier: Verifier, roomiest: "_Roomiest") -> None:
    """Replace the tight edges by searches on exact checks, for where the proxy is too coarse."""
    found, path = verifier.measured(query.solution.fields()["path"]), free_part(query)
    if not found or (margin := min(wanted, *found.ends)) <= max(
        min(found.margins), query.problem.margin
    ):
        return
    problem = shallow_copy(query.problem, margin=margin, comfort=0.0, start=path[0])
    validator, ends = problem.query_validator(query.budget.spent), path[[0, -1]]
    if any(map(validator.state_fault, ends)):
        return
    budget = Budget(query.budget.spent, _SAMPLES)
    with Query(problem, validator, Endpoints(query.space, ends), budget, query.seed) as inner:
        trees = TreeSearch(inner)
        if verified(trees, None, path) is not None or trees.exact_attempt(_SAMPLES):
            roomiest.offer(inner.solution.fields()["path"], exactly=True)
    query.exact_checks += validator.checks


def _shape_for(query: Query, path: Array, wanted: float, roomiest: "_Roomiest") -> None:
    shaper = Shaper(query.problem, query.space.bounds, wanted, query.budget.spent)
    shape, in_vain = shaper.shaped(path), 0
    shaped, first, tights = shape.points.copy(), roomiest.comfort, []
    for _ in range(_PUSHES):
        before = roomiest.comfort
        comfort, tight = roomiest.offer(shape.points)
        in_vain = (in_vain + 1) * (0 <= comfort <= before)
        if comfort >= 1 or tight is None or in_vain > _IN_VAIN or query.budget.spent():
            break
        tights.append(tight)
        shape.push_away(tight, wanted * (1 - max(comfort, 0.0)))
    # Where the proxy is too coarse for a passage, the path's own way through it is kept.
    for edges in _KEPT_EDGES if tights and not roomiest.is_new else ():
        if roomiest.offer(_spliced(shaped, path, tights[0], edges))[0] >= first:
            break


class _Roomiest:
    """Keeps the path with the most comfort as a query's solution."""

    is_new = False

    def __init__(self, query: Query, verifier: Verifier) -> None:
        self._query, self._verifier = query, verifier
        self.comfort = self._rated(query.solution.fields()["path"])

    def _rated(self, whole: Array) -> float:
        found, wanted = self._verifier.measured(whole), self._query.problem.comfort
        return comfort_of(found.margins, found.ends, wanted) if found else -1.0

    def offer(self, path: Array, exactly: bool = False) -> tuple[float, Array | None]:
        """Return a path's comfort, or -1 if invalid; and its tightest state if not on a line."""
        self._query.lap("repair")
        kept = without_noise(path, -1.0 if exactly else _STRAIGHT)
        kept = np.vstack([kept[: max(len(kept) - 1, 1)], path[-1]])
        whole, before, _ = self._query.endpoints.extended(kept)
        comfort, (edge, fraction) = self._rated(whole), self._verifier.tightest
        # Where one tight place cannot be avoided, a shaped path has more room everywhere else.
        is_better = comfort > self.comfort or (comfort == self.comfort and not self.is_new)
        if is_better and not self._query.offer(kept, replaces=True):
            self.comfort, self.is_new = comfort, True
        if not before <= edge < before + len(kept) - 1:
            return comfort, None
        return comfort, states_at(whole, np.array([edge + fraction]))[0]


def _spliced(shaped: Array, path: Array, tight: Array, edges: int) -> Array:
    """Return a shaped path with the part of another in it, for some edges around a state."""
    at = round(place_on(shaped, tight))
    first, last = max(at - edges, 1), min(at + edges, len(shaped) - 2)
    begin, end = sorted(place_on(path, shaped[k]) for k in (first, last))
    places = np.array([begin, *range(int(begin) + 1, int(end) + 1), end])
    return np.vstack([shaped[:first], states_at(path, places), shaped[last + 1 :]])
