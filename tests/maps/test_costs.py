"""Costs on maps: Nav2's formulas against scipy, masks against shapely, and updates."""

import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from mlsbmp import InputError, Map, Problem, check, plan
from mlsbmp.maps.generate import blocks

SEEDS = st.integers(0, 10**6)
YAML = """\
image: {name}.png
mode: {mode}
resolution: {resolution}
origin: {origin}
negate: 0
occupied_thresh: 1.0
free_thresh: 0.0
"""


def saved(folder, name, occupancy, resolution=0.1, origin=(0, 0, 0), mode="raw"):
    """Write a ROS map whose greys, bottom row first, are the given bytes."""
    Image.fromarray(np.asarray(occupancy)[::-1].astype(np.uint8)).save(folder / f"{name}.png")
    text = YAML.format(name=name, mode=mode, resolution=resolution, origin=[*map(float, origin)])
    (file := folder / f"{name}.yaml").write_text(text)
    return file


def weights_of(world, radius=0.0, **options):
    return Problem.on_map(world, (0, 0), (0, 0), radius, **options).layer().weights()


def empty(height=40, width=60):
    return Map.from_array(occupied=np.zeros((height, width), bool), resolution=0.1)


@given(SEEDS, st.floats(0.1, 1.5), st.floats(0.5, 10), st.floats(0, 0.3))
def test_inflation_is_nav2s(seed, radius, decay, inscribed):
    blocked = np.random.default_rng(seed).random((70, 101)) < 0.003
    blocked[3, 5] = True
    world = Map.from_array(occupied=blocked, resolution=0.05)
    cells = ndimage.distance_transform_edt(~blocked)
    costs = 252 * np.exp(-decay * (0.05 * cells - inscribed).clip(0))
    costs[cells > math.ceil(radius / 0.05 - 1e-9)] = 0
    found = weights_of(world, inscribed, inflation=(radius, decay))
    lost = (costs - np.rint((found - 1) * 252 / 2))[~blocked]  # Nav2 rounds down.
    assert -1e-9 < lost.min() <= lost.max() < 1 + 1e-9


@given(SEEDS)
def test_a_paths_cost_is_the_integral_of_the_weights(seed):
    rng = np.random.default_rng(seed)
    costs = np.kron(rng.integers(0, 253, (6, 7)) * (rng.random((6, 7)) < 0.5), np.ones((13, 13)))
    costs[0, 0] = 1
    world = Map.from_array(costmap=costs, resolution=0.2, origin=(5, -3, rng.uniform(-3, 3)))
    a, b = cells = rng.uniform(0.1, 77, (2, 2))
    x, y = (a + (np.arange(20_000)[:, None] + 0.5) / 20_000 * (b - a)).astype(int).T
    expected = 0.2 * math.dist(a, b) * (1 + costs[y, x] / 126).mean()
    path = world.to_world(cells)
    assert Problem.on_map(world, *path).motion_cost.of_path(path) == pytest.approx(expected, 1e-3)


def test_each_way_to_give_a_costmap(tmp_path):
    costs = np.array([[0, 1, 126, 252, 253, 254, 255]])
    published = np.array([[0, 1, 49, 98, 99, 100, -1]])  # As Nav2's publisher translates them.
    direct = Map.from_array(costmap=costs, resolution=0.1)
    assert direct.occupancy.tolist() == published.tolist()
    assert weights_of(direct)[0, :4] == pytest.approx(1 + costs[0, :4] / 126)
    from_file = Map.load(saved(tmp_path, "costmap", published), as_costs=True)
    from_array = Map.from_array(occupancy=published, as_costs=True, resolution=0.1)
    for world in (direct, from_file, from_array):
        assert weights_of(world)[0, :4] == pytest.approx(1 + costs[0, :4] / 126, abs=0.02)
        assert world.grid.blocked[0].tolist() == [False] * 5 + [True] * 2
        assert world.inscribed.blocked[0].tolist() == [False] * 4 + [True, False, False]
    assert Map.from_array(occupancy=published).grid.blocked.sum() == 6


def test_the_greys_of_a_scale_map_are_costs(tmp_path):
    world = Map.load(saved(tmp_path, "graded", [[255, 204, 127, 0]], mode="scale"))
    assert world.occupancy.tolist() == [[0, 20, 50, 100]]
    assert weights_of(world)[0, :3] == pytest.approx([1, 1 + 50 / 126, 1 + 127 / 126])
    assert world.grid.blocked.tolist() == [[False, False, False, True]]


