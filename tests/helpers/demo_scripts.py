"""Scripts in the shapes of OMPL's Python demos, each with an obstacle between its start and goal.

A script's ``solve(attach)`` calls ``attach`` where a user would add that line. It returns a path.
"""

import itertools
import math
from types import SimpleNamespace

import numpy as np
from ompl import base as ob
from ompl import control as oc
from ompl import geometric as og

import mlsbmp

SECONDS = 60.0


def bounded(space, dimension, low=-1.0, high=1.0):
    bounds = ob.RealVectorBounds(dimension)
    bounds.setLow(low)
    bounds.setHigh(high)
    space.setBounds(bounds)
    return space


class Demo:
    """The obstacle is a ball around the origin of the first ``positions`` numbers."""

    positions, radius = 2, 0.85
    start, goal = (-0.8, -0.7), (0.8, 0.7)
    tolerance = 1e-6  # Of the goal.
    graze = 0.01  # How deep a path may cut between two of the script's checks.

    def clearance(self, q):
        return np.linalg.norm(np.asarray(q)[..., : self.positions], axis=-1) - self.radius

    def clearance_seen(self, q):
        """What the proxy says."""
        return self.clearance(q) - 0.01

    def draw(self, n, rng):
        """The sampler's states."""
        return rng.uniform(-1, 1, (n, len(self.start)))

    def numbers(self, state):
        return [self.space.getValueAddressAtIndex(state, k) for k in range(len(self.start))]

    def state(self, si, numbers):
        self.space.setup()
        self.space.copyFromReals(state := si.allocState(), list(numbers))
        return state

    def checker(self):
        """Return a validity function that notes what it is asked. It holds no OMPL object."""
        numbers, clearance, seen = self.numbers, self.clearance, self.seen

        def is_valid(state):
            seen.append(q := numbers(state))
            return bool(clearance(q) > 0)

        return is_valid

    def simple_setup(self, planner=None):
        setup = og.SimpleSetup(self.space)
        setup.setStateValidityChecker(self.checker())
        si = setup.getSpaceInformation()
        setup.setStartAndGoalStates(*(self.state(si, end) for end in (self.start, self.goal)))
        if planner:
            setup.setPlanner(planner(si))
        return setup

    def bare_problem(self, checker=None):
        si = ob.SpaceInformation(self.space)
        si.setStateValidityChecker(checker(si) if checker else self.checker())
        si.setup()
        problem = ob.ProblemDefinition(si)
        problem.setStartAndGoalStates(*(self.state(si, end) for end in (self.start, self.goal)))
        return si, problem

    def waypoints(self, path):
        return np.array([self.numbers(path.getState(k)) for k in range(path.getStateCount())])

    def solved_by(self, setup, attach):
        attach(setup)
        assert setup.solve(SECONDS) == ob.PlannerStatus.EXACT_SOLUTION
        setup.simplifySolution()
        return self.waypoints(setup.getSolutionPath())

    def run(self, *roles, **options):
        """Solve with some components, judge the path without OMPL, and return the counts."""
        self.seen, self.offered, attached = [], [], []

        def sample(n, rng):
            self.offered += (q := self.draw(n, rng)).tolist()
            return q

        def estimate(q, goal):
            self.offered += q.tolist()
            return np.linalg.norm((q - goal)[:, : self.positions], axis=1)

        def attach(target):
            given = {role: parts[role] for role in roles if role}
            attached.append(mlsbmp.attach(target, **given, **options))
            return attached[0]

        parts = {
            "sampler": SimpleNamespace(sample=sample),
            "proxy": SimpleNamespace(clearance=self.clearance_seen),
            "cost_to_go": SimpleNamespace(estimate=estimate),
        }
        path = self.solve(attach)[:, : self.positions]
        assert path[0].tolist() == list(self.start[: self.positions])
        assert math.dist(path[-1], self.goal[: self.positions]) <= self.tolerance
        dense = np.concatenate([np.linspace(a, b, 50) for a, b in itertools.pairwise(path)])
        assert self.clearance(dense).min() > -self.graze
        return attached[0].stats

    def assert_used(self, role, stats):
        if role == "proxy":
            assert stats.proxy_checks > 0
        elif role:
            assert stats.learned_samples > 0
            offered, seen = (np.array(q)[:, : self.positions] for q in (self.offered, self.seen))
            assert self.reached(offered, seen)

    def reached(self, offered, seen):
        """Say whether the checker was asked about one of the very states that a model offered."""
        ends = {self.start[0], self.goal[0]}
        return bool((set(offered[:, 0].round(9)) - ends) & set(seen[:, 0].round(9)))


def far_reaching(kind):
    """Return a maker of planners whose motions end at the very samples."""

    def make(si):
        (planner := kind(si)).setRange(10.0)
        return planner

    return make


