"""Reading Dynobench's problem and model files."""

from typing import Any

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, numbers
from mlsbmp._support.yaml_file import only, part, parts, read_message, text
from mlsbmp.dynamics.catalogue import NAMED, built_in, from_keys
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, located
from mlsbmp.maps.boxes import MAX_BOXES, Boxes


def read_vehicle(path: FilePath) -> Vehicle:
    """Read a vehicle from one of Dynobench's model files.

    Args:
        path: The YAML file. Its ``dynamics`` must be that of one of the ``built_in`` vehicles.

    Raises:
        InputError: If the dynamics or a key is unknown, or a value is out of range.
    """
    with located(path):
        return from_keys(read_message(path))


def named_or_read(model: FilePath) -> Vehicle:
    """Return the built-in vehicle of a name, or else that of a model file."""
    return built_in(str(model)) if str(model) in NAMED else read_vehicle(model)


def read_problem(path: FilePath) -> tuple[Boxes, str, Any, Any]:
    """Return the obstacles, the name of the vehicle, and its start and goal as they are written."""
    only(message := read_message(path, ("center", MAX_BOXES)), "name environment robots")
    only(area := part(message, "environment"), "min max obstacles")
    low = numbers(area.get("min"), (2,), "environment.min", FARTHEST)
    high = numbers(area.get("max"), (2,), "environment.max", FARTHEST)
    centres, sizes = [], []
    for index, obstacle in enumerate(parts(area, "obstacles")):
        with located(f"obstacle {index}"):
            only(obstacle, "type center size")
            if (kind := text(obstacle.get("type"), "type").lower()) != "box":
                raise InputError(f"is a {kind}; only boxes can be read")
            centres.append(numbers(obstacle.get("center"), (2,), "center", FARTHEST))
            sizes.append(numbers(obstacle.get("size"), (2,), "size"))
    if len(robots := parts(message, "robots")) != 1:
        raise InputError(f"must have one robot under robots, but has {len(robots)}")
    only(robot := robots[0], "type start goal")
    scene = Boxes(list(zip(low, high, strict=True)), centres, sizes)
    return scene, text(robot.get("type"), "the robot's type"), robot.get("start"), robot.get("goal")