def test_only_the_centre_has_to_keep_out_of_inscribed_cells():
    costs = np.zeros((40, 60))
    costs[:, 30], costs[18:22, 30] = 253, 0
    problem = Problem.on_map(Map.from_array(costmap=costs, resolution=0.1), (1, 1), (5, 1), 0.5)
    path = plan(problem).path
    assert 1.8 < np.interp(3.05, *path.T) < 2.2
    assert check(problem.robot, problem.map, path) is None
    assert check(problem.robot, problem.map, [(1, 1), (5, 1)]) is not None
    assert "inscribed" in plan(Problem.on_map(problem.map, (1, 1), (3.05, 1), 0.5)).message


@pytest.mark.parametrize("resolution", [0.03, 0.1, 0.37])
@pytest.mark.parametrize("yaw", [0, 0.5])
def test_a_mask_at_any_resolution_and_origin_closes_each_cell_that_it_overlaps(
    tmp_path, resolution, yaw
):
    side, corner = round(1.5 / resolution), np.array([2.13, 0.41])
    mask = np.zeros((2 * side, 2 * side))
    mask[side:, :side] = 100
    file = saved(tmp_path, "mask", mask, resolution, (*corner, yaw))
    closed = empty().with_masks(keepout=file).grid.blocked
    points = np.array([1j, 1 + 1j, 1 + 2j, 2j]) * side * resolution * np.exp(1j * yaw)
    zone = shapely.Polygon(corner + np.column_stack([points.real, points.imag]))
    y, x = np.indices(closed.shape) / 10
    cells = shapely.box(x, y, x + 0.1, y + 0.1)
    assert closed[shapely.area(shapely.intersection(cells, zone)) > 1e-5].all()
    assert shapely.distance(cells[closed], zone).max() <= (0.1 if yaw else 1e-9)


def test_an_end_in_a_zone_says_so_and_a_zone_can_cut_off_the_goal():
    zone = np.zeros((40, 60), bool)
    zone[:, 28:32] = True
    world = empty().with_masks(keepout=zone)
    inside, across = (plan(Problem.on_map(world, (1, 1), (x, 1), 0.2)) for x in (3, 5))
    assert (inside.status, across.status) == ("invalid_goal", "no_path")
    assert "keep-out zone" in inside.message
    assert "keep-out zone" in across.message


def test_a_speed_limit_is_a_cost_and_a_limit_of_zero_is_none():
    mask = np.zeros((40, 60), int)
    mask[:, 20:30], mask[:, 30:40] = 75, 100
    world = empty().with_masks(speed=mask)
    assert world.speed_limits([(1, 1), (2.5, 1), (3.5, 1), (-9, 0)]).tolist() == [1, 0.25, 1, 1]
    assert plan(Problem.on_map(world, (1, 2), (5, 2))).cost == pytest.approx(3 + 1 / 0.25)


def test_bad_costs_and_masks_are_refused_with_the_cause(tmp_path):
    for value, words in ((-3, "cost -3 in row 1, column 0"), (math.nan, "nan"), (256, "256")):
        with pytest.raises(InputError, match=words):
            Map.from_array(costmap=[[0, 0], [value, 0]])
    far = saved(tmp_path, "far", np.zeros((5, 5)), origin=(6, 0, 0))
    for mask, words in (
        (far, r"does not overlap the map: it spans x 6 to 6\.5"),
        (np.zeros((3, 3), bool), "has the shape"),
        (tmp_path / "far.png", "must be a ROS .yaml file"),
    ):
        for kind in ("keepout", "speed"):
            with pytest.raises(InputError, match=words):
                empty().with_masks(**{kind: mask})
    with pytest.raises(InputError, match="must not be negative"):
        Problem.on_map(empty(), (1, 1), (2, 2), inflation=(0.7, -3))
    with pytest.raises(InputError, match="reach outside"):
        empty().updated((58, 0), occupied=np.ones((3, 3)))


@given(SEEDS)
def test_an_updated_map_is_like_a_new_one_and_the_old_one_stays(seed):
    rng = np.random.default_rng(seed)
    costs = np.where(blocks(rng, 100), 254, 0)
    costs[-1, -1] = 0
    first = world = Map.from_array(costmap=costs, resolution=0.05)
    before = weights_of(first, 0.2, inflation=(0.5, 3))
    for x, y in rng.integers(0, 80, (3, 2)):
        block = rng.choice([0, 90, 253, 254]) * np.ones(rng.integers(1, 20, 2), int)
        costs[y : y + len(block), x : x + block.shape[1]] = block
        world = world.updated((x, y), costmap=block)
        fresh = Map.from_array(costmap=costs, resolution=0.05)
        found, expected = (weights_of(each, 0.2, inflation=(0.5, 3)) for each in (world, fresh))
        assert np.array_equal(found, expected)
        assert np.array_equal(world.grid_for(0.2).blocked, fresh.grid_for(0.2).blocked)
        assert world.fingerprint == fresh.fingerprint
    assert np.array_equal(weights_of(first, 0.2, inflation=(0.5, 3)), before)