class RigidBody(Demo):
    """SE3 in a SimpleSetup, with no planner set."""

    positions, radius, graze = 3, 1.0, 0.02
    start, goal = (-0.8, -0.7, -0.6, 0, 0, 0, 1), (0.8, 0.7, 0.6, 0, 0.6, 0, 0.8)

    def draw(self, n, rng):
        q = super().draw(n, rng)
        q[::2] = self.start + 0.15 * q[::2]  # Within the planner's range.
        return q

    def solve(self, attach):
        self.space = bounded(ob.SE3StateSpace(), 3)
        setup = self.simple_setup()
        objective = ob.PathLengthOptimizationObjective(setup.getSpaceInformation())
        objective.setCostThreshold(ob.Cost(100.0))  # A cost-to-go brings RRTstar.
        setup.setOptimizationObjective(objective)
        return self.solved_by(setup, attach)


class BareRigidBody(Demo):
    """SE2 with RRTConnect and a ProblemDefinition, and then a PathSimplifier."""

    start, goal, graze = (-0.8, -0.7, 0.0), (0.8, 0.7, 2.0), 0.02

    def solve(self, attach):
        self.space = bounded(ob.SE2StateSpace(), 2)
        si, problem = self.bare_problem()
        planner = og.RRTConnect(si)
        planner.setProblemDefinition(problem)
        planner = attach(planner)
        planner.setRange(10.0)
        planner.setup()
        assert planner.solve(SECONDS) == ob.PlannerStatus.EXACT_SOLUTION
        og.PathSimplifier(si).reduceVertices(path := problem.getSolutionPath())
        return self.waypoints(path)


class OptimalPlanning(Demo):
    """A bare RRTstar with a checker class, and an objective of length and clearance."""

    def solve(self, attach):
        is_valid, clearance = self.checker(), self.clearance

        class Checker(ob.StateValidityChecker):
            def isValid(self, state):
                return is_valid(state)

        class KeepAway(ob.StateCostIntegralObjective):
            def stateCost(self, state):
                return ob.Cost(1 + 0.1 / max(clearance(state[0:2]), 0.01))

        self.space = bounded(ob.RealVectorStateSpace(2), 2)
        si, problem = self.bare_problem(Checker)
        (objective := KeepAway(si, False)).setCostThreshold(ob.Cost(100.0))
        problem.setOptimizationObjective(objective)
        planner = attach(og.RRTstar(si))
        planner.setProblemDefinition(problem)
        planner.setup()
        assert planner.solve(SECONDS) == ob.PlannerStatus.EXACT_SOLUTION
        return self.waypoints(problem.getSolutionPath())


class PlannerData(BareRigidBody):
    """SE2 in a SimpleSetup, whose graph is read afterwards."""

    def solve(self, attach):
        self.space = bounded(ob.SE2StateSpace(), 2)
        setup = self.simple_setup(far_reaching(og.RRTConnect))
        path = self.solved_by(setup, attach)
        setup.getPlannerData(data := ob.PlannerData(setup.getSpaceInformation()))
        states = [self.numbers(data.getVertex(k).getState()) for k in range(data.numVertices())]
        assert self.clearance(states).min() > 0
        return path


class StateSampling(Demo):
    """PRM with a valid-state sampler of the script's own."""

    def solve(self, attach):
        rng, clearance = np.random.default_rng(0), self.clearance

        class Outside(ob.ValidStateSampler):
            def sample(self, state):
                state[0:2] = (q := rng.uniform(-1, 1, 2)).tolist()
                return bool(clearance(q) > 0)

        self.space = bounded(ob.RealVectorStateSpace(2), 2)
        setup = self.simple_setup(og.PRM)
        setup.getSpaceInformation().setValidStateSamplerAllocator(Outside)
        return self.solved_by(setup, attach)


class RandomWalk(ob.Planner):
    """Walks from sample to sample until it can see the goal."""

    def __init__(self, si):
        super().__init__(si, "RandomWalk")
        self.sampler, self.walk = si.allocStateSampler(), []

    def draw(self, si):
        self.sampler.sampleUniform(state := si.allocState())
        return state

    def clear(self):
        super().clear()
        self.walk = []

    def solve(self, ptc):
        si, problem = self.getSpaceInformation(), self.getProblemDefinition()
        if not self.walk:
            self.walk = [si.allocState()]
            si.copyState(self.walk[0], self.getPlannerInputStates().nextStart())
        problem.getGoal().sampleGoal(goal := si.allocState())
        while not ptc():
            if si.checkMotion(self.walk[-1], state := self.draw(si)):
                self.walk.append(state)
                if si.checkMotion(state, goal):
                    path = og.PathGeometric(si)
                    for step in [*self.walk, goal]:
                        path.append(step)
                    problem.addSolutionPath(path)
                    return ob.PlannerStatus(True, False)
        return ob.PlannerStatus(False, False)


class PythonPlanner(Demo):
    """A planner in Python, which keeps a state sampler."""

    def __init__(self, planner=RandomWalk):
        self.planner = planner

    def solve(self, attach):
        self.space = bounded(ob.RealVectorStateSpace(2), 2)
        return self.solved_by(self.simple_setup(self.planner), attach)


