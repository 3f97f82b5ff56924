"""Each public function, given careless arguments, answers rightly or raises an mlsbmp.Error."""

import contextlib
import inspect
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from public_calls import CALLS

import mlsbmp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NEVER_RIGHT = {
    "an object": object,
    "a huge number": lambda: 10**400,
    "ragged rows": lambda: [[0.0], [0.0, 1.0]],
    "complex numbers": lambda: np.array([0.5j, 0.25]),
}
SOMETIMES_RIGHT = {
    "None": lambda: None,
    "True": lambda: True,
    "a negative number": lambda: -1,
    "zero": lambda: 0,
    "NaN": lambda: np.nan,
    "text": lambda: "text",
    "no text": lambda: "",
    "a null byte": lambda: "a\0b",
    "bytes": lambda: b"text",
    "a folder": Path,
    "an empty list": list,
    "an empty mapping": dict,
    "words": lambda: ["a", "b"],
    "Nones": lambda: [None, None],
    "a mapping": lambda: {1: None},
    "a generator": lambda: (k for k in range(2)),
    "a vector": lambda: np.array([0.25, 0.5]),
    "no rows": lambda: np.empty((0, 2)),
    "a scene": lambda: mlsbmp.Scene().add_sphere("ball", 0.125, (0, 0, 1)),
}

SCALARS = st.none() | st.booleans() | st.integers(-3, 3) | st.text("ab1. ", max_size=3)
FLOATS = st.sampled_from([0.5, -0.0, 1e-300, -1e300, np.inf, np.nan])
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
ARRAYS = arrays.arrays(st.sampled_from(["?", "u1", "i1", "f2", ">f8", "c8", "U2", "m8[s]"]), SHAPES)
ANYTHING = ARRAYS | st.recursive(
    SCALARS | FLOATS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=2),
    max_leaves=6,
)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_refused(name, parameter, value):
    """Make a call with one other argument. Any exception but ours fails the test."""
    try:
        CALLS[name]().outcome(**{parameter: value})
    except mlsbmp.Error:
        return True
    except Exception as error:
        error.add_note(f"from {name} with {parameter}={value!r}")
        raise
    return False


@pytest.mark.parametrize("name", CALLS)
def test_the_wrong_kind_of_argument_is_refused_by_an_error_of_ours(name):
    accepted = [
        (parameter, label)
        for parameter in CALLS[name]().parameters
        for label, make in (NEVER_RIGHT | SOMETIMES_RIGHT).items()
        if not is_refused(name, parameter, make())
    ]
    assert [(parameter, label) for parameter, label in accepted if label in NEVER_RIGHT] == []


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=25, suppress_health_check=[*HealthCheck])
@given(st.data())
def test_no_argument_raises_from_inside_or_spoils_a_later_call(name, data):
    valid = CALLS[name]()
    before = valid.outcome()
    is_refused(name, data.draw(st.sampled_from(valid.parameters)), data.draw(ANYTHING))
    assert CALLS[name]().outcome() == before


def respellings(value):
    """Yield other ways to write a file's name, a number, or an array."""
    if isinstance(value, Path):
        yield str(value)
    elif isinstance(value, str):
        yield np.str_(value)
    elif isinstance(value, int | float | list) and not isinstance(value, bool):
        with contextlib.suppress(TypeError, ValueError):
            if (array := np.array(value)).dtype.kind in "if":
                yield from _as_arrays(array)
        if isinstance(value, list):
            yield tuple(value)


def _as_arrays(array):
    kinds = ["i4", "u1", ">i8"] + ["f4", "f2", ">f8", object] * (array.dtype.kind == "f")
    for kind in kinds:
        if np.array_equal(converted := array.astype(kind), array):
            yield converted[()]
    if array.ndim:
        yield np.asfortranarray(array)
        yield array.repeat(2, axis=-1)[..., ::2]
        yield np.broadcast_to(array, array.shape)  # It cannot be written.


@pytest.mark.parametrize("name", CALLS)
def test_the_same_values_in_other_types_give_the_same_answer(name):
    valid = CALLS[name]()
    wanted = valid.outcome()
    for parameter, value in valid.arguments.items():
        for other in respellings(value):
            assert CALLS[name]().outcome(**{parameter: other}) == wanted, (parameter, other)


def test_no_public_function_or_class_is_left_out():
    records = {"Fault", "Result", "Stats", "Status", "Map", "Robot", "Roadmap", "Manifold"}
    records |= {"SearchAids", "MotionCost"}
    interfaces = {"Model", "Network", "Planner", "Query", "Recipe", "Space", "Validator"}
    interfaces |= {"ModelFile", "TorchModel", "TorchRecipe"}
    public = {
        name
        for name in mlsbmp.__all__
        if callable(thing := getattr(mlsbmp, name))
        and not (inspect.isclass(thing) and issubclass(thing, Exception))
    }
    assert public - records - interfaces - {*CALLS} == set()
