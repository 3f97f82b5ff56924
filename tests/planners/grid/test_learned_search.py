"""``neural-astar`` and ``loha``: through ``plan``, in training, and in their benchmarks."""

import json
import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import mlsbmp
from mlsbmp import InputError, Map, ModelError, Problem, demo, plan, train
from mlsbmp.bench.grid_sets import as_source
from mlsbmp.cli.main import main
from mlsbmp.maps.generate import blocks
from mlsbmp.maps.planning_sets import GoalMaps, read_set
from mlsbmp.maps.terrain import terrain
from mlsbmp.models.network import GRAPH
from mlsbmp.planners.grid import loha as loha_planner
from mlsbmp.search.guidance import GuidanceNet, planes
from mlsbmp.search.loha import EscapeNet
from mlsbmp.testing import Constant, Noise, with_random_weights
from mlsbmp.training.encoders import ENCODERS, convolving, folded
from mlsbmp.training.layers import exported
from mlsbmp.training.recipes.neural_astar.recipe import PUBLISHED, GuidanceRecipe, guidance
from walls import assert_valid, walled

BAD_GUIDES = {
    "NaN": Constant(math.nan),
    "noise": Noise(),
    "the long way": SimpleNamespace(
        guidance=lambda free, *_: 30.0 * (np.indices(free.shape)[0] < 45)
    ),
}


@pytest.mark.parametrize("name", BAD_GUIDES)
def test_bad_guidance_gives_a_valid_path_and_with_a_bound_a_short_one(name):
    problem, guide = walled(), BAD_GUIDES[name]
    least = plan(problem, "astar", simplify=False).cost
    assert_valid(plan(problem, "neural-astar", 60, heuristic=guide), problem)
    bounded = plan(problem, "neural-astar", 60, heuristic=guide, suboptimality=1.02, simplify=False)
    assert_valid(bounded, problem)
    assert (bounded.cost <= 1.02 * least, bounded.stats.fallbacks) == (True, 0)


@pytest.mark.parametrize("radius", [0, 1.2])
def test_a_random_or_nan_escape_model_costs_only_time(radius):
    model = with_random_weights(EscapeNet.shipped(), 0)
    for bad in (
        model,
        EscapeNet({k: a * np.nan for k, a in model.arrays.items()}, model.details, ""),
    ):
        result = plan(problem := walled(radius=radius), "loha", 60, heuristic=bad, simplify=False)
        assert_valid(result, problem)
        assert result.stats.fallbacks == 0


def test_the_shipped_models_expand_fewer_states_than_plain_search():
    office = demo.office_problem()
    plain, ours = (plan(office, name, 60) for name in ("astar", "neural-astar"))
    assert (ours.stats.iterations < plain.stats.iterations, ours.cost < 1.2 * plain.cost) == (
        True,
        True,
    )
    blank = EscapeNet({k: 0 * a for k, a in EscapeNet.shipped().arrays.items()}, {"report": {}}, "")
    clutter = np.random.default_rng(1).random((200, 200)) < 0.2
    clutter[:3, :3] = clutter[-3:, -3:] = False
    problem = Problem.on_map(Map.from_array(occupied=clutter), (1.5, 1.5), (198.5, 198.5))
    counts = [
        plan(problem, "loha", 60, heuristic=model).stats.iterations for model in (None, blank)
    ]
    assert 1.3 * counts[0] < counts[1]


def test_loha_crosses_a_dead_end_that_no_window_shows_without_filling_it():
    blocked = np.zeros((90, 120), bool)
    blocked[25:65, 80] = blocked[[25, 64], 50:80] = True
    problem = Problem.on_map(Map.from_array(occupied=blocked), (5.5, 45.5), (110.5, 45.5))
    ours, filled = (
        plan(problem, "loha", 60, parameters=settings) for settings in ({}, {"crowding": 0})
    )
    assert_valid(ours, problem)
    assert 10 * ours.stats.iterations < filled.stats.iterations


def test_loha_leaves_time_for_its_fallback_unless_a_bound_is_asked_for(monkeypatch):
    monkeypatch.setattr(loha_planner, "_SHARE", 0.0)
    results = [plan(demo.office_problem(), "loha", 60, suboptimality=w) for w in (None, 32)]
    assert [(result.solved, result.stats.fallbacks) for result in results] == [(True, 1), (True, 0)]


@pytest.mark.parametrize("planner", ["neural-astar", "loha"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (333, 7), (90, 1500)])
def test_maps_of_any_shape(planner, shape):
    world = Map.from_array(occupied=np.zeros(shape, bool), resolution=0.1, origin=(3, -2, 0.4))
    problem = Problem.on_map(world, *world.to_world([(0.4, 0.4), np.array(shape[::-1]) - 0.3]))
    assert_valid(plan(problem, planner, 60), problem)