class PointInPicture(Demo):
    """A point among the pixels of a picture, solved for twice."""

    start, goal, graze = (5.0, 5.0), (58.0, 5.0), 1.0

    def clearance(self, q):
        x, y = np.floor(np.asarray(q)[..., 0]), np.floor(np.asarray(q)[..., 1])
        return np.maximum(np.abs(x - 32) - 4.5, y - 45.5)

    def draw(self, n, rng):
        return rng.uniform(0, 64, (n, 2))

    def solve(self, attach):
        self.space = ob.RealVectorStateSpace()
        for _ in "xy":
            self.space.addDimension(0.0, 64.0)
        setup = self.simple_setup(far_reaching(og.RRTConnect))
        setup.getSpaceInformation().setStateValidityCheckingResolution(0.5 / 90)
        self.solved_by(setup, attach)
        setup.clear()
        return self.solved_by(setup, lambda setup: None)


class OnSphere(ob.Constraint):
    def __init__(self):
        super().__init__(3, 1)

    def function(self, x, out):
        out[0] = math.hypot(*x) - 1

    def jacobian(self, x, out):
        out[0, :] = x / math.hypot(*x)


class Sphere(Demo):
    """From pole to pole on a sphere, through a gap in a belt around its equator."""

    positions, graze = 3, 0.06
    start, goal = (0.0, 0.0, -1.0), (0.0, 0.0, 1.0)

    def __init__(self, kind=ob.ProjectedStateSpace, planner=og.RRTConnect):
        self.kind, self.planner = kind, planner

    def clearance(self, q):
        q = np.asarray(q)
        return np.maximum(np.abs(q[..., 2]) - 0.15, q[..., 0] - 0.7)

    def draw(self, n, rng):
        q = rng.normal([0.5, 0.0, 0.0], [0.3, 0.1, 1.0], (n, 3))
        q[::2] = self.start + 0.2 * q[::2]  # Within the planner's range.
        return q / np.linalg.norm(q, axis=1, keepdims=True)

    def numbers(self, state):
        return [state[k] for k in range(3)]

    def reached(self, offered, seen):
        """OMPL's steps along the sphere end within one step of a sample."""
        return np.linalg.norm(offered[:, None] - seen, axis=2).min() < 0.05

    def solve(self, attach):
        space = self.kind(bounded(ob.RealVectorStateSpace(3), 3, -2.0, 2.0), OnSphere())
        lazy = self.kind is ob.TangentBundleStateSpace
        si = (ob.TangentBundleSpaceInformation if lazy else ob.ConstrainedSpaceInformation)(space)
        setup = og.SimpleSetup(si)
        setup.setStateValidityChecker(self.checker())
        ends = si.allocState(), si.allocState()
        for state, numbers in zip(ends, (self.start, self.goal), strict=True):
            state.copy(numbers)
            if self.kind is not ob.ProjectedStateSpace:
                space.anchorChart(state)
        setup.setStartAndGoalStates(*ends)
        (objective := ob.PathLengthOptimizationObjective(si)).setCostThreshold(ob.Cost(100.0))
        setup.setOptimizationObjective(objective)
        setup.setPlanner(planner := self.planner(si))
        if hasattr(planner, "setRange"):
            planner.setRange(0.5)
        attach(setup)
        assert setup.solve(SECONDS) == ob.PlannerStatus.EXACT_SOLUTION
        (path := setup.getSolutionPath()).interpolate()
        waypoints = self.waypoints(path)
        assert np.abs(np.linalg.norm(waypoints, axis=1) - 1).max() < (0.06 if lazy else 1e-3)
        return waypoints


class WithControls(Demo):
    """A car in SE2, whose propagator is a Python function."""

    start, goal, tolerance, graze = (-0.8, -0.7, 0.0), (0.8, 0.7, 0.0), 0.3, 0.02

    def reached(self, offered, seen):
        return len(offered) > 0  # A car drives toward a sample, but not to it.

    def solve(self, attach):
        def propagate(state, control, seconds, result):
            result.setX(state.getX() + control[0] * seconds * math.cos(yaw := state.getYaw()))
            result.setY(state.getY() + control[0] * seconds * math.sin(yaw))
            result.setYaw(math.remainder(yaw + 2 * control[1] * seconds, 2 * math.pi))

        self.space = bounded(ob.SE2StateSpace(), 2)
        setup = oc.SimpleSetup(bounded(oc.RealVectorControlSpace(self.space, 2), 2))
        si, is_free = setup.getSpaceInformation(), self.checker()
        inside = self.space.satisfiesBounds
        setup.setStateValidityChecker(lambda state: inside(state) and is_free(state))
        setup.setStatePropagator(propagate)
        si.setPropagationStepSize(0.1)
        ends = (self.state(si, end) for end in (self.start, self.goal))
        setup.setStartAndGoalStates(*ends, self.tolerance)
        setup.setPlanner(oc.RRT(si))
        attach(setup)
        assert setup.solve(SECONDS) == ob.PlannerStatus.EXACT_SOLUTION
        (path := setup.getSolutionPath()).interpolate()
        return self.waypoints(path)
