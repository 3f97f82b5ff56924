"""The maps' geometry against shapely, SciPy and OMPL."""

import math

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse import csgraph

import mlsbmp
from mlsbmp import Map, MobileRobot, Problem
from mlsbmp.bridge.poses import planar_space
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import setup_in
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.search.best_first import GridSearch
from mlsbmp.testing.map_judge import MapJudge

SEEDS = st.integers(0, 2**32)
ELL = [(-1, -1), (3, -1), (3, 0), (0, 0), (0, 2), (-1, 2)]


def speckled(rng, share, least=1, **frame):
    blocked = rng.random(rng.integers(least, 140, 2)) < share
    blocked[0, 0] = False
    return Map.from_array(occupied=blocked, **frame)


def obstacles(world):
    y, x = np.nonzero(world.occupancy)
    outside = shapely.box(-999, -999, 999, 999) - shapely.box(0, 0, world.width, world.height)
    return np.append(shapely.box(x, y, x + 1, y + 1), outside)


@given(seed=SEEDS, radius=st.sampled_from([0, 0, 0.3, 0.5, 1, 2.7]), snap=st.booleans())
def test_a_discs_edge_is_free_exactly_when_shapely_says_so(seed, radius, snap):
    rng = np.random.default_rng(seed)
    frame = {"resolution": 0.05, "origin": (5e5, -4e3, rng.uniform(-4, 4))} if seed % 2 else {}
    world = speckled(rng, rng.choice([0.002, 0.03]), **frame)
    solid, robot = obstacles(world), MobileRobot(radius * world.resolution)
    for _ in range(25):
        a = rng.uniform(0, (world.width, world.height))
        ends = np.array([a, a + rng.normal(0, rng.choice([0, 2, 30], 2))])
        ends = np.round(2 * ends) / 2 if snap else ends  # Through corners, and along sides.
        gap = (
            shapely.distance(
                shapely.LineString(ends) if np.ptp(ends, axis=0).any() else shapely.Point(ends[0]),
                solid,
            ).min()
            - radius
        )
        if not 1e-9 < gap < 1e-5:
            assert (mlsbmp.check(robot, world, world.to_world(ends)) is None) == (gap > 1e-9)


def test_a_diagonal_gap_is_closed():
    world = Map.from_array(occupied=[[0, 1], [1, 0]])
    fault = mlsbmp.check(MobileRobot(), world, [(0.5, 0.5), (1.5, 1.5)])
    assert (fault.edge, fault.fraction) == (0, 0.5)
    assert mlsbmp.plan(Problem.on_map(world, (0.5, 0.5), (1.5, 1.5))).status == "no_path"


@pytest.mark.parametrize("car", [None, "dubins", "reeds-shepp"])
@settings(max_examples=20)
@given(seed=SEEDS)
def test_a_footprints_motion_agrees_with_shapely_along_ompls_curve(car, seed):
    rng = np.random.default_rng(seed)
    world = speckled(rng, 0.004, 50, resolution=2.0, origin=(3, 4, rng.uniform(-3, 3)))
    shape = {
        "footprint": 2 * np.array([ELL, ELL[:3], ELL[:4]][seed % 3]),
        "car": car,
        "turning_radius": car and 5.0,
    }
    shape["footprint"] = None if car and seed % 5 == 0 else shape["footprint"]
    judge, radius = MapJudge(world), rng.choice([0, 0.8])
    for _ in range(8):
        cells = rng.uniform(15, 35, 2) + rng.normal(0, 5, (2, 2))
        path = np.column_stack([world.to_world(cells), rng.uniform(-3.14, 3.14, 2)])
        problem = Problem.on_map(world, *path, radius, **shape)
        if mlsbmp.check(problem.robot, world, path) is None:
            assert not judge.touches(problem, path)
        elif car != "reeds-shepp":  # Which may be blocked on another curve of the same length.
            assert judge.touches(Problem.on_map(world, *path, radius + 0.3, **shape), path)


def test_a_post_inside_the_footprint_or_its_sweep_is_a_contact_and_one_in_its_notch_is_not():
    blocked = np.zeros((60, 60), bool)
    blocked[30, 30] = True
    world = Map.from_array(occupied=blocked)
    square = MobileRobot(0, [(-5, -5), (5, -5), (5, 5), (-5, 5)])
    assert "touches a wall at (30.5, 30.5)" in mlsbmp.check(square, world, [(29, 29, 0)]).reason
    assert mlsbmp.check(square, world, [(15, 30, 0), (45, 30, 0)]).fraction == pytest.approx(
        1 / 3, abs=0.01
    )
    hook = MobileRobot(0, 4 * np.array(ELL))
    assert mlsbmp.check(hook, world, [(29, 29, 0), (28, 28, 0.1)]) is None
    assert mlsbmp.check(hook, world, [(29, 29, 0), (29, 29, 1.5)])


