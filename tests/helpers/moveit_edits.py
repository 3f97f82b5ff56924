"""The demo's MoveIt files, with additions."""

from mlsbmp import Problem, Robot, demo


def moveit(tmp_path, scene="", request=None):
    (tmp_path / "scene.yaml").write_text(demo.SCENE.read_text() + scene)
    (tmp_path / "request.yaml").write_text(request or demo.REQUEST.read_text())
    robot = Robot.from_urdf(demo.URDF, demo.SRDF)
    return Problem.from_moveit(robot, tmp_path / "scene.yaml", tmp_path / "request.yaml")


ATTACHED = """robot_state:
  attached_collision_objects:
    - link_name: hand
      touch_links: [left_finger, right_finger, camera]
      object:
        id: {}
        header: {{frame_id: {}}}
"""
BALL = """        primitives: [{type: 2, dimensions: [0.02]}]
        primitive_poses: [{position: [0, 0, 0.2]}]
"""
