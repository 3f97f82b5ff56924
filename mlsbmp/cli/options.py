"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mlsbmp.errors import InputError, located
from mlsbmp.maps import ros
from mlsbmp.robots.robot import Robot
from mlsbmp.yaml_file import typed

Urdf = Annotated[Path | None, Option("--robot", help="The robot's URDF file.")]
Srdf = Annotated[Path | None, Option(help="Its SRDF file, for groups and exempt link pairs.")]
SceneFile = Annotated[Path | None, Option(help="A MoveIt PlanningScene, as YAML.")]
Packages = Annotated[
    list[str] | None,
    Option("--package", metavar="NAME=FOLDER", help="Where package://NAME is. Repeatable."),
]
Exempt = Annotated[
    list[str] | None, Option(metavar="LINK,LINK", help="Two links that may touch. Repeatable.")
]
ProblemFile = Annotated[Path | None, Option("--problem", help="A Dynobench problem, as YAML.")]
VehicleModel = Annotated[
    Path | None, Option("--model", help="A Dynobench model file, or a name such as car1_v0.")
]
Tolerance = Annotated[
    float | None, Option(help="How near its goal a vehicle must end; by default 0.03.")
]
Margin = Annotated[float, Option(help="The clearance to keep from obstacles, in metres or cells.")]
TimeLimit = Annotated[float, Option(help="Seconds for each query.")]
Seed = Annotated[int, Option(min=0, max=2**62, help="Seeds the run.")]
Workers = Annotated[int | None, Option(min=1, help="Processes; by default one a core.")]
Scheduler = Annotated[
    str | None, Option(help="In their place a Dask scheduler's address, or its .json file.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def _split(values: list[str] | None, separator: str, form: str) -> list[tuple[str, str]]:
    pairs = []
    for value in values or ():
        first, _, second = (part.strip() for part in value.partition(separator))
        if not (first and second):
            raise InputError(f"expected {form}, got {value!r}")
        pairs.append((first, second))
    return pairs


def read_parameters(values: list[str] | None, option: str = "--parameter") -> dict[str, Any]:
    return typed(dict(_split(values, "=", f"{option} NAME=VALUE")))


def read_robot(
    urdf: Path, srdf: Path | None, packages: list[str] | None, exempt: list[str] | None
) -> Robot:
    folders = {n: Path(f).expanduser() for n, f in _split(packages, "=", "--package NAME=FOLDER")}
    pairs = _split(exempt, ",", "--exempt LINK,LINK")
    return Robot.from_urdf(urdf, srdf, packages=folders, exempt=pairs)


def refuse_mixture(map_file: Path | None, for_arms: tuple, for_maps: tuple) -> None:
    """Refuse options that would be ignored."""
    if map_file and any(for_arms):
        raise InputError("--map does not go with an arm's options, such as --robot and --scene")
    if not map_file and any(option is not None for option in for_maps):
        raise InputError("options such as --start and --radius need --map")


def map_files(path: Path) -> list[Path]:
    """Return the files that a map is read from, which no output may replace."""
    with located(path):
        return [path, ros.read_fields(path)[1]] if path.suffix.lower() in ros.SUFFIXES else [path]