@pytest.mark.parametrize("planner", ["neural-astar", "loha"])
def test_no_path_an_inverted_map_and_a_picture(planner, tmp_path):
    assert plan(walled(0), planner).status == "no_path"
    inverted = Map.from_array(free=walled().map.grid.blocked)
    assert (
        "if the map is inverted"
        in plan(Problem.on_map(inverted, (10.5, 10.5), (52.5, 10.5)), planner).message
    )
    query = ["--map", str(demo.OFFICE), *f"--start 0,0 --goal 28,-0.2 --planner {planner}".split()]
    assert main(["plan", *query, "--suboptimality", "4", "--plot", str(tmp_path / "plan.png")]) == 0
    assert np.array(Image.open(tmp_path / "plan.png")).std() > 10
    result = plan(walled(), planner, keep_tree=True)
    assert (len(result.tree) > 10, result.guidance is None) == (True, planner == "loha")


@pytest.mark.parametrize(
    ("planner", "options", "words"),
    [
        ("neural-astar", {"suboptimality": 0.9}, "at least 1"),
        ("neural-astar", {"parameters": {"diagonal": "long"}}, "one of unit, euclidean"),
        ("neural-astar", {"heuristic": 3}, "guidance"),
        (
            "neural-astar",
            {"heuristic": SimpleNamespace(guidance=lambda *query: [1])},
            "the guidance must have the shape",
        ),
        ("loha", {"heuristic": GuidanceNet.shipped()}, "of loha, not one of neural-astar"),
        ("neural-astar", {"heuristic": Noise}, "not the class Noise"),
        ("astar", {"suboptimality": 2}, "neural-astar does"),
    ],
)
def test_bad_options(planner, options, words):
    with pytest.raises(mlsbmp.Error, match=words):
        plan(walled(), planner, **options)


@pytest.fixture(scope="module")
def source():
    rng = np.random.default_rng(0)
    free = np.array([~blocks(rng, 20)[:14] for _ in range(30)])
    free[:, 0, :] = True
    maps = GoalMaps(free, np.zeros((30, 2), int))
    return as_source({"train": maps, "validation": GoalMaps(free[:4], maps.goals[:4])})


@pytest.mark.parametrize(
    "options",
    [
        *({"encoder": kind} for kind in ENCODERS),
        {"input": "m", "learn_temperature": True, "g_ratio": 0},
        {"routes": "dropout", "widen": True},
        {"routes": "gan"},
        {
            "loss": "path",
            "input": "m+r",
            "augment": True,
            "diagonal": "euclidean",
            "corners": "kept",
        },
    ],
    ids=str,
)
def test_every_weight_of_every_variant_gets_a_gradient(source, options):
    recipe, rng = GuidanceRecipe(source, PUBLISHED | options), np.random.default_rng(0)
    scene, start = recipe.scene(rng, None), recipe.initial_weights(rng)
    batch = {key: torch.tensor(array[np.arange(8) % len(array)]) for key, array in scene.items()}
    weights = {
        k: torch.tensor(array, dtype=torch.float32, requires_grad=True)
        for k, array in start.items()
    }
    recipe.loss(weights, batch, 0.0).backward()
    assert all(0 < weight.grad.abs().sum() < math.inf for weight in weights.values())
    paths = np.unpackbits(scene["path"], axis=1, count=280).reshape(-1, 14, 20)
    assert (scene["picture"][0, 0][np.nonzero(paths)[1:]] == 255).all()


def test_a_graph_does_for_one_picture_of_any_size_what_training_did_for_a_batch():
    model, rng = GuidanceNet.shipped(), np.random.default_rng(0)
    pictures, ends = (
        rng.integers(256, size=(2, 2, 21, 70), dtype=np.uint8),
        rng.integers(21, size=(2, 2, 2)),
    )
    weights = {name: torch.tensor(array) for name, array in model.arrays.items()}

    def forward(convolve, inputs):
        return guidance(convolve, model.variant, inputs)[0]

    inputs = torch.tensor(planes(pictures, ends, model.variant))
    plain = folded(lambda convolve: forward(convolve, inputs), model.arrays)
    graph = exported(
        lambda arrays, x: forward(convolving(arrays), x), plain, np.zeros((3, 7, 32, 48), "f4")
    )
    ours = GuidanceNet({GRAPH: graph}, model.details, "").session.run(
        None, {"inputs": inputs[:1].numpy()}
    )
    assert ours[0][0] == pytest.approx(forward(convolving(weights), inputs)[0].numpy(), abs=2e-3)


