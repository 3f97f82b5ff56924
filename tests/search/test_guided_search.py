"""The best-first kernel, against Dijkstra, the tensor search and the published check values."""

import itertools
import math

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from mlsbmp.bench import grid_sets
from mlsbmp.bench.suites import grid
from mlsbmp.maps.grid import Grid
from mlsbmp.search import car, scores
from mlsbmp.search.escapes import REACH, Escapes
from mlsbmp.search.guidance import guided_by
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.homotopy import distinct
from mlsbmp.search.lattice import cells
from mlsbmp.search.loha import EscapeNet, car_search, log_escape, window_inputs
from mlsbmp.search.squares import free_shares, rough_routes
from mlsbmp.testing import with_random_weights
from mlsbmp.training.recipes.neural_astar.search_gradient import ClosedCells
from tensor_astar import closed_cells

SEEDS = st.integers(0, 10**6)


def query(seed, most=24, share=0.3):
    rng = np.random.default_rng(seed)
    free = rng.random(rng.integers(2, most, 2)) > share * rng.random()
    ends = rng.integers(free.shape[::-1], size=(2, 2))
    free[ends[:, 1], ends[:, 0]] = True
    return rng, free, ends


def dijkstra(free, start, diagonal, cuts):
    """Return the costs [y, x] from a cell, by scipy on a graph that is written out."""
    number, edges = np.arange(free.size).reshape(free.shape), [(0, 0, 0.0)]
    for (y, x), dy, dx in itertools.product(np.argwhere(free), (-1, 0, 1), (-1, 0, 1)):
        inside = 0 <= y + dy < free.shape[0] and 0 <= x + dx < free.shape[1]
        if inside and free[y + dy, x + dx] and (cuts or (free[y + dy, x] and free[y, x + dx])):
            edges.append((number[y, x], number[y + dy, x + dx], diagonal if dx and dy else 1.0))
    a, b, costs = zip(*edges, strict=True)
    graph = coo_array((costs, (a, b)), (free.size,) * 2).tocsr()
    return csgraph.dijkstra(graph, indices=number[start[1], start[0]]).reshape(free.shape)


@given(SEEDS, st.sampled_from([1.0, math.sqrt(2)]), st.booleans())
def test_without_a_model_it_is_dijkstra_and_astar(seed, diagonal, cuts):
    (_, free, (start, goal)), lattice = query(seed, 50, 0.5), cells(diagonal, cuts)
    expected = dijkstra(free, start, diagonal, cuts)
    assert scores.distances_to(lattice, free, start) == pytest.approx(expected)
    search = GuidedSearch(lattice, Grid.of(~free), (*start, 0), (*goal, 0), room=16).run()
    assert search.cost == pytest.approx(expected[goal[1], goal[0]])
    assert (search.path() is None) == math.isinf(search.cost)


BAD_COSTS = [
    lambda rng, shape: 50 * rng.random(shape) ** 4,
    lambda rng, shape: rng.choice([np.nan, np.inf, -np.inf, 0.0, 1.0], shape),
    lambda rng, shape: np.zeros(shape),
]


@settings(max_examples=200)
@given(
    SEEDS,
    st.sampled_from([0, 1.0, 1.05, 1.5]),
    st.sampled_from(BAD_COSTS),
    st.sampled_from([0, 0.5, 1]),
)
def test_whatever_the_guidance_a_path_is_found_and_the_bound_holds(seed, bound, make, ratio):
    rng, free, ends = query(seed, 50, 0.45)
    search = guided_by(cells(), Grid.of(~free), ends, make(rng, free.shape))
    search.bound, search.ratio, search.cheapest_parents = bound, ratio, seed % 2
    least = dijkstra(free, ends[0], math.sqrt(2), False)[ends[1, 1], ends[1, 0]]
    path = search.run().path()
    assert (path is None) == math.isinf(least)
    if path is not None:
        assert (path[[0, -1], :2] == ends).all() and free[path[:, 1], path[:, 0]].all()
        assert search.cost == pytest.approx(np.hypot(*np.diff(path[:, :2], axis=0).T).sum())
        assert least - 1e-9 <= search.cost <= (bound or 1e9) * least + 1e-9
        assert search.expansions <= (2 if bound else 1) * free.sum()