def test_every_way_to_turn_on_the_spot_is_proven():
    # The car can swing out to its left or to its right, and OMPL may choose either.
    car = MobileRobot(car="reeds-shepp", turning_radius=10)
    for rows in (slice(33, None), slice(0, 27)):
        blocked = np.zeros((60, 60), bool)
        blocked[rows] = True
        assert mlsbmp.check(car, Map.from_array(occupied=blocked), [(30, 30, 0), (30, 30, 3)])
    assert not mlsbmp.check(car, Map.from_array(free=np.ones((60, 60))), [(30, 30, 0), (30, 30, 3)])


@pytest.mark.parametrize("car", [None, "dubins", "reeds-shepp"])
def test_motions_are_ompls(car):
    space, rng = PoseSpace(np.array([[-50.0, 50.0]] * 2), car, 1.7), np.random.default_rng(0)
    setup = setup_in(space, np.zeros(3), np.zeros(3))
    theirs = OmplSpace(si := setup.getSpaceInformation())
    assert (planar_space(si).car, planar_space(si).radius) == (car, pytest.approx(1.7, abs=1e-12))
    for k in range(1500):
        a, b = space.sample(2, rng) * np.array([0.01, 0.06, 0.3])[[k % 3, k % 3, 0]] * (1, 1, 100)
        assert (length := space.distance(a, b)) == pytest.approx(theirs.distance(a, b), abs=1e-6)
        end, middle = space.interpolate(a, b, [1.0, t := rng.random()])
        assert end == pytest.approx(b, abs=1e-9)
        if k % 5 == 0:  # Parts of a curve are degenerate cases of the formulas.
            assert space.distance(a, middle) == pytest.approx(t * length, abs=1e-5)
            path = space.detailed(np.array([a, b]))
            assert [space.length(path), theirs.length(path)] == pytest.approx(
                [length] * 2, abs=1e-3
            )


@given(seed=SEEDS, radius=st.floats(0, 9))
def test_grids_for_a_disc(seed, radius):
    world = speckled(rng := np.random.default_rng(seed), 0.004)
    free = np.pad(world.occupancy == 0, 1)
    somewhere = ndimage.distance_transform_edt(free)[1:-1, 1:-1] > radius
    assert np.array_equal(~world.grid_for(radius, anywhere=True).blocked, somewhere)
    blocked, solid = world.grid_for(radius).blocked, obstacles(world)
    for x, y in rng.integers((world.width, world.height), size=(20, 2)):
        gap = shapely.distance(shapely.Point(x + 0.5, y + 0.5), solid).min() - radius
        assert blocked[y, x] == (gap <= 0) or abs(gap) < 1e-5


@given(seed=SEEDS, share=st.floats(0, 0.6))
def test_portals_join_what_scipy_joins(seed, share):
    world = speckled(np.random.default_rng(seed), share)
    (labels, count), graph = ndimage.label(world.occupancy == 0), world.grid.portals
    parts = np.unique(graph.region_table["part"])
    assert len(parts) == count
    for part in parts[:20]:
        x, y = graph.cells_of(part).astype(int).T
        assert (labels[y, x] == labels[y[0], x[0]]).sum() == (labels == labels[y[0], x[0]]).sum()


@settings(max_examples=25)
@given(seed=SEEDS)
def test_grid_search_is_dijkstras(seed):
    world = speckled(rng := np.random.default_rng(seed), 0.25)
    free = np.pad(world.occupancy == 0, 1)
    ids, edges = np.arange(free.size).reshape(free.shape), []
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        moves = (
            free & np.roll(free, (-dy, -dx), (0, 1)) & np.roll(free, -dy, 0) & np.roll(free, -dx, 1)
        )
        edges += [(math.hypot(dy, dx), i, i + dy * free.shape[1] + dx) for i in ids[moves]]
    weights, a, b = np.array([*edges, (1, 0, 1)]).T
    graph = sparse.coo_array(
        (weights, (a.astype(np.int32), b.astype(np.int32))), shape=(free.size,) * 2
    )
    cells = np.argwhere(world.occupancy == 0)
    (y, x), goal = rng.choice(cells), rng.choice(cells)[::-1] + 0.5
    validator = csgraph.dijkstra(graph, False, ids[y + 1, x + 1]).reshape(free.shape)[1:-1, 1:-1]
    start, best = np.array([x, y]) + 0.5, validator[int(goal[1]), int(goal[0])]
    assert np.allclose(GridSearch(world.grid, start).run().distances(), validator)
    result = mlsbmp.plan(Problem.on_map(world, start, goal), "astar", simplify=False)
    assert (result.cost, result.status) == (
        pytest.approx(best),
        "solved" if best < np.inf else "no_path",
    )
    if result:
        taut = GridSearch(world.grid, start, any_angle=True).run().path_to(goal)
        assert mlsbmp.check(MobileRobot(), world, taut) is None
        assert np.linalg.norm(np.diff(taut, axis=0), axis=1).sum() <= best + 1e-9
