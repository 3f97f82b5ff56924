import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mlsbmp import InputError, Map, Problem, demo, plan
from mlsbmp.maps import read_scenarios

YAML = """image: {image}
resolution: 0.5
origin: [10.0, 20.0, {yaw}]
negate: {negate}
occupied_thresh: 0.65
free_thresh: 0.196
"""
GREYS = np.array([[0, 89, 90], [205, 206, 255]], np.uint8)
TRINARY = [[-1, 0, 0], [100, 100, -1]]  # The bottom row comes first.
GRID = "type octile\nheight 2\nwidth 4\nmap\n.G@T\nSWO.\n"


@pytest.fixture
def ros(tmp_path):
    def write(picture=None, image="map.png", more="", yaw=0, negate=0, edit=lambda text: text):
        (picture or Image.fromarray(GREYS)).save(tmp_path / image)
        text = edit(YAML.format(image=image, yaw=yaw, negate=negate) + more)
        (tmp_path / "map.yaml").write_bytes(text.encode())
        return Map.load(tmp_path / "map.yaml")

    return write


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_every_kind_of_picture_gives_the_same_cells(ros, mode):
    assert ros(Image.fromarray(GREYS).convert(mode)).occupancy.tolist() == TRINARY


@pytest.mark.parametrize("image", ["map.pgm", "map.png"])
def test_sixteen_bits_and_negate(ros, image):
    assert ros(Image.fromarray(GREYS.astype(np.uint16) * 257), image).occupancy.tolist() == TRINARY
    for word in ("1", "true", "True"):
        assert ros(Image.fromarray(~GREYS), image, negate=word).occupancy.tolist() == TRINARY


def test_a_text_pgm_with_comments_and_another_white(tmp_path):
    (tmp_path / "a.pgm").write_text("P2\n# made by hand\n3 1\n15\n0 8 15\n")
    assert Map.load(tmp_path / "a.pgm").occupancy.tolist() == [[100, -1, 0]]


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_colours_count_by_their_luma(ros, mode):
    colours = np.array([[(255, 0, 0), (0, 255, 0), (0, 0, 255), (51, 102, 0)]], np.uint8)
    picture = Image.fromarray(np.hstack([colours, 0 * colours[:, :1]])).convert(mode)
    # GraphicsMagick, which Nav2 reads with, makes the greys 76, 150, 29 and 75 of them.
    assert ros(picture, more="mode: raw").occupancy.tolist() == [[76, -1, 29, 75, 0]]


def test_what_is_not_opaque_is_unknown(ros):
    pixels = np.array([[[255, 255, 255, 255], [255, 255, 255, 254]]], np.uint8)
    assert ros(Image.fromarray(pixels)).occupancy.tolist() == [[0, -1]]


@pytest.mark.parametrize("mode", ["trinary", "scale"])
@pytest.mark.parametrize("negate", [0, 1])
@pytest.mark.parametrize(
    ("image", "depth"), [("map.pgm", 1), ("map.png", 1), ("map.png", 256), ("map.pgm", 257)]
)
def test_the_grey_for_unknown_is_never_free(ros, mode, negate, image, depth):
    greys = np.array([[254, 205, 0]], np.uint8)
    levels = (~greys if negate else greys) * np.array(depth, np.uint8 if depth == 1 else np.uint16)
    options = {"negate": negate, "edit": lambda text: text.replace("0.196", "0.25")}
    world = ros(Image.fromarray(levels), image, f"mode: {mode}", **options)
    assert world.occupancy.tolist() == [[0, -1, 100]]


@pytest.mark.parametrize("free_thresh", ["0.196", "0.25"])
@pytest.mark.parametrize("negate", [0, 1])
def test_a_jpegs_noise_frees_no_unknown_space(ros, negate, free_thresh):
    greys = np.array(Image.open(Path(demo.OFFICE).with_suffix(".png")).convert("L"))
    options = {"negate": negate, "edit": lambda text: text.replace("0.196", free_thresh)}
    world = ros(Image.fromarray(~greys if negate else greys), "map.jpg", **options)
    free = world.occupancy[::-1] == 0
    assert not free[greys != 254].any()
    assert free[greys == 254].mean() > 0.99


def test_a_grey_on_a_threshold_is_past_it(ros):
    def edit(text):
        return text.replace("0.196", "0").replace("0.65", "1")

    picture = Image.fromarray(np.array([[255, 254, 1, 0]], np.uint8))
    assert ros(picture, edit=edit).occupancy.tolist() == [[0, -1, -1, 100]]


def test_the_modes_scale_and_raw(ros):
    picture = Image.fromarray(np.array([[0, 40, 100, 147, 255]], np.uint8))
    assert ros(picture, more="mode: Scale").occupancy.tolist() == [[100, 100, 91, 50, 0]]
    raw = ros(picture, more="mode: raw")
    assert raw.occupancy.tolist() == [[0, 40, 100, -1, -1]]
    result = plan(Problem.on_map(raw, (10.75, 20.25), (10.25, 20.25)))
    assert result.message.startswith("start: (10.75, 20.25) m is in a cell that is 40% occupied; ")


def test_the_origin_is_the_lower_left_corner_and_yaw_turns_about_it(ros):
    assert ros().to_world([2.5, 0.5]).tolist() == [11.25, 20.25]
    turned = ros(yaw=math.pi / 2)
    assert turned.to_world([2.5, 0.5]) == pytest.approx([9.75, 21.25])
    assert turned.to_cells([9.75, 21.25]) == pytest.approx([2.5, 0.5])
    assert plan(Problem.on_map(turned, (9.75, 21.25), (9.75, 20.75))).cost == pytest.approx(0.5)


