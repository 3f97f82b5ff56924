"""Placing a curve's control points along a route, and the samples at which it meets the proxy."""

import math
from typing import Any

import numpy as np

from mlsbmp.geometry.vectors import copy
from mlsbmp.native.kernels import FLOAT, ROWS, inline, kernel, shared
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.motion.descent import CurveCost
from mlsbmp.protocols import Array

MOST_EDGES, MOST_SAMPLES = 48, 1024

_SAMPLES_AN_EDGE = 10
_PUSH = 0.003  # The least further room at a tight place, as a share of the span.


@shared
def from_rest_to_rest(travel: Any, speed: Any, acceleration: Any) -> Any:
    """Return the seconds that a joint needs to travel some way, given its limits."""
    top = np.minimum(speed, np.sqrt(travel * acceleration)) + 1e-300
    return travel / top + top / acceleration


@inline
def _extent(curve: Ptr, edge: Ptr, d: int) -> float:
    """Return the seconds that an edge takes at top speed; or else its length."""
    most, square = 0.0, 0.0
    for k in range(d):
        most = max(most, abs(edge[d + k] - edge[k]) / curve.rates[k])
        square += ((edge[d + k] - edge[k]) * curve.rates[k]) ** 2
    return most if curve.is_timed else math.sqrt(square)


@kernel(CurveCost, ROWS)
def lay_out(curve: Ptr, route: Array) -> None:
    """Spread a curve's control points evenly along (n, d) waypoints, and weigh its costs."""
    model, (n, d), way = curve.field.model, route.shape, data(route)
    travels, strides, total = stack_doubles(d), 0.0, 0.0
    for k in range(d):
        travels[k] = abs(way[(n - 1) * d + k] - way[k]) / 2
    for i in range(n - 1):
        edge, square = way + i * d, 0.0
        for k in range(d):
            square += ((edge[d + k] - edge[k]) * model.levers[k]) ** 2
            travels[k] += abs(edge[d + k] - edge[k]) / 2
        strides, total = strides + math.sqrt(square), total + _extent(curve, edge, d)
    samples = min(WIDTH * (int(curve.density * strides / WIDTH) + 1), MOST_SAMPLES)
    edges = min(max(curve.least_edges, samples // _SAMPLES_AN_EDGE), MOST_EDGES)
    curve.edges, curve.sample_count = edges, samples
    curve.weight = curve.depth_weight / (samples * (0.01 * model.span) ** 3)
    for i in range(samples):
        curve.samples[2 * i], curve.samples[2 * i + 1] = (i + 0.5) * edges / samples, 0.0

    seconds, rates, scale = 0.0, curve.rates, math.sqrt(edges)
    for k in range(d if curve.is_timed else 0):
        seconds = max(seconds, from_rest_to_rest(travels[k], rates[k], rates[d + k]))
    each = (seconds + 1e-9) / edges
    for k in range(d):
        if curve.is_timed:
            curve.paces[k] = 1 / (rates[k] * each * scale)
            curve.paces[d + k] = 1 / (rates[d + k] * each * each * scale)
        else:
            curve.paces[k], curve.paces[d + k] = rates[k] * scale / (total + 1e-9), 0.0

    at, passed = 0, 0.0
    for i in range(1, edges):
        mark = total * i / edges
        while at < n - 2 and passed + _extent(curve, way + at * d, d) < mark:
            passed, at = passed + _extent(curve, way + at * d, d), at + 1
        edge = way + at * d
        share = min((mark - passed) / (_extent(curve, edge, d) + 1e-300), 1.0)
        for k in range(d):
            curve.points[i * d + k] = edge[k] + share * (edge[d + k] - edge[k])
    copy(way, curve.points, d)
    copy(way + (n - 1) * d, curve.points + edges * d, d)


@kernel(CurveCost, FLOAT, FLOAT)
def push_away(curve: Ptr, place: float, depth: float) -> None:
    """Ask for some more metres of room around a place, and move the nearest sample right there."""
    samples, more = curve.samples, depth + _PUSH * curve.field.model.span
    nearest, least = 0, math.inf
    for i in range(curve.sample_count):
        apart = abs(samples[2 * i] - place) * curve.sample_count / curve.edges
        samples[2 * i + 1] += more * math.exp(-((apart / 3) ** 2)) if apart < 16 else 0.0
        if apart < least:
            nearest, least = i, apart
    samples[2 * nearest] = place