@given(SEEDS, st.sampled_from([0.0, 0.2, 0.5, 0.8, 1.0]), st.integers(1, 200))
def test_it_agrees_with_the_tensor_search_and_its_gradient_at_every_ratio(seed, ratio, steps):
    rng, free, ends = query(seed)
    pull, values = torch.tensor(rng.normal(size=free.shape)), rng.random(free.shape, np.float32)
    ours, theirs = (
        [torch.tensor(given, dtype=float, requires_grad=True) for given in (values, 2.0)]
        for _ in "ab"
    )
    searches = []

    def searched(k, costs):
        searches.append(search := guided_by(cells(1.0, True), Grid.of(~free), ends, costs))
        search.ratio = ratio
        return search.run(expansions=steps)

    closed = ClosedCells.apply(ours[0][None], ours[1], searched)[0]
    history, order = closed_cells(free, *ends, theirs[0], ratio, theirs[1], steps)
    assert (searches[0].expanded().tolist(), closed.tolist()) == (order, history.tolist())
    ((closed + history) * pull).sum().backward()
    for tensor, other in zip(ours, theirs, strict=True):
        assert tensor.grad.numpy() == pytest.approx(other.grad.numpy(), abs=1e-7)


def test_a_beam_keeps_few_states_and_may_miss_a_path():
    free = np.ones((21, 21), bool)
    free[3:18, 15] = free[3, 5:15] = free[17, 5:15] = False  # A pocket.
    found = {}
    for beam in (0, 1, 500):
        search = guided_by(cells(), Grid.of(~free), np.array([(8, 10), (20, 10)]))
        search.beam = beam
        found[beam] = search.run().cost
    assert found[0] == found[500] < found[1]


def test_the_check_values_of_the_papers_protocol(data):
    maps = [
        queries
        for name in grid_sets.families_in(data)
        for queries in grid.queries_of(grid_sets.family(data, name))
    ]
    assert sum(len(queries.ends) for queries in maps) == 11_746
    first = grid.queries_of(grid_sets.family(data, "mazes"))[0].ends[:, :, ::-1].tolist()
    assert all([start, [26, 6]] in first for start in ([5, 27], [6, 24], [16, 19]))
    means = {}
    for name, planner in grid.baselines().items():
        rows = [scores.scored(cells(1.0, True), queries, planner(queries)) for queries in maps]
        means[name] = [
            np.mean([row[key] for row in rows]) for key in ("opt", "exp", "hmean", "expansions")
        ]
    assert means["A*"] == pytest.approx([100, 0, 0, 169.9], abs=0.05)
    assert means["weighted A*"][:3] == pytest.approx([68.43, 35.78, 40.45], abs=0.05)
    assert means["best-first"][:3] == pytest.approx([66.06, 44.13, 44.98], abs=0.05)