def test_a_map_without_a_free_cell_says_what_it_has(ros):
    with pytest.raises(InputError, match="has no free cell: 50% are occupied and 50% unknown"):
        ros(Image.fromarray(GREYS[:, :1]))


def test_yaml_as_people_save_it(ros):
    def edit(text):
        return "\ufeff" + text.replace("0.5", "5e-1").replace("negate", "Negate").replace(
            "\n", "\r\n\r\n"
        )

    world = ros(edit=edit)
    assert (world.occupancy.tolist(), world.resolution, world.units) == (TRINARY, 0.5, "m")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("map.png", "gone.png", "its image .*gone.png: cannot be read"),
        ("map.png", "map.yaml", "is not a PGM, PNG"),
        ("resolution: 0.5", "", "lacks resolution"),
        ("resolution: 0.5", "resolution: 0", "resolution must be positive"),
        ("resolution: 0.5", "resolution: 0,5", "resolution must be numeric"),
        (", 0]", "]", "origin .* must have 3 values"),
        ("negate: 0", "negate: 2", "negate must be 0 or 1"),
        ("negate: 0", "negate: 1\nmode: raw", "ambiguous"),
        ("negate: 0", "negate: 0\nmode: binary", "unknown mode"),
        ("0.196", "0.7", "free_thresh 0.7 must be below"),
        ("0.65", "65", "occupied_thresh must be a number from 0 to 1"),
    ],
)
def test_a_bad_ros_map_names_its_cause(ros, old, new, words):
    with pytest.raises(InputError, match=f"map.yaml: .*{words}"):
        ros(edit=lambda text: text.replace(old, new))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"P5 9 9 255 abc", "cut short"),
        (b"P5 13000 13000 255 ", "limit"),
        (b"P5 99999 99999 255 ", "limit"),
    ],
)
def test_a_bad_image_names_its_cause(tmp_path, content, words):
    (tmp_path / "a.pgm").write_bytes(content)
    with pytest.raises(InputError, match=words):
        Map.load(tmp_path / "a.pgm")


@pytest.mark.parametrize(
    "text",
    [GRID, GRID.strip(), "\ufeff" + GRID.replace("\n", " \r\n\r\n"), GRID.upper(), GRID.lower()],
)
def test_a_movingai_map(tmp_path, text):
    (tmp_path / "a.MAP").write_bytes(text.encode())
    world = Map.load(tmp_path / "a.MAP")
    assert (world.occupancy.tolist(), world.units) == (
        [[0, 0, 100, 100], [0, 100, 100, 0]],
        "cells",
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("SWO.\n", "", "has 1 rows"),
        ("SWO.", "SWO", "line 6: has 3 cells"),
        ("SWO.", "SWé.", "line 6: 'é' is none of"),
        ("height 2", "height two", "must begin with"),
        ("height 2", "height 9999999", "limit"),
        (GRID, "", "must begin with"),
    ],
)
def test_a_bad_movingai_map_names_its_cause(tmp_path, old, new, words):
    (tmp_path / "a.map").write_bytes(GRID.replace(old, new).encode())
    with pytest.raises(InputError, match=words):
        Map.load(tmp_path / "a.map")


def test_scenarios(tmp_path):
    (file := tmp_path / "a.scen").write_text(
        "Version 1.0\r\n0\tmaps/my a.map\t4 2\t0 1\t1 0\t1.41\r\n\r\n"
    )
    (one,) = read_scenarios(file)
    assert (one.map_name, one.size, one.start, one.goal, one.optimum) == (
        "my a.map",
        (4, 2),
        (0.5, 1.5),
        (1.5, 0.5),
        1.41,
    )
    for line, words in (("0 a.map 4 2 0 1 1 0", "must hold"), ("0 a.map 4 2 0.5 1 1 0 1", "whole")):
        file.write_text(f"version 1\n{line}")
        with pytest.raises(InputError, match=f"a.scen: line 2: .*{words}"):
            read_scenarios(file)


def test_arrays_say_what_they_mean():
    walls = np.array([[0, 1, 0], [0, 0, 0]])
    for world in (
        Map.from_array(occupied=walls),
        Map.from_array(free=walls == 0),
        Map.from_array(occupancy=100.0 * walls),
    ):
        assert pickle.loads(pickle.dumps(world)).occupancy.tolist() == (100 * walls).tolist()
    for arguments, words in (
        ({}, "exactly one"),
        ({"free": walls * 255}, "from 0 to 1"),
        ({"occupied": walls * 0.5}, "whole numbers"),
        ({"occupancy": walls * np.nan}, "whole numbers"),
        ({"free": [1, 1]}, "2-D"),
        ({"free": [[1], [1, 1]]}, "different lengths"),
        ({"free": np.ones((0, 3))}, "no cells"),
        ({"free": walls * 0}, "no free cell"),
    ):
        with pytest.raises(InputError, match=words):
            Map.from_array(**arguments)
    with pytest.raises(InputError, match="from_array"):
        Map(walls.astype(np.int8).tolist())


@pytest.mark.parametrize("points", [None, 5, [1], "here", [[1, 2], [3]]])
def test_only_points_are_converted(ros, points):
    for convert in (ros().to_cells, ros().to_world):
        with pytest.raises(InputError, match="must"):
            convert(points)
