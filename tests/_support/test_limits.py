"""Files past a limit are refused by counting, before a parser gets them."""

import pytest
import yaml

import mlsbmp
from mlsbmp import InputError, Map, Problem, Robot, Scene, demo
from mlsbmp._support import yaml_file
from mlsbmp.geometry import mesh_files, mesh_sizes
from mlsbmp.maps.movingai import read_scenarios

FACET = (
    "FACET normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nENDFACET\n"
)
MESHES = {
    "binary.stl": lambda n: bytes(80) + n.to_bytes(4, "little") + bytes(50 * n),
    "text.stl": lambda n: f"solid\n{FACET * n}endsolid".encode(),
    "quads.obj": lambda n: (
        b"v 0 0 0\r\n" * 4 + b"f 1/1 2/2  3/3\t4/4\r\n" * (n // 2) + b"f 1 2 3\n" * (n % 2)
    ),
}


@pytest.mark.parametrize("name", MESHES)
def test_triangles_are_counted_before_parsing(name, tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_sizes, "MAX_TRIANGLES", 100)
    monkeypatch.setattr(mesh_sizes, "_CHUNK", 333)
    monkeypatch.setattr(mesh_files, "parse", None)
    mesh_sizes.check_bytes(MESHES[name](100), name[-4:])
    (tmp_path / name).write_bytes(MESHES[name](101))
    with pytest.raises(InputError, match="limit of 100 triangles"):
        Scene().add_mesh("it", tmp_path / name)


def test_a_dae_that_places_its_nodes_over_and_over(tmp_path):
    nodes = "".join(
        f'<node id="n{k}">' + f'<instance_node url="#n{k - 1}"/>' * 10 + "</node>" for k in range(9)
    )
    scene = '<visual_scene id="s"><node><instance_node url="#n8"/></node></visual_scene>'
    (file := tmp_path / "bomb.dae").write_text(
        f"<COLLADA><library_nodes>{nodes}</library_nodes>"
        f"<library_visual_scenes>{scene}</library_visual_scenes></COLLADA>"
    )
    with pytest.raises(InputError, match="limit of 2,000,000 triangles"):
        Scene().add_mesh("it", file)


def read_scene(file):
    return Problem.from_moveit(Robot.from_urdf(demo.URDF), file, demo.REQUEST)


@pytest.mark.parametrize(
    ("name", "row", "count", "read"),
    [
        ("a.urdf", "<a/>", 250_001, Robot.from_urdf),
        ("a.yaml", "- {dimensions: [1]}\n", 100_001, read_scene),
        ("a.yaml", "1,", yaml_file.MAX_ENTRIES + 1, Map.load),
        ("a.yaml", '- {"center": [0]}\n', 100_001, mlsbmp.Problem.from_dynobench),
        ("a.scen", "0\n", 1_000_001, read_scenarios),
    ],
)
def test_too_many_rows(name, row, count, read, tmp_path, monkeypatch):
    monkeypatch.setattr(yaml, "parse", None)
    (tmp_path / name).write_text(row * count)
    with pytest.raises(InputError, match="more than the limit"):
        read(tmp_path / name)
