"""Each mesh format is read whole, or refused with the cause. shapely judges the surfaces."""

import base64
import json
import struct

import numpy as np
import pytest
import shapely
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mlsbmp import InputError
from mlsbmp.geometry import mesh_files, polygons
from mlsbmp.geometry.shapes import Mesh
from mlsbmp.models.file import digest

# An L that begins at a corner from which a fan would bridge the notch.
ELL = np.array([(3, 1, 0), (1, 1, 0), (1, 3, 0), (0, 3, 0), (0, 0, 0), (3, 0, 0)], dtype=float)
TRIANGLE = np.array([(1, 0, 0), (0, 2, 0), (0, 0, 3)], dtype=float)


def words(values):
    return " ".join(f"{value:g}" for value in np.ravel(values))


def read(content, suffix):
    return mesh_files.parse(content.encode() if isinstance(content, str) else content, suffix)


def assert_covers(triangles, outline):
    """Seen along z, the triangles cover a shapely polygon once, and nothing else."""
    pieces = shapely.polygons(triangles[..., :2])
    assert shapely.union_all(pieces).symmetric_difference(outline).area < 1e-9
    assert shapely.area(pieces).sum() == pytest.approx(outline.area)


def dae(faces="<triangles>@<p>0 1 2</p></triangles>", points=TRIANGLE, **parts):
    """Return a COLLADA file. In ``faces``, @ stands for the input of the vertices."""
    parts = {
        "asset": "",
        "accessor": 'stride="3"',
        "params": '<param name="X"/><param name="Y"/><param name="Z"/>',
        "node": "",
        "instance": '<instance_geometry url="#part"/>',
        "libraries": "",
        **parts,
    }
    return """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema">
      <asset>{asset}</asset>{libraries}
      <library_geometries><geometry id="part"><mesh>
        <source id="xyz"><float_array id="values" count="{count}">{values}</float_array>
          <technique_common><accessor source="#values" {accessor}>{params}</accessor>
          </technique_common></source>
        <vertices id="corners"><input semantic="POSITION" source="#xyz"/></vertices>{faces}
      </mesh></geometry></library_geometries>
      <library_visual_scenes><visual_scene id="all"><node>{node}{instance}</node></visual_scene>
      </library_visual_scenes><scene><instance_visual_scene url="#all"/></scene>
    </COLLADA>""".format(
        faces=faces.replace("@", '<input semantic="VERTEX" source="#corners" offset="0"/>'),
        count=np.size(points),
        values=words(points),
        **parts,
    )


def ply(encoding, points=ELL, face=range(6)):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex {len(points)}\nproperty float x\n"
        "property float y\nproperty float z\nelement face 1\nproperty uchar red\n"
        "property list uchar int vertex_indices\nend_header\n"
    )
    if encoding == "ascii":
        return "\n".join([header, *map(words, points), words([9, len(face), *face])]).encode()
    order = "<" if "little" in encoding else ">"
    row = struct.pack(f"{order}BB{len(face)}i", 9, len(face), *face)
    return header.encode() + points.astype(f"{order}f4").tobytes() + row


def stl(*loops, name="part"):
    vertices = ("".join(f"vertex {words(corner)}\n" for corner in loop) for loop in loops)
    facets = "".join(f"facet normal 0 0 1\nouter loop\n{v}endloop\nendfacet\n" for v in vertices)
    return f"solid {name}\n{facets}endsolid {name}\n"