def test_a_model_from_a_file_of_maps_varies_its_routes_by_the_seed(source, tmp_path, capsys):
    np.savez(file := tmp_path / "maps.npz", **source)
    options = "--option routes=dropout --option width=4 --steps 30 --scenes 20 --workers 1 --json"
    out = tmp_path / "own.safetensors"
    assert (
        main(["train", "neural-astar", "--data", str(file), "--out", str(out), *options.split()])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["success"] == 100
    model = mlsbmp.load_model(out)
    costs = [
        plan(walled(), "neural-astar", 60, k, heuristic=model, keep_tree=True).guidance
        for k in (1, 1, 2)
    ]
    assert costs[0].tolist() == costs[1].tolist() != costs[2].tolist()
    with pytest.raises(InputError, match="another encoder"):
        train(
            "neural-astar",
            source,
            options={"width": 6},
            pretrained=model,
            steps=1,
            scenes=2,
            workers=1,
        )


def test_guidance_is_learned_from_raw_images():
    settings = {"steps": 150, "scenes": 300, "workers": 1}
    model = train(
        "neural-astar", "terrain", options={"side": 16, "width": 8, "encoder": "cnn"}, **settings
    )
    image = terrain(np.random.default_rng(0), 30)[0]
    assert model.path_on(image, (0, 0), (29, 20))[[0, -1]].tolist() == [[0, 0], [29, 20]]
    lake = np.full((16, 16, 3), (110, 165, 80), np.uint8)
    lake[5:11, 6:10] = 60, 100, 170
    x, y = model.path_on(lake, (1, 7), (14, 7)).T
    assert (lake[y, x, 2] == 80).all()
    with pytest.raises(ModelError, match="raw images"):
        plan(walled(), "neural-astar", heuristic=model)


def test_a_users_images_and_paths():
    images, paths = (
        np.zeros((10, 8, 12, 3), np.uint8),
        np.tile([(0, 0), (5, 7), (11, 7), (11, 7)], (10, 1, 1)),
    )
    scene = GuidanceRecipe({"images": images, "paths": paths}).scene(np.random.default_rng(0), None)
    assert (np.unpackbits(scene["path"]).sum(), scene["ends"].tolist()) == (14, [[[0, 0], [11, 7]]])
    with pytest.raises(InputError, match="within their images"):
        GuidanceRecipe({"images": images, "paths": paths + 1})
    with pytest.raises(InputError, match="paths must be"):
        GuidanceRecipe({"images": images, "paths": paths[:, :0]})


def test_bad_files_of_maps(source, tmp_path):
    file = tmp_path / "maps.npz"
    for change, words in [
        ({"arr_0": ~source["arr_0"]}, "is it inverted. In these files 1 is free"),
        ({"arr_0": 255 * source["arr_0"]}, "pictures of 0 and 1"),
        ({"arr_1": source["arr_1"][:5]}, "needs train maps"),
        ({"arr_1": np.array([{}])}, "numeric arrays"),
        ({"arr_1": np.full(source["arr_1"].shape, "x")}, "needs train maps"),
    ]:
        np.savez(file, **source | change)
        with pytest.raises(InputError, match=words):
            read_set(file, "train")
    np.savez_compressed(file, **source)
    file.write_bytes((content := file.read_bytes())[:90] + bytes(40) + content[130:])
    with pytest.raises(InputError, match="cannot be read"):
        read_set(file, "train")
    with pytest.raises(InputError, match="validation maps have no start"):
        GuidanceRecipe(source | {"arr_4": source["arr_5"]})
    file.write_text("notes")
    with pytest.raises(InputError, match="not a zip file"):
        read_set(file, "train")


def test_escapes_are_learned():
    report = train("loha", steps=400, scenes=90, workers=1).report
    assert report["squared_error"] < 0.8 * report["of_a_constant"]


def test_the_benchmarks(data, tmp_path, capsys):
    (tmp_path / "mp32").mkdir()
    with np.load(data / "mp32" / "forest_032_moore_c8.npz") as arrays:
        np.savez(
            tmp_path / "mp32" / "forest_032.npz",
            **{key: array[:5] for key, array in arrays.items()},
        )
    (tmp_path / "movingai" / "game").mkdir(parents=True)
    for file in data.glob("movingai/game/arena.*"):
        shutil.copy(file, tmp_path / "movingai" / "game")
    options = ["--data", str(tmp_path), "--models", str(tmp_path), "--out", str(tmp_path / "runs")]
    options += ["--part", "mp", "--part", "clock", "--queries", "2", "--effort", "0.0005", "--json"]
    assert main(["bench", "grid", *options]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert 1 <= figures["clock"]["variants"]["game"]["random_model_worst_cost"] <= 1.05
    assert len(list(tmp_path.glob("runs/**/report.html"))) == 2  # The two have other budgets.
    rows = figures["mp"]["variants"]
    assert (
        rows["A*"]["opt"],
        rows["Neural A*"]["success"],
        rows["published: Neural A*"]["opt"],
    ) == (100, 100, 87.7)
    assert (
        main(
            [
                "bench",
                "loha",
                "--data",
                str(data),
                *["--queries", "2", "--w", "32", "--true", "--json"],
            ]
        )
        == 0
    )
    for row in json.loads(capsys.readouterr().out)["variants"].values():
        assert (row["solved"], row["ceiling"] > row["true_escapes_alone"] > 0) == (2, True)
