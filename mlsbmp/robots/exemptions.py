"""Which links may touch, for a robot whose SRDF is missing or silent about it.

Two links are exempt when they are fixed to each other, when a joint joins them, when they touch in
nearly every state, or when they are close neighbours that were drawn to overlap. Unlike MoveIt's
Setup Assistant, we do not exempt a pair just because it touches in the zero pose (on a Panda that
is a real collision) or was never seen to touch (unsafe).
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import one_of
from mlsbmp.errors import InputError, shown
from mlsbmp.geometry.space import Space
from mlsbmp.models.cache import cached
from mlsbmp.robots.sampling import pair_distances
from mlsbmp.robots.skeleton import Skeleton, finite_bounds
from mlsbmp.robots.srdf import LinkPair
from mlsbmp.robots.urdf_joints import Range

_SAMPLES = 400
_ALWAYS, _MOSTLY, _OFTEN = 0.95, 0.5, 0.2  # Shares of the sampled states in which a pair touches.


class Exemptions(NamedTuple):
    """Which links and loads of a robot may touch.

    Attributes:
        pairs: All pairs that may touch.
        by_user: The pairs that ``Robot.from_urdf`` was given as ``exempt``.
        forbidden: Pairs that must not touch, though the default for a load would let them.
    """

    pairs: frozenset[LinkPair]
    by_user: frozenset[LinkPair] = frozenset()
    forbidden: frozenset[LinkPair] = frozenset()


def link_pairs(given: Any, links: Sequence[str]) -> frozenset[LinkPair]:
    """Return a user's ``exempt``, checked."""
    pairs = set()
    for pair in given if np.iterable(given) else [] if given is None else [given]:
        if isinstance(pair, str) or not np.iterable(pair) or len(pair := [*pair]) != 2:
            raise InputError(f"exempt must hold pairs of link names, got {shown(pair)}")
        pairs.add(frozenset(one_of(link, links, "link") for link in pair))
    return frozenset(pairs)


def find_exemptions(skeleton: Skeleton) -> frozenset[LinkPair]:
    """Return the exempt pairs of links."""
    arrays = cached("exemptions-2", skeleton.fingerprint, lambda: {"bodies": _search(skeleton)})
    names = [body.name for body in skeleton.bodies]
    return frozenset(frozenset((names[a], names[b])) for a, b in arrays["bodies"].tolist())


def doubtful_exemptions(
    skeleton: Skeleton, guessed: Iterable[LinkPair], ranges: Mapping[str, Range]
) -> frozenset[LinkPair]:
    """Return the guessed exemptions that tighter joint limits call into doubt.

    Such a pair touches nearly always within the URDF's limits, but seldom within ``ranges``. What
    looked like an overlap in the drawing is then a real contact, which those limits keep away from.
    """
    narrowed = {name for name, ends in ranges.items() if ends != skeleton.limits[name]}
    if not narrowed:
        return frozenset()
    bodies, arm = _bodies(skeleton), skeleton.arm(list(skeleton.limits), {}, [])
    rng, bounds = np.random.default_rng(0), finite_bounds(np.array(list(ranges.values())))
    anywhere, within = skeleton.sample(_SAMPLES, rng), Space(bounds).sample(_SAMPLES, rng)
    doubtful = set()
    for pair in set(guessed) - _joined(skeleton, set(bodies)):
        if len(pair) == 2 and pair <= bodies.keys():
            a, b = sorted(pair)
            pairs = list(itertools.product(bodies[a], bodies[b]))
            if narrowed & skeleton.drivers(skeleton.frame_of[a], skeleton.frame_of[b]):
                before, after = (pair_distances(arm, q, pairs) == 0 for q in (anywhere, within))
                if before.mean() >= _ALWAYS - 0.01 and after.mean() < _MOSTLY:
                    doubtful.add(pair)
    return frozenset(doubtful)


def _bodies(skeleton: Skeleton) -> dict[str, list[int]]:
    """Return the indices of each link's collision bodies."""
    bodies = defaultdict(list)
    for index, body in enumerate(skeleton.bodies):
        bodies[body.name].append(index)
    return bodies


def _search(skeleton: Skeleton) -> np.ndarray:
    """Return one pair of bodies for each exempt pair of links."""
    bodies, arm = _bodies(skeleton), skeleton.arm(list(skeleton.limits), {}, [])
    states = skeleton.sample(_SAMPLES, np.random.default_rng(0))
    bounds = skeleton.bounds(list(skeleton.limits))
    states[:2] = np.clip(0.0, *bounds.T), bounds.mean(axis=1)  # The likely poses of rest.
    joined, exempt = _joined(skeleton, set(bodies)), []
    for a, b in itertools.combinations(bodies, 2):
        pairs = list(itertools.product(bodies[a], bodies[b]))
        apart = len(skeleton.between(skeleton.frame_of[a], skeleton.frame_of[b]))
        if apart and frozenset((a, b)) not in joined:
            touch = pair_distances(arm, states, pairs) == 0
            drawn_so = apart <= 2 and touch[:2].all() and touch.mean() >= _OFTEN
            if touch.mean() < _ALWAYS and not drawn_so:
                continue
        exempt.append(pairs[0])
    return np.array(exempt, dtype=np.int64).reshape(-1, 2)


def _joined(skeleton: Skeleton, solid: set[str]) -> set[LinkPair]:
    """Return each link with geometry paired with the nearest such link above it."""
    nearest, pairs = {skeleton.urdf.root: skeleton.urdf.root}, set()
    for joint in skeleton.urdf.joints:
        above = nearest[joint.parent]
        nearest[joint.child] = joint.child if joint.child in solid else above
        frames = skeleton.between(skeleton.frame_of[above], skeleton.frame_of[joint.child])
        # Across several joints, as in a wrist drawn without geometry, links can truly collide.
        if len(frames) <= 1:
            pairs.add(frozenset((above, joint.child)))
    return pairs