def obj(points, faces):
    return "".join(f"v {words(point)}\n" for point in points) + faces


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (obj(ELL, "f 1 2 3 4 5 6\n"), ".obj"),
        (obj(ELL, "f -6/1 -5/1 -4/1 \\ \r\n -3/1 -2/1 -1/1"), ".obj"),
        (dae("<polylist>@<vcount>6</vcount><p>0 1 2 3 4 5</p></polylist>", ELL), ".dae"),
        (dae("<polygons>@<p>0 1 2 3 4 5</p></polygons>", ELL), ".dae"),
        (dae("<trifans>@<p>1 2 3 4 5 0</p></trifans>", ELL), ".dae"),
        (dae("<tristrips>@<p>2 3 1 4</p><p>4 5 1 0</p></tristrips>", ELL), ".dae"),
        (ply("ascii"), ".ply"),
        (ply("binary_little_endian"), ".ply"),
        (ply("binary_big_endian"), ".ply"),
        (stl(ELL), ".stl"),
    ],
    ids=lambda value: value if len(value) == 4 else "",
)
def test_a_concave_face_keeps_its_notch(content, suffix):
    assert_covers(read(content, suffix), shapely.Polygon(ELL))


@given(seed=st.integers(0, 10**6), count=st.integers(4, 12))
def test_a_face_in_any_plane_is_covered_exactly_and_keeps_its_winding(seed, count):
    rng = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(count) + 0.9 * rng.random(count)) / count
    star_tree = rng.uniform(0.1, 1, (count, 1)) * np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    triangles = polygons.triangulate(star_tree @ turn.T, np.array([count])) @ turn
    assert_covers(triangles, shapely.Polygon(star_tree))
    assert shapely.is_ccw(shapely.linearrings(triangles[..., :2])).all()


RING = np.array([(0, 0), (4, 0), (4, 4), (0, 4), (1, 1), (1, 2), (3, 2), (3, 1)]) @ np.eye(2, 3)


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (dae("<polygons>@<ph><p>0 1 2 3</p><h>4 5 6 7</h></ph></polygons>", RING), ".dae"),
        (obj(RING, "f 1 2 3 4 1 5 6 7 8 5\n"), ".obj"),  # To the hole, around it, and back.
    ],
    ids=["dae", "obj"],
)
def test_a_face_keeps_its_hole(content, suffix):
    assert_covers(read(content, suffix), shapely.Polygon(RING[:4], [RING[4:]]))


def skin(matrix):
    return {
        "libraries": '<library_controllers><controller id="c"><skin source="#part">'
        f"<bind_shape_matrix>{words(matrix)}</bind_shape_matrix></skin></controller>"
        "</library_controllers>",
        "instance": '<instance_controller url="#c"/>',
    }


@pytest.mark.parametrize(
    "content",
    [
        dae(points=[7, 7, *TRIANGLE.ravel()], accessor='stride="3" offset="2" count="3"'),
        dae(points=np.c_[TRIANGLE, [7, 7, 7]], accessor='stride="4"'),
        dae(points=np.c_[[7, 7, 7], TRIANGLE], accessor='stride="4"').replace(
            '<param name="X"/>', '<param/><param name="X"/>'
        ),
        dae(points=TRIANGLE[:, ::-1], params='<param name="Z"/><param name="Y"/><param name="X"/>'),
        dae(
            '<triangles count="1"><input semantic="NORMAL" source="#gone" offset="0"/>'
            '<input semantic="VERTEX" source="#corners" offset="2"/><p>9 9 0 9 9 1 9 9 2</p>'
            "</triangles>"
        ),
        dae('<triangles count="0">@<p>0 1 2</p></triangles><lines count="1">@<p>0 1</p></lines>'),
        dae(points=100 * TRIANGLE, asset='<unit meter="0,01"/>'),
        dae(points=TRIANGLE / 2, node="<scale>2 2 2</scale>").replace("0.5", "0,5"),
        dae(asset="<up_axis>X_UP</up_axis><author>R&D <!-- -- --></author>"),
        dae(**skin(np.eye(4))),
    ],
    ids=range(10),
)
def test_ways_to_write_one_triangle_in_dae(content):
    np.testing.assert_allclose(read(content, ".dae"), [TRIANGLE])


