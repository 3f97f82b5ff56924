"""``ompl:`` and ``attached:`` planners on a script. Its checker's own count is the judge."""

import numpy as np
import pytest
from ompl import base as ob
from ompl import geometric as og

from mlsbmp import Problem, plan, registry
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import box_setup
from walls import walled


def script(asked):
    """Cross a wall that is open at its top. ``asked`` gets each state that is checked."""

    def is_valid(state):
        asked.append(tuple(q := state[0:3]))
        return abs(q[0] - 0.5) > 0.08 or q[1] > 0.7

    setup = box_setup(np.array([[0.0, 1.0]] * 3), [0.1, 0.1, 0.5], [0.9, 0.1, 0.5])
    setup.setStateValidityChecker(is_valid)
    setup.getSpaceInformation().setStateValidityCheckingResolution(0.004)
    return setup


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("name", ["RRTConnect", "KPIECE1", "RRTstar"])
@pytest.mark.parametrize("sort", ["ompl", "attached"])
def test_the_checks_are_the_calls_of_the_checker(sort, name, simplify):
    problem = Problem.from_ompl(setup := script(asked := []))
    asked.clear()
    result = plan(problem, f"{sort}:{name}", 60, simplify=simplify, target_cost=99)
    assert result.stats.exact_checks == len(asked)
    assert OmplSpace(setup.getSpaceInformation()).to_path(result.path).check()


@pytest.mark.parametrize("planner", ["ompl:KPIECE1", "attached:RRT", og.RRTConnect])
def test_a_motion_validators_calls_count_too(planner):
    class Short(ob.MotionValidator):
        def checkMotion(self, a, b):
            asked.append(None)
            return abs(a[0] - b[0]) < 0.2

    si = (setup := script(asked := [])).getSpaceInformation()
    si.setMotionValidator(Short(si))
    problem = Problem.from_ompl(setup)
    asked.clear()
    assert plan(problem, planner, 60).stats.exact_checks == len(asked)


@pytest.mark.parametrize("planner", ["ompl:RRTConnect", "attached:RRTConnect"])
def test_no_edge_is_checked_twice(planner):
    path = plan(Problem.from_ompl(script(asked := [])), planner, 60, simplify=False).path
    assert len(asked) - len(set(asked)) < 50 + len(path)  # RRTConnect asks twice about a node.


def test_an_attached_planner_makes_fewer_checks():
    problem = Problem.from_ompl(script([]))
    stock, attached = (plan(problem, f"{sort}:RRTConnect", 60) for sort in ("ompl", "attached"))
    assert attached.stats.exact_checks < stock.stats.exact_checks / 3


def test_an_attached_planner_shortens_only_if_asked_to():
    problem, options = Problem.from_ompl(script([])), {"parameters": {"range": 0.1}}
    rough, short = (plan(problem, "attached:RRT", 60, simplify=s, **options) for s in (False, True))
    assert short.cost < 0.9 * rough.cost


def test_on_our_geometry_an_attached_planner_is_the_stock_one():
    stock, attached = (plan(walled(), f"{sort}:RRTConnect", 60) for sort in ("ompl", "attached"))
    assert attached.path.tolist() == stock.path.tolist()


@pytest.mark.parametrize(
    ("name", "settings", "complete"),
    [("ompl:RRT", {}, True), ("ompl:RRT", {"goal_bias": 1}, False), ("attached:FMT", {}, False)],
)
def test_which_stock_planners_are_complete(name, settings, complete):
    assert registry.PLANNERS[name](**settings).complete is complete
