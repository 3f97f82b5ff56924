"""``rrt-connect``: RRT-Connect (Kuffner and LaValle 2000) on exact checks, without learning."""

from mlsbmp.planners.core.query import Query

_FIRST_SAMPLES = 8192


def exact_attempt(query: Query, samples: int) -> bool:
    """Search once on exact checks, offer what is found, and say whether that was valid."""
    check = query.validator.motion_check
    if (path := query.search(check, samples)) is None:
        return False
    return query.offer_shortened(query.improved(check, path), path)


def rrt_connect(query: Query) -> None:
    """Search afresh with ever more samples."""
    query.lap("prepare")
    samples = _FIRST_SAMPLES
    while not (exact_attempt(query, samples) or query.exhausted):
        samples *= 2
