"""How much each planned joint counts toward a distance, and so toward a path's cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import is_name, number, numbers, one_of
from mlsbmp.errors import InputError, located
from mlsbmp.protocols import Array
from mlsbmp.robots.skeleton import Skeleton
from mlsbmp.robots.srdf import Srdf

RULES = ("equal", "speed", "reach")
_LEAST_REACH = 0.05  # As a share of the robot's span. A joint that moves nothing still costs.


class Weighting(NamedTuple):
    """A rule for the joints' weights, if one was chosen, and the weights that were given."""

    rule: str | None = None
    given: tuple[tuple[str, float], ...] = ()

    def changed(self, weights: Any, planned: tuple[str, ...], known: Mapping) -> "Weighting":
        """Check the ``weights`` of ``Robot.using``, and return these as that changes them."""
        with located("weights"):
            if is_name(weights):
                return Weighting(one_of(weights.strip().lower(), RULES, "rule"))
            if not isinstance(weights, Mapping):
                weights = dict(zip(planned, numbers(weights, (len(planned),), "they"), strict=True))
            given = dict(self.given)
            for name, weight in weights.items():
                given[one_of(name, known, "independent joint")] = number(weight, name)
                if not given[name] >= 1e-6:
                    raise InputError(f"that of {name!r} must be at least 1e-6, got {weight}")
            return Weighting(self.rule, tuple(sorted(given.items())))

    def of(self, names: list[str], speeds: Array, skeleton: Skeleton, srdf: Srdf) -> Array:
        """Return the (d,) weights of the planned joints, given their names and limits on speed."""
        bases = {j.part_of for j in skeleton.joints if j.part_of and j.name in names}
        rule = self.rule or "equal"
        if bases and not self.rule:
            rule = "speed" if np.isfinite(speeds).all() else "reach"
        weights = dict.fromkeys(names, 1.0)
        if rule == "speed":
            weights = dict(zip(names, 1 / speeds, strict=True))
            if lacking := [name for name in names if not weights[name]]:
                raise InputError(f"weights by speed need a velocity limit for {', '.join(lacking)}")
        elif rule == "reach":
            weights = {n: max(skeleton.lever(n), _LEAST_REACH * skeleton.span) for n in names}
        for base in () if self.rule else bases:
            if turning := srdf.turning_weight(base):
                weights[f"{base}/theta"] = turning * weights.get(f"{base}/x", 1.0)
        weights |= self.given
        return np.array([weights[name] for name in names])