def test_dae_transforms_apply_from_the_last_and_innermost():
    content = dae(
        asset='<unit meter="0.5"/>',
        libraries='<library_nodes><node id="inner"><scale>1 2 3</scale>'
        '<instance_geometry url="#part"/></node></library_nodes>',
        node="<translate>1 2 3</translate><rotate>0 2 2 30</rotate>",
        instance="<node><matrix>1 0 0 5 0 1 0 0 0 0 1 0 0 0 0 1</matrix>"
        '<instance_node url="#inner"/></node><instance_node url="#inner"/>',
    )
    turn = Rotation.from_rotvec(np.radians(30) * np.sqrt([0, 0.5, 0.5]))
    expected = [turn.apply(TRIANGLE * [1, 2, 3] + [x, 0, 0]) for x in (5, 0)]
    np.testing.assert_allclose(read(content, ".dae"), 0.5 * np.add(expected, [1, 2, 3]))


def test_lookat_turns_minus_z_toward_its_target():
    triangles = read(dae(node="<lookat>5 0 0  0 0 0  1 0 1</lookat>"), ".dae")
    np.testing.assert_allclose(triangles, [[(5, 1, 0), (5, 0, 2), (8, 0, 0)]], atol=1e-12)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (dae('<triangles count="2">@<p>0 1 2</p></triangles>'), "count 2, but holds only 1"),
        (dae('<polygons count="1">@</polygons>'), "count 1, but holds only 0"),
        (dae("<triangles>@<p>0 1 2 0</p></triangles>"), "4 corners"),
        (dae("<polylist>@<vcount>3</vcount><p>0 1 2 2 1 0</p></polylist>"), "vcount"),
        (dae("<triangles>@<p>0 1 -1</p></triangles>"), "not among the 3"),
        (dae(accessor='stride="3" count="2"'), "not among the 2"),
        (dae(accessor='stride="2"'), "stride of 2"),
        (dae().replace('count="9"', 'count="12"'), "float_array.*count 12"),
        (dae(points=TRIANGLE * [1, np.nan, 1]), "nan"),
        (dae("<Triangles>@<p>0 1 2</p></Triangles>"), "<Triangles>"),
        (dae().replace("mesh>", "convex_mesh>"), "<convex_mesh>"),
        (dae(node='<instance_geometry url="other.dae#part"/>'), "other.dae#part"),
        (dae(node='<node id="n"><instance_node url="#n"/></node>'), "contain themselves"),
        (dae(node="<skew>45 0 1 0 1 0 0</skew>"), "<skew>"),
        (dae(node="<translate>1 2</translate>"), "<translate> needs 3"),
        (dae(node="<translate>1 2 nan</translate>"), "not finite"),
        (dae(node="<rotate>0 0 0 90</rotate>"), "<rotate>"),
        (dae(node="<matrix>1 0 0 0 0 1 0 0 0 0 1 0 5 0 0 1</matrix>"), "last row"),
        (dae(node='<asset><unit meter="0.01"/></asset>'), "one unit"),
        (dae(asset='<unit meter="0"/>'), "<unit meter>"),
        (dae(**skin(np.diag([2, 2, 2, 1]))), "bind_shape_matrix"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_dae_that_cannot_be_read_whole(content, says):
    with pytest.raises(InputError, match=says):
        read(content, ".dae")


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (stl(TRIANGLE, name="vertex loop") + stl(TRIANGLE + 1, name="facet").upper(), ".stl"),
        (stl(TRIANGLE, TRIANGLE + 1).replace("\n", " "), ".stl"),
        (stl(TRIANGLE, TRIANGLE + 1).replace("0 0 1", "nan nan nan").encode("utf-16"), ".stl"),
        (obj(TRIANGLE, "f -3 -2 -1\no 2 # C:\\\n") + obj(TRIANGLE + 1, "\tf -3 -2 -1"), ".obj"),
        (obj([*TRIANGLE, *TRIANGLE + 1], "f 1 2 3\nl 1 4\nf 1 4\nf 4//1 5//1 6//1"), ".obj"),
    ],
    ids=range(5),
)
def test_ways_to_write_two_triangles(content, suffix):
    np.testing.assert_allclose(read(content, suffix), [TRIANGLE, TRIANGLE + 1])


