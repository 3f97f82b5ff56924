"""The layer over numba: lanes, structures, calls to Python, the heap, and the index checks."""

import ctypes
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from mlsbmp.native import lanes
from mlsbmp.native.calls import Clock, python_check, run_check, spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INDEX_ROW, INT, OUT_ROW, ROW, SINGLES, kernel, load
from mlsbmp.native.perceptron import Perceptron, forward
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import (
    F32,
    F64,
    I32,
    POINTER,
    U8,
    Struct,
    data,
    load_lanes,
    stack_lanes,
    store_lanes,
    table,
)


class Item(Struct):
    _fields_ = (("flag", U8), ("weight", F64), ("corner", F32 * 3))


class Shelf(Struct):
    _fields_ = (("count", I32), ("items", POINTER(Item)), ("heaviest", POINTER(Item)))


@kernel(SINGLES, SINGLES)
def lane_arithmetic(given, out):
    a, b, rows = load_lanes(data(given)), load_lanes(data(given) + 16), data(out)
    store_lanes(rows, 2.0 - a)
    store_lanes(rows + 16, lanes.minimum(a, b))
    store_lanes(rows + 32, lanes.root(lanes.absolute(a)))
    store_lanes(rows + 48, lanes.where(a < b, a, 7.0))
    store_lanes(rows + 64, lanes.following(a))
    store_lanes(rows + 80, lanes.splat(lanes.largest(b)))
    return lanes.count_bits(a >= b)


@kernel(Shelf)
def weigh(shelf):
    shelf.heaviest = shelf.items
    for i in range(shelf.count):
        item = shelf.items + i
        item.flag, item.corner[2] = i, item.weight / 2
        if item.weight > shelf.heaviest.weight:
            shelf.heaviest = item


@kernel(Heap, ROW, INDEX_ROW)
def heap_sort(heap, keys, order):
    for i in range(len(keys)):
        push(heap, keys[i], i)
    for i in range(len(keys)):
        order[i] = pop(heap)


@kernel(Random, OUT_ROW)
def draw(random, out):
    for i in range(len(out)):
        out[i] = uniform(random)


@kernel(Clock, INT)
def work(clock, steps):
    for step in range(steps):
        spend(clock, 100)
        if clock.stopped:
            return step
    return steps


@kernel(Perceptron, SINGLES, SINGLES)
def infer(net, inputs, out):
    result = stack_lanes(1)
    forward(net, data(inputs), result)
    store_lanes(data(out), result[0])


@pytest.fixture(scope="module", autouse=True)
def _loaded():
    load(lane_arithmetic, weigh, heap_sort, draw, work, infer, run_check)


@given(arrays(np.float32, (2, 16), elements=st.floats(-1e6, 1e6, width=32)))
def test_lanes_compute_what_numpy_does(given):
    (a, b), out = given, np.empty((6, 16), np.float32)
    count = lane_arithmetic(given, out)
    shifted, greatest = [*a[1:], a[-1]], [b.max()] * 16
    wanted = [2 - a, np.minimum(a, b), np.sqrt(abs(a)), np.where(a < b, a, 7), shifted, greatest]
    assert (out.tolist(), count) == (np.array(wanted, np.float32).tolist(), (a >= b).sum())


def test_a_lane_that_is_not_a_number_compares_false():
    assert lane_arithmetic(np.full((2, 16), np.nan, "f4"), np.empty((6, 16), "f4")) == 0


def test_compiled_code_and_ctypes_agree_on_a_structure():
    shelf = Shelf(3, table(Item, [Item(weight=weight) for weight in (1, 5, 2)]))
    weigh(shelf)
    assert [(item.flag, item.corner[2]) for item in shelf.items[:3]] == [(0, 0.5), (1, 2.5), (2, 1)]
    assert ctypes.addressof(shelf.heaviest.contents) == ctypes.addressof(shelf.items[1])


@given(arrays(float, st.integers(0, 100), elements=st.floats(allow_nan=False)))
def test_the_heap_sorts(keys):
    heap_sort(Heap.holding(len(keys)), keys, order := np.empty(len(keys), np.int64))
    assert keys[order].tolist() == sorted(keys)


def test_random_numbers_are_those_of_splitmix64():
    draw(Random(1234567), out := np.empty(2))  # The test vector of its reference implementation.
    assert out.tolist() == [(n >> 11) / 2**53 for n in (6457827717110365317, 3203168211198807973)]


def test_random_numbers_are_uniform():
    draw(Random(0), out := np.empty(10_000))
    assert stats.kstest(out, "uniform").pvalue > 0.01


def test_a_kernel_stops_when_python_says_so():
    assert work(Clock.asking(iter([False, True]).__next__), 1000) == 5  # It asks every third step.


def test_an_exception_in_a_callback_reaches_the_caller_as_itself():
    def is_free(a, b):
        raise KeyboardInterrupt(*a, *b)

    with pytest.raises(KeyboardInterrupt) as raised:
        run_check(python_check(is_free, 1), np.array([1.0]), np.array([2.0]))
    assert raised.value.args == (1.0, 2.0)


def test_a_perceptron_computes_what_numpy_does():
    rng, out = np.random.default_rng(0), np.empty((1, 16), np.float32)
    shapes = {"net0": (5, 70), "net0_bias": (70,), "net1": (70, 3), "net1_bias": (3,)}
    w, x = {key: rng.normal(size=shape) for key, shape in shapes.items()}, rng.normal(size=(1, 5))
    infer(Perceptron.of(w, "net", (5, 3)), x.astype(np.float32), out)
    wanted = np.maximum(x @ w["net0"] + w["net0_bias"], 0) @ w["net1"] + w["net1_bias"]
    assert out[:, :3] == pytest.approx(wanted, abs=1e-4)


CHECKED_READS = """
import ctypes, numpy as np
from mlsbmp.native.kernels import INT, ROW, kernel, load
from mlsbmp.native.structs import *

class Inner(Struct):
    _fields_ = (("three", F64 * 3), ("after", F64))

class Outer(Struct):
    _fields_ = (("values", POINTER(F64)), ("inner", POINTER(Inner)), ("kept", POINTER(F64)))

@kernel(Outer, ROW, INT, INT)
def read(outer, array, way, i):
    scratch = stack_doubles(3)
    scratch[0], scratch[1], scratch[2] = 1.0, 1.0, 1.0
    if way == 0:
        return array[i]
    if way == 1:
        return data(array)[i]
    if way == 2:
        return (outer.values + 1)[i - 1]
    if way == 3:
        return outer.inner.three[i]
    if way == 4:
        return outer.inner[i - 2].after
    if way == 5:
        return scratch[i]
    outer.kept = data(array)
    return outer.kept[i]

load(read)
first = Outer(view(F64, np.ones(3)))
outer = Outer(first.values, ctypes.pointer(Inner((1, 1, 1), 1)))
for way in range(7):
    for i in (2, 3, -4):
        try:
            print(read(outer, np.ones(3), way, i), end=" ")
        except IndexError:
            print("refused", end=" ")
    print()
"""


def test_the_debug_switch_refuses_each_kind_of_wrong_index(tmp_path):
    (tmp_path / "reads.py").write_text(CHECKED_READS)
    command = [sys.executable, "-c", "import reads"]
    checked = {**os.environ, "MLSBMP_CHECK_INDICES": "1"}
    run = subprocess.run(command, env=checked, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.splitlines() == ["1.0 refused refused "] * 7, run.stderr
