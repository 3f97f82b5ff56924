import numpy as np
import pytest

from mlsbmp import InputError, Problem, Scene

SCENE = """\
world:
  collision_objects:
    - id: can
      pose: {position: [0.5, 0, 0], orientation: [0, 0, 0.70710678, 0.70710678]}
      primitives:
        - {type: cylinder, dimensions: [0.4, 0.05]}
      primitive_poses:
        - {position: [0.1, 0, 0], orientation: [0, 0, 0, 1]}
"""
REQUEST = """\
start_state:
  joint_state: {name: [y, x], position: [0.25, -0.5]}
goal_constraints:
  - joint_constraints:
      - {joint_name: y, position: 0.0001}
      - {joint_name: x, position: 0.9}
"""


@pytest.fixture
def read(tmp_path, cube):
    def read(old="", new="", encoding="utf-8"):
        assert old in SCENE + REQUEST
        for name, text in (("scene", SCENE), ("request", REQUEST)):
            (tmp_path / f"{name}.yaml").write_bytes(text.replace(old, new).encode(encoding))
        return Problem.from_moveit(cube, tmp_path / "scene.yaml", tmp_path / "request.yaml")

    return read


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("", "", "utf-8"),
        ("\n", "\r\n", "utf-8-sig"),
        ("\n", "\n\n", "utf-16"),
        ("0.0001", "1e-4", "utf-8"),
        ("cylinder", "CYLINDER", "utf-8"),
        ("cylinder", "3", "utf-8"),
        ("[0.1, 0, 0]", "{x: 0.1, y: 0, z: 0}", "utf-8"),
        ("[0, 0, 0, 1]}\n", "{w: 1}}\n    -\n---\n", "utf-8"),
    ],
)
def test_values_however_they_are_written(read, old, new, encoding):
    problem = read(old, new, encoding)
    assert (problem.start.tolist(), problem.goal.tolist()) == ([-0.5, 0.25], [0.9, 0.0001])
    (can,) = problem.scene.bodies
    corners = can.triangles().reshape(-1, 3)
    assert corners.min(axis=0) == pytest.approx([0.45, 0.05, -0.2], abs=1e-6)
    assert corners.max(axis=0) == pytest.approx([0.55, 0.15, 0.2], abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("cylinder", "cone", "scene.yaml: object 'can': unknown shape 'cone'"),
        ("[0.4, 0.05]", "[0.4]", "scene.yaml: object 'can': cylinder dimensions"),
        ("[0.1, 0, 0]", "[.nan, 0, 0]", "scene.yaml: object 'can': position"),
        ("[0, 0, 0, 1]", "[0, 0, 1, 1]", "scene.yaml: object 'can': .* not a unit quaternion"),
        ("collision_objects", "colision_objects", "scene.yaml: unknown key"),
        ("id: can", "id: can\n      id: tin", "scene.yaml: line 4: 'id' is repeated"),
        ("id: can", "id: can\n      planes: [{coef: [0, 0, 1, 0]}]", "scene.yaml: .* planes"),
        ("id: can", "id: can\n      header: {frame_id: cube}", "scene.yaml: .* fixed frame"),
        ("world:", "world:\n  octomap: {octomap: {data: [1]}}", "scene.yaml: .* octomaps"),
        ("id: can", "id: " + "[" * 100 + "]" * 100, "scene.yaml: is nested deeper"),
        ("joint_name: x", "joint_name: z", "request.yaml: goal_constraints: unknown joint 'z'"),
        ("[0.25, -0.5]", "[0.25]", "request.yaml: start_state: .* 2 names but 1 positions"),
        ("position: 0.9", "position: .nan", "request.yaml: goal_constraints: .* 'x'"),
        ("name: [y, x]", "name: [y, X]", "request.yaml: start_state: .* unknown joint 'X'"),
    ],
)
def test_errors_name_the_file_and_the_element(read, old, new, words):
    with pytest.raises(InputError, match=words):
        read(old, new)


def test_the_virtual_joint_moves_the_robot(read):
    base = "{joint_names: [base], transforms: [{translation: [0.2, 0, 0]}]}"
    problem = read("start_state:", f"start_state:\n  multi_dof_joint_state: {base}")
    assert problem.scene.bodies[0].pose[:3, 3] == pytest.approx([0.3, 0.1, 0])


@pytest.mark.parametrize("start", [[0], [0, np.nan], [0, np.inf], {"x": 0}, {"x": 0, "z": 0}, None])
def test_a_bad_state_in_code(cube, start):
    with pytest.raises(InputError, match="the start"):
        Problem.for_arm(cube, Scene(), start, [0, 0])


def test_a_problem_keeps_its_own_scene(cube):
    problem = Problem.for_arm(cube, scene := Scene(), {"y": 1, "x": 0}, [0, 0])
    scene.add_sphere("late", 1.0)
    assert (len(problem.scene), problem.start.tolist()) == (0, [0, 1])