@pytest.mark.parametrize(
    ("content", "suffix", "says"),
    [
        (stl(TRIANGLE) + stl(TRIANGLE).rpartition("endsolid")[0], ".stl", "cut short"),
        (stl(TRIANGLE) + "solid second\n", ".stl", "cut short"),
        (stl(TRIANGLE, TRIANGLE[:2]), ".stl", "cannot read the facet"),
        (stl(TRIANGLE * np.nan), ".stl", "nan"),
        (bytes(80) + struct.pack("<I", 1) + bytes(100), ".stl", "has 134 bytes, but this has 184"),
        (obj(TRIANGLE, "f 1 2 3\nf 1 2"), ".obj", "cut short"),
        (obj(TRIANGLE, "f 1 2 4\n"), ".obj", "not among the 3"),
        (obj(TRIANGLE, "f -1 -2 -4\n"), ".obj", "not among the 3"),
        (obj(TRIANGLE, "f 1 2 3\nf3 2 1\n"), ".obj", "f3 2 1"),
        (obj(TRIANGLE, "f 1 2 3\n" + "\0" * 99), ".obj", "zero bytes"),
        (obj(TRIANGLE, "f 1 2 3\nsurf 0 1 0 1 1 2 3\n"), ".obj", "free-form"),
        (obj(np.c_[TRIANGLE, [2, 2, 2]], "f 1 2 3\n"), ".obj", "three coordinates"),
        (ply("binary_little_endian")[:-1], ".ply", "cut short"),
        (ply("ascii")[:-2], ".ply", "must have 8 values"),
        (ply("ascii", face=[0, 1, 6]), ".ply", "not among the 6"),
        (ply("ascii").replace(b"face", b"tristrips"), ".ply", "tristrips"),
        (b"", ".fbx", "not a supported mesh format"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_other_files_that_cannot_be_read_whole(content, suffix, says):
    with pytest.raises(InputError, match=says):
        read(content, suffix)


def test_a_glb_has_its_nodes_placed_as_trimesh_places_them(tmp_path):
    scene, box = trimesh.Scene(), trimesh.creation.box((1, 2, 3))
    pose = trimesh.transformations.compose_matrix((1, 2, 1), None, (0.1, 0.2, 0.3), (4, 5, 6))
    scene.add_geometry(box, node_name="parent", transform=pose)
    scene.add_geometry(box, node_name="child", parent_node_name="parent", transform=pose)
    scene.export(tmp_path / "boxes.glb")
    found, expected = Mesh.load(tmp_path / "boxes.glb").triangles(), scene.triangles
    np.testing.assert_allclose(np.sort(found, axis=None), np.sort(expected, axis=None), atol=1e-5)


def gltf(folder, points, node=(), primitive=(), accessor=(), stride=12, **more):
    """Write a .gltf file, with its buffer beside it."""
    data = np.asarray(points, "<f4").tobytes()
    (folder / "the data.bin").write_bytes(data)
    positions = {"bufferView": 0, "componentType": 5126, "count": len(points), "type": "VEC3"}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, **dict(node)}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, **dict(primitive)}]}],
        "accessors": [positions | dict(accessor)],
        "bufferViews": [{"buffer": 0, "byteLength": len(data), "byteStride": stride}],
        "buffers": [{"uri": "the%20data.bin", "byteLength": len(data)}],
    }
    for key, items in more.items():
        document[key] = document.get(key, []) + items
    (folder / "part.gltf").write_text(json.dumps(document))
    return folder / "part.gltf"


