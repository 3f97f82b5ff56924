"""The planners with learned steering are for a Vehicle, and say so before they are bound."""

import pytest

from mlsbmp.registry import PLANNERS
from mlsbmp.testing.problems import KINDS


@pytest.mark.parametrize("name", ["kino-rrtstar", "rl-rrt", "prm-rl", "rogue"])
def test_a_steered_planner_is_unsuited_to_a_system(name):
    assert "use l2rrt or kino-rrt" in PLANNERS[name]().unsuited(KINDS["system"]())
