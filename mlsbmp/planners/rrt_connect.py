"""``rrt-connect``: RRT-Connect (Kuffner and LaValle 2000) on exact checks, without learning."""

from mlsbmp.planners.query import Query
from mlsbmp.protocols import Array

_FIRST_SAMPLES = 8192


def exact_attempt(query: Query, samples: int) -> Array | None:
    """Search once on the truth, and return a verified path."""
    check = query.truth.motion_check
    if (path := query.search(check, samples)) is None:
        return None
    return query.first_valid(query.improved(check, path), path)


def rrt_connect(query: Query) -> Array | None:
    """Search afresh with ever more samples."""
    query.lap("prepare")
    samples = _FIRST_SAMPLES
    while (path := exact_attempt(query, samples)) is None and not query.exhausted:
        samples *= 2
    return path
