"""The public contract checks, over every registered planner and our components."""

import re

import pytest

from mlsbmp import demo, registry, shipped_model
from mlsbmp.collision import ArmProxy
from mlsbmp.samplers import DensitySampler
from mlsbmp.testing import check_component, check_planner
from mlsbmp.testing.problems import KINDS

PATHS = ["arm", "map", "script"]
SUITED = {
    "chomp": ["arm"],
    "ensemble": ["arm", "map"],
    "l2rrt": ["system"],
    "kino-rrt": ["vehicle", "system"],
    **{name: ["vehicle"] for name in ("kino-rrtstar", "rl-rrt", "prm-rl", "rogue")},
    **{name: ["map"] for name in ("astar", "neural-astar", "learned-astar", "loha")},
    **{name: ["map"] for name in ("neural-rrtstar", "learned-informed-rrtstar", "costmap-astar")},
}


@pytest.mark.parametrize(
    "name", [n for n in registry.PLANNERS if not re.search("attached:|:script", n)]
)
def test_planners(name):
    assert check_planner(name) == SUITED.get(name, PATHS)


@pytest.mark.parametrize("name", ["RRTConnect", "RRTstar"])
def test_attached_planners(name):
    assert check_planner(f"attached:{name}", ["script"]) == ["script"]


@pytest.mark.parametrize(
    ("name", "suited"),
    [
        ("neural-rrtstar", ["map"]),
        ("map-cost-to-go", ["map"]),
        ("stroll", PATHS),
        ("loha", ["map"]),
        ("ensemble", ["arm", "map"]),
    ],
)
def test_shipped_models(name, suited):
    model = registry.MODELS[name].shipped()
    assert check_component(model.role, model, suited) == suited


@pytest.mark.parametrize("name", ["steering", "policy"])
def test_shipped_controllers(name):
    model = shipped_model(name, KINDS["vehicle"]().robot)
    assert check_component("steering", model) == ["vehicle"]


def test_the_arms_proxy():
    shelf = demo.shelf_problem()
    assert check_component("proxy", ArmProxy(shelf.robot, shelf.scene), shelf) == ["problem 0"]


def test_a_sampler_that_learns_from_checks():
    problem = KINDS["script"]()
    assert check_component("sampler", DensitySampler(problem.space.bounds), [problem])
