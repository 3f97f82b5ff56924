"""Validators and valid ends, for the recipes that solve queries in a user's scene."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.bridge.validity import geometry_checker
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array
from mlsbmp.training.cell import Cell
from mlsbmp.verify.validator import Validator


def validator_of(cell: Cell, what: str) -> tuple[Space, Callable[[], Validator]]:
    """Return the space in which to search a cell, and a function that makes a query's validator."""
    if not (isinstance(states := cell.space, OmplSpace) and cell.is_ompls):
        raise InputError(f"{what} is learned from OMPL's own checker: give the Cell a SimpleSetup")
    checker, sufficient = geometry_checker(states.si)
    if not states.si.isSetup():
        states.si.setup()
    if checker and sufficient:
        return checker.search_space(states), lambda: checker.validator(lambda: False)
    return states, lambda: UserValidator(states)


def free_ends(validator: Validator, draw: Callable[[], Array], tries: int) -> Array | None:
    """Return the first valid start and the first valid goal among drawn pairs, as (2, d)."""
    found: list[Any] = [None, None]
    for _ in range(tries):
        for k, state in enumerate(draw()):
            if found[k] is None and validator.state_fault(state) is None:
                found[k] = state
        if found[0] is not None and found[1] is not None:
            return np.array(found)
    return None
