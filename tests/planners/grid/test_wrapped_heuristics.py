"""A user's object with a model's methods gets what the model gets."""

import pytest

from mlsbmp import ModelError, plan
from mlsbmp.search.cost_table import TableNet
from mlsbmp.search.guidance import GuidanceNet
from mlsbmp.search.loha import EscapeNet
from walls import walled

MODELS = {"neural-astar": GuidanceNet, "learned-astar": TableNet, "loha": EscapeNet}


class Wrapper:
    def __init__(self, model):
        self._model = model

    def __getattr__(self, name):
        return getattr(self._model, name)


@pytest.mark.parametrize("planner", MODELS)
def test_a_wrapped_model_searches_as_the_model_does(planner):
    model = MODELS[planner].shipped()
    bare = plan(walled(), planner, 60, heuristic=model)
    wrapped = plan(walled(), planner, 60, heuristic=Wrapper(model))
    assert wrapped.stats.iterations == bare.stats.iterations
    assert wrapped.path.tolist() == bare.path.tolist()


@pytest.mark.parametrize("planner", ["learned-astar", "loha"])
def test_another_planners_model_is_refused_although_it_has_such_a_method(planner):
    with pytest.raises(ModelError, match=f"must be a model of {planner}"):
        plan(walled(), planner, heuristic=GuidanceNet.shipped())
