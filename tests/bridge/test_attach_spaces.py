"""Components in spaces with angles, and in constrained spaces."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

import mlsbmp
from demo_scripts import Sphere
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import seeded
from scripts import SPACES

# For each space: the column of the angle, or of a quaternion's y; and a state in the slot.
SLOTS = {
    "SE2": (2, [0.5, 0.2, 0.6]),
    "Reeds-Shepp": (2, [0.5, 0.2, 0.6]),
    "SE3": (4, [0.5, 0.2, 0.35, 0.0, -0.6, 0.0, 0.8]),
    "compound": (5, [0.5, 0.2, 0.0, 0.5, 0.5, 0.6]),
}
STEERED = [og.RRTConnect, og.AORRTC, og.InformedRRTstar, og.BITstar]
MANIFOLDS = [ob.ProjectedStateSpace, ob.AtlasStateSpace, ob.TangentBundleStateSpace]


class Slot:
    """A thick wall across x = 0.5, which a body passes anywhere, but only at one angle."""

    def __init__(self, name, planner):
        make, start, goal = SPACES[name]
        column, inside = SLOTS[name]
        self.setup = setup = og.SimpleSetup(states := make())
        value, self.si = states.getValueAddressAtIndex, setup.getSpaceInformation()
        setup.setStateValidityChecker(
            lambda s: abs(value(s, 0) - 0.5) > 0.06 or abs(value(s, column) - inside[column]) < 0.01
        )
        self.si.setStateValidityCheckingResolution(0.005)
        self.space, self.planner = OmplSpace(self.si), planner(self.si)
        ends = np.array([[0.2, 0.2, *start], [0.8, 0.2, *goal]])
        setup.setStartAndGoalStates(*map(self.space.to_state, ends))
        setup.setPlanner(self.planner)
        self.route = np.array([ends[0], inside, inside, ends[1]])
        self.route[1:3, :2] += np.outer([-0.1, 0.1], [1.0, np.tan(0.6)])

    def sampler(self, knows_angles):
        """Return one that draws along a way through the slot: whole states, or only positions."""

        def sample(n, rng):
            legs = [self.route[k : k + 2] for k in rng.integers(3, size=n)]
            q = np.concatenate([self.space.interpolate(*leg, [rng.random()]) for leg in legs])
            return q if knows_angles else np.hstack([q[:, :2], self.space.sample(n, rng)[:, 2:]])

        return SimpleNamespace(sample=sample)

    def polls_to_solve(self, most):
        polls, best = itertools.count(), getattr(self.planner, "bestCost", lambda: ob.Cost(np.inf))
        stop = ob.PlannerTerminationCondition(lambda: next(polls) > most or best().value() < np.inf)
        self.setup.solve(stop)
        return next(polls)


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0):
        yield


@pytest.mark.parametrize(
    ("name", "planner"),
    [
        *itertools.product(["SE2", "SE3"], STEERED),
        *itertools.product(["compound", "Reeds-Shepp"], [og.RRTConnect]),
    ],
)
def test_a_sampler_that_knows_the_angle_cuts_the_iterations(name, planner):
    def polls(knows_angles):
        slot = Slot(name, planner)
        mlsbmp.attach(slot.setup, slot.sampler(knows_angles))
        count = slot.polls_to_solve(5000 if planner in (og.AORRTC, og.BITstar) else 700)
        assert slot.setup.haveExactSolutionPath() or not knows_angles
        return count

    assert 2 * sum(polls(True) for _ in range(3)) < sum(polls(False) for _ in range(3))


@pytest.mark.parametrize("name", SLOTS)
def test_steered_trees_hold_only_valid_edges_within_the_range(name):
    slot = Slot(name, og.RRTConnect)
    slot.planner.setRange(0.2)
    mlsbmp.attach(slot.setup, slot.sampler(True))
    slot.polls_to_solve(1000)
    slot.setup.getPlannerData(data := ob.PlannerData(slot.si))
    states = [data.getVertex(k).getState() for k in range(data.numVertices())]
    edges = [(a, states[b]) for k, a in enumerate(states) for b in data.getEdges(k)]
    assert all(map(slot.si.isValid, states))
    assert all(slot.si.checkMotion(*edge) for edge in edges)
    assert max(slot.si.distance(*edge) for edge in edges) < 0.2 + 1e-6


def test_an_informed_planners_cost_is_the_length_of_its_path():
    slot = Slot("SE2", og.InformedRRTstar)
    mlsbmp.attach(slot.setup, slot.sampler(True))
    polls = itertools.count()
    slot.setup.solve(ob.PlannerTerminationCondition(lambda: next(polls) > 300))
    assert slot.planner.bestCost().value() == pytest.approx(slot.setup.getSolutionPath().length())


@pytest.mark.parametrize("role", ["sampler", "proxy", "cost_to_go", None])
@pytest.mark.parametrize("kind", MANIFOLDS)
def test_every_component_works_on_every_kind_of_manifold(kind, role):
    script = Sphere(kind)
    script.assert_used(role, script.run(role))


@pytest.mark.parametrize("planner", [og.RRT, og.RRTstar, og.KPIECE1, og.BITstar, og.AORRTC, og.PRM])
def test_a_sampler_with_a_proxy_reaches_each_kind_of_planner_on_a_manifold(planner):
    script = Sphere(ob.ProjectedStateSpace, planner)
    stats = script.run("sampler", "proxy")
    assert min(stats.learned_samples, stats.proxy_checks) > 0


def test_a_proxy_that_sees_no_obstacle_is_overruled_on_a_manifold():
    script = Sphere(ob.ProjectedStateSpace)
    script.clearance_seen = lambda q: np.ones(len(q))
    stats = script.run("proxy")
    assert stats.repairs + stats.fallbacks > 0
