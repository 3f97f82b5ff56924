"""LazySP (Dellin and Srinivasa 2016): check an edge of the shortest path, until all are free.

The selector only orders the checks, so the result is the roadmap's shortest free path whatever it
says. An edge's check begins with those of its nodes, and a blocked node rules out all its edges.
"""

import ctypes
import math

from mlsbmp.lazy import edge_features
from mlsbmp.lazy.detours import find_detours
from mlsbmp.lazy.edge_features import COLUMNS, Evidence
from mlsbmp.lazy.graph import BLOCKED, FREE, UNKNOWN, Graph, find_path
from mlsbmp.native import structs
from mlsbmp.native.calls import MotionCheck, call_python, motion_free, spend
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.perceptron import Perceptron, forward
from mlsbmp.native.structs import F32, F64, I64, POINTER, Ptr, Struct

RULES = ("forward", "backward", "alternating", "prior", "posterior")
FORWARD, BACKWARD, ALTERNATING, PRIOR, POSTERIOR, NETWORK, PYTHON = range(7)
SOLVED, NO_PATH, STOPPED = range(3)
MOST_CANDIDATES = 256
"""Of a path with more unchecked edges, only the first so many are offered."""


class SelectorState(Struct):
    """An edge selector for compiled code: one of ``RULES``, a network, or a call to Python."""

    _fields_ = (
        ("rule", I64),
        ("net", POINTER(Perceptron)),
        ("ask", ctypes.py_object),  # Fills ``scores`` from ``features``.
        ("count", I64),
        ("steps", POINTER(I64)),  # Where on the path the candidates are.
        ("features", POINTER(F32)),
        ("scores", POINTER(F64)),
        ("detours", POINTER(F64)),  # Two numbers for each step, or -1 until they are needed.
        ("checks", I64),
        ("fallbacks", I64),  # Choices for which no score was a number.
    )


@routine
def _score(graph: Ptr, evidence: Ptr, selector: Ptr) -> None:
    """Write a score for each candidate edge."""
    count, steps, scores = selector.count, selector.steps, selector.scores
    weights, out = structs.stack_doubles(evidence.worlds + 1), structs.stack_lanes(1)
    spend(graph.clock, 2 * count)
    if selector.rule < NETWORK:
        edge_features.world_weights(evidence, 1.0 * (selector.rule == POSTERIOR), weights)
        for i in range(count):
            arc = graph.path[steps[i]] + 0
            scores[i] = edge_features.blocked_chance(graph, evidence, arc, weights, False)
        return
    if selector.detours[0] < 0:
        find_detours(graph, selector.detours)
    edge_features.describe(graph, evidence, steps, count, selector.detours, selector.features)
    if selector.rule == PYTHON:
        call_python(selector.ask)
        return
    for i in range(count):
        forward(selector.net, selector.features + i * COLUMNS, out)
        scores[i] = structs.floats(out)[0]


@routine
def _choose(graph: Ptr, evidence: Ptr, selector: Ptr) -> int:
    """Return the step whose arc is to be checked, or -1 if all are free."""
    rule, count, last = selector.rule, 0, -1
    for step in range(graph.steps):
        if graph.arcs[graph.path[step]] == UNKNOWN:
            last = step
            if count < MOST_CANDIDATES:
                selector.steps[count], count = step, count + 1
    selector.count = count
    if count < 2 or rule == BACKWARD or (rule == ALTERNATING and selector.checks % 2):
        return last
    if rule <= ALTERNATING:
        return selector.steps[0]
    _score(graph, evidence, selector)
    best, chosen = -math.inf, -1
    for i in range(count):
        if selector.scores[i] > best:
            best, chosen = selector.scores[i], selector.steps[i]
    if chosen < 0:
        selector.fallbacks += 1
        return last if selector.checks % 2 else selector.steps[0]
    return chosen


@routine
def _is_free(graph: Ptr, evidence: Ptr, check: Ptr, arc: int) -> bool:
    """Check an arc, and record what that shows, unless the clock stops."""
    d, clock = graph.dimension, graph.clock
    for side in range(2):
        node = graph.tails[arc ^ side] + 0
        if graph.nodes[node] == UNKNOWN:
            free = motion_free(check, clock, graph.states + node * d, graph.states + node * d)
            if clock.stopped:
                return False
            graph.nodes[node] = FREE if free else BLOCKED
            edge_features.record_check(graph, evidence, arc, node, free)
            if not free:
                return False
    a, b = graph.states + graph.tails[arc] * d, graph.states + graph.tails[arc ^ 1] * d
    free = motion_free(check, clock, a, b)
    if not clock.stopped:
        graph.arcs[arc] = graph.arcs[arc ^ graph.two_way] = FREE if free else BLOCKED
        edge_features.record_check(graph, evidence, arc, -1, free)
    return free


@kernel(Graph, Evidence, SelectorState, MotionCheck, INT)
def run(graph: Ptr, evidence: Ptr, selector: Ptr, check: Ptr, most: int) -> int:
    """Make at most so many checks, and return ``SOLVED``, ``NO_PATH`` or ``STOPPED``."""
    last = selector.checks + most
    while find_path(graph):
        if not evidence.first_cost:
            evidence.first_cost = max(graph.cost, 1e-300)
        selector.detours[0] = -1.0
        while True:
            step = _choose(graph, evidence, selector)
            if step < 0:
                return SOLVED
            if graph.clock.stopped or selector.checks == last:
                return STOPPED
            selector.checks += 1
            if not _is_free(graph, evidence, check, graph.path[step] + 0):
                break
    return NO_PATH