@pytest.mark.parametrize(("mode", "order"), [(5, [2, 3, 1, 4, 0, 5]), (6, [1, 2, 3, 4, 5, 0])])
def test_gltf_strips_and_fans(tmp_path, mode, order):
    file = gltf(tmp_path, ELL[order], primitive={"mode": mode})
    assert_covers(Mesh.load(file).triangles(), shapely.Polygon(ELL))


def test_a_gltf_node_scales_then_turns_then_moves(tmp_path):
    turn = Rotation.from_euler("xyz", (0.1, 0.2, 0.3))
    node = {"translation": [1, 2, 3], "rotation": turn.as_quat().tolist(), "scale": [2, 3, 4]}
    file = gltf(tmp_path, np.c_[[7, 7, 7], TRIANGLE], node, accessor={"byteOffset": 4}, stride=16)
    expected = np.add(turn.apply(TRIANGLE * [2, 3, 4]), [1, 2, 3])
    np.testing.assert_allclose(Mesh.load(file).triangles(), [expected], atol=1e-5)


def test_a_sparse_accessor_replaces_its_rows(tmp_path):
    data = base64.b64encode(struct.pack("<I3f", 1, 7, 8, 9)).decode()
    sparse = {
        "count": 1,
        "indices": {"bufferView": 1, "componentType": 5125},
        "values": {"bufferView": 1, "byteOffset": 4},
    }
    file = gltf(
        tmp_path,
        TRIANGLE,
        accessor={"sparse": sparse},
        bufferViews=[{"buffer": 1, "byteLength": 16}],
        buffers=[{"uri": f"data:application/octet-stream;base64,{data}", "byteLength": 16}],
    )
    np.testing.assert_allclose(Mesh.load(file).triangles(), [[TRIANGLE[0], (7, 8, 9), TRIANGLE[2]]])


@pytest.mark.parametrize(
    ("parts", "says"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"primitive": {"extensions": {"KHR_draco_mesh_compression": {}}}}, "draco"),
        ({"node": {"extensions": {"EXT_mesh_gpu_instancing": {}}}}, "instancing"),
        ({"node": {"skin": 0}}, "skin"),
        ({"node": {"weights": [0.5]}}, "morph"),
        ({"node": {"children": [0]}}, "two parents"),
        ({"node": {"mesh": -1}}, "number -1"),
        ({"accessor": {"count": 6}}, "outside its buffer"),
        ({"accessor": {"count": 2}}, "2 corners"),
        ({"buffers": [{"uri": "gone.bin", "byteLength": 1}]}, "gone.bin"),
    ],
)
def test_gltf_that_cannot_be_read_whole(tmp_path, parts, says):
    with pytest.raises(InputError, match=f"part.gltf: .*{says}"):
        Mesh.load(gltf(tmp_path, TRIANGLE, **parts))


def test_an_edit_of_a_gltfs_buffer_is_seen(tmp_path):
    before = Mesh.load(gltf(tmp_path, TRIANGLE))
    after = Mesh.load(gltf(tmp_path, 2 * TRIANGLE))
    assert after.fingerprint != before.fingerprint
    np.testing.assert_allclose(after.triangles(), [2 * TRIANGLE])


def test_a_files_fingerprint_is_that_which_stored_models_hold(tmp_path):
    (file := tmp_path / "part.STL").write_text(stl(TRIANGLE))
    assert Mesh.load(file).fingerprint == digest(file.read_bytes(), ".stl", np.ones(3))


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "dae", "ply", "glb"])
def test_every_cut_of_a_file_is_refused_or_loses_nothing(tmp_path, kind):
    content = trimesh.creation.box().export(file_type=kind)
    content, file = content.encode() if kind == "stl_ascii" else content, tmp_path / f"a.{kind[:3]}"
    for length in range(0, len(content.rstrip()) - 1, 7):
        file.write_bytes(content[:length])
        with pytest.raises(InputError, match=file.name):
            Mesh.load(file)