@given(SEEDS, st.integers(0, 5))
def test_shares_of_free_cells(seed, shift):
    free, side = query(seed, 150, 0.8)[1], 2**shift
    padded = np.pad(free, [(0, -n % side) for n in free.shape])
    means = padded.reshape(-1, side, padded.shape[1] // side, side).mean(axis=(1, 3))
    assert free_shares(Grid.of(~free), shift)[0].tolist() == (255 * means).astype(int).tolist()


def test_routes_are_distinct_if_an_obstacle_lies_between_them():
    blocked = np.zeros((9, 9), bool)
    blocked[4, 4] = True
    paths = [np.array([(0, 4), (4, y), (8, 4)]) for y in (0, 2, 7, 8)]
    assert [path[1, 1] for path in distinct(blocked, paths)] == [0, 7]


def car_graph(free):
    """Write the car's moves out, with shapely to say which touch a cell."""
    lattice, width, edges = car.car(), free.shape[1], []
    y, x = np.nonzero(np.pad(~free, 1, constant_values=True))
    walls = shapely.STRtree(shapely.box(x - 1, y - 1, x, y))
    for layer in range(car.LAYERS):
        entry = lattice.layers[layer]
        for move in lattice.moves[entry.first : entry.last]:
            edges += [
                ((x, y, layer), (x + move.dx, y + move.dy, move.layer))
                for y, x in np.argwhere(free).tolist()
            ]
    edges = np.array(edges)
    lines = shapely.linestrings(
        np.stack([car.positions(edges[:, k]) for k in range(2)], axis=1) + 1e-9 * np.eye(2)
    )
    edges = np.delete(edges, walls.query(lines, "dwithin", 1e-6)[0], axis=0)
    a, b = (
        (edges[:, k, 1] * width + edges[:, k, 0]) * car.LAYERS + edges[:, k, 2] for k in range(2)
    )
    return coo_array((np.ones(len(a)), (a, b)), (free.size * car.LAYERS,) * 2).tocsr()


@pytest.fixture(scope="module")
def yard():
    free = np.random.default_rng(3).random((11, 12)) > 0.25
    return free, Grid.of(~free), car_graph(free), np.argwhere(free)[:, ::-1]


@given(SEEDS)
def test_the_cars_optimum_and_the_bound_under_a_random_model(yard, seed):
    free, world, graph, places = yard
    start, goal = np.random.default_rng(seed).choice(places, 2).tolist()
    plain = car_search(world, start, goal, 1, bounded=False)
    least = (
        csgraph.dijkstra(graph, indices=plain.first)
        .reshape(*free.shape, -1)[goal[1], goal[0]]
        .min()
    )
    assert plain.run().cost == least
    for w in (1, 1.3, 2):
        assert (
            least
            <= with_random_weights(EscapeNet.shipped(), seed)
            .search(world, start, goal, w)
            .run()
            .cost
            <= w * least
        )


@given(SEEDS)
def test_an_escape_is_the_least_cost_to_the_rim_and_onward(yard, seed):
    free, world, graph, places = yard
    rng = np.random.default_rng(seed)
    (x, y), goal, layer = *rng.choice(places, 2).tolist(), rng.integers(car.LAYERS)
    costs = csgraph.dijkstra(graph, indices=(y * free.shape[1] + x) * car.LAYERS + layer)
    states = np.column_stack(np.unravel_index(np.arange(len(costs)), (*free.shape, car.LAYERS)))[
        :, [1, 0, 2]
    ]
    ahead = np.hypot(*(np.abs(car.positions(states) - 0.5 - goal) - 0.25).clip(0).T) / 3
    ends = (np.abs(states[:, :2] - (x, y)).max(axis=1) >= REACH) | (states[:, :2] == goal).all(
        axis=1
    )
    expected = (costs + ahead)[ends].min() - ahead[costs == 0][0]
    escapes = Escapes.toward(world, goal)
    (said,) = escapes.of(np.array([(x, y, layer)]))
    if escapes.search[0].found >= 0:
        assert said == pytest.approx(expected, abs=1e-6)
    else:  # A dead end, or a search that was cut short.
        assert said <= expected + 1e-6


def test_the_compiled_network_is_the_trained_one_on_the_same_window():
    free, model = np.random.default_rng(0).random((20, 140)) > 0.2, EscapeNet.shipped()
    free[[2, 15], [1, 137]] = True
    search = model.search(world := Grid.of(~free), (1, 2), (137, 15), 2, crowding=0).run()
    asked = [k for k in range(search.count) if search.nodes[k].asked]
    states, nodes = search.generated()[asked], [search.nodes[k] for k in asked]
    assert search.expansions <= len(asked) < search.count
    inputs, padded = (
        window_inputs(world, states, (137, 15)),
        np.pad(~free, REACH, constant_values=True),
    )
    assert inputs[:, :81].tolist() == [
        padded[y : y + 9, x : x + 9].ravel().tolist() for x, y, _ in states
    ]
    said = np.expm1(log_escape(model.arrays, inputs, states[:, 2])).clip(0)
    assert [node.h - node.h_min for node in nodes] == pytest.approx(said, rel=1e-4, abs=1e-4)
    assert states[:, 0].max() > 130


@pytest.mark.parametrize("shift", range(6))
def test_rough_routes_pass_the_door_and_not_the_dead_end(shift):
    blocked = np.zeros((150, 203), bool)
    blocked[:, 100] = True
    ends = np.array([(10, 10), (190, 10)])
    assert np.count_nonzero(rough_routes(Grid.of(blocked), ends, 3)) == 2
    blocked[140:143, 100] = False
    routes = rough_routes(world := Grid.of(blocked), ends, shift)
    assert routes.shape == free_shares(world, shift)[0].shape
    assert (routes[141 >> shift, 100 >> shift] > 50, routes[10 >> shift, 96 >> shift]) == (True, 0)
