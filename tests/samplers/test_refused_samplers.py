"""What is said of an object that cannot sample."""

from types import SimpleNamespace

import pytest

from mlsbmp import InputError, Model
from mlsbmp.geometry.space import Space
from mlsbmp.samplers.mixture import Mixture, check_sampler

SQUARE = Space.within([(0, 1), (0, 1)])


def test_an_unbound_sampler_is_told_to_be_bound():
    with pytest.raises(InputError, match="give what its bind"):
        Mixture(SimpleNamespace(bind=lambda problem: None), SQUARE, 0)


def test_what_bind_returned_is_not_told_to_be_bound():
    with pytest.raises(InputError, match=r"lacks$"):
        check_sampler(SimpleNamespace(bind=lambda problem: None), SQUARE)


def test_a_model_with_the_default_bind_is_not_told_to_be_bound():
    class Plain:
        bind = Model.bind

    with pytest.raises(InputError, match=r"lacks$"):
        Mixture(Plain(), SQUARE, 0)
