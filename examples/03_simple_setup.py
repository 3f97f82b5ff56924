"""Use clearance-rrt inside a plain OMPL SimpleSetup: for an arm, then with your own checker."""

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

from mlsbmp import demo
from mlsbmp.bridge import ValidityChecker
from mlsbmp.planners import ClearanceRRT

ou.setLogLevel(ou.LOG_WARN)


def make_setup(bounds, start, goal):
    space, box = ob.RealVectorStateSpace(len(bounds)), ob.RealVectorBounds(len(bounds))
    for k, (low, high) in enumerate(bounds):
        box.setLow(k, low)
        box.setHigh(k, high)
    space.setBounds(box)
    setup = og.SimpleSetup(space)
    ends = [setup.getSpaceInformation().allocState() for _ in range(2)]
    ends[0][0 : len(bounds)], ends[1][0 : len(bounds)] = list(start), list(goal)
    setup.setStartAndGoalStates(*ends)
    return setup


# An arm. With our checker the planner fits its own proxy and runs compiled, and OMPL's own
# simplifier and planners work on proven edges.
problem = demo.shelf_problem()
setup = make_setup(problem.robot.bounds, problem.start, problem.goal)
si = setup.getSpaceInformation()
setup.setStateValidityChecker(ValidityChecker(si, problem.robot, problem.scene))
setup.setPlanner(ClearanceRRT(si))
setup.solve(5.0)
print(f"arm: solved {setup.haveExactSolutionPath()}, length {setup.getSolutionPath().length():.2f}")


# Any checker: a disc in the unit square. The proxy has its radius wrong; the checker decides.
class RoughDisc:
    def clearance(self, q):
        return np.linalg.norm(q - 0.5, axis=1) - 0.28


setup = make_setup([(0, 1), (0, 1)], start=(0.1, 0.1), goal=(0.9, 0.9))
setup.setStateValidityChecker(lambda s: (s[0] - 0.5) ** 2 + (s[1] - 0.5) ** 2 > 0.3**2)
planner = ClearanceRRT(setup.getSpaceInformation(), proxy=RoughDisc(), seed=0)
setup.setPlanner(planner)
setup.solve(5.0)
print(f"disc: valid {setup.getSolutionPath().check()}, after {planner.stats.repairs} repairs")
