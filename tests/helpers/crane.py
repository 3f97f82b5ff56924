"""MoveIt's messages for the robot in crane.urdf, whose poses can be worked out in the head."""

from pathlib import Path

import yaml

from mlsbmp import Problem, Robot

URDF = Path(__file__).with_name("crane.urdf")


class Cell:
    """Writes a crane's files into a folder, and reads them as a problem."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        text = content if isinstance(content, str) else yaml.safe_dump(content)
        (self.folder / name).write_text(text)
        return self.folder / name

    def robot(self, virtual=None, srdf="", **options):
        """Return the crane, with a virtual joint "drive" of some type from the frame "map"."""
        if virtual:
            srdf += (
                f'<virtual_joint name="drive" type="{virtual}" parent_frame="map" '
                'child_link="foot"/>'
            )
        group = '<group name="boom"><joint name="slew"/><joint name="swivel"/></group>'
        file = self.write("crane.srdf", f'<robot name="crane">{group}{srdf}</robot>')
        return Robot.from_urdf(URDF, file, **options)

    def read(self, *objects, robot=None, scene=None, start=None, goal=None, **request):
        """Return the problem of some obstacles, and further fields of the two messages."""
        scene = {"world": {"collision_objects": list(objects)}, **(scene or {})}
        request = {
            "group_name": "boom",
            "start_state": joints(slew=0, swivel=0) if start is None else start,
            "goal_constraints": [goal or {"joint_constraints": [joint("slew", 1)]}],
            **request,
        }
        files = self.write("scene.yaml", scene), self.write("request.yaml", request)
        return Problem.from_moveit(robot or self.robot(), *files)


def joints(values=None, **more):
    values = {**(values or {}), **more}
    return {"joint_state": {"name": [*values], "position": [*values.values()]}}


def joint(name, position, below=0, above=0):
    tolerances = {"tolerance_below": below, "tolerance_above": above}
    return {"joint_name": name, "position": position, **tolerances}


def pose(position=(0, 0, 0), orientation=(0, 0, 0, 1)):
    return {"position": [*map(float, position)], "orientation": [*map(float, orientation)]}


def transform(*halves):
    return dict(zip(("translation", "rotation"), pose(*halves).values(), strict=True))


def base(*halves, frame=""):
    placed = {"joint_names": ["drive"], "transforms": [transform(*halves)]}
    return {"multi_dof_joint_state": {"header": {"frame_id": frame}, **placed}}


def fixed(name, child, *halves):
    return {"header": {"frame_id": name}, "child_frame_id": child, "transform": transform(*halves)}


def balls(name, frame, *positions, **more):
    return {
        "id": name,
        "header": {"frame_id": frame},
        "primitives": [{"type": 2, "dimensions": [0.03]} for _ in positions],
        "primitive_poses": [pose(position) for position in positions],
        **more,
    }


def attached(item, link="hook", **more):
    return {"attached_collision_objects": [{"link_name": link, "object": item, **more}]}


def places(problem):
    """Return the position of each obstacle's shape in the root link's frame."""
    return [body.pose[:3, 3].round(6).tolist() for body in problem.scene]
