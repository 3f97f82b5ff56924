"""The MotionBenchMaker problems (Chamzas et al., RA-L 7(2)), laid out as VAMP publishes them."""

from collections.abc import Sequence
from pathlib import Path

from mlsbmp._support.progress import track
from mlsbmp.errors import InputError, unknown
from mlsbmp.problem.base import Problem
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.robot import Robot


def robots_in(data: Path) -> list[str]:
    """Return the names of the robots that have problems under ``data/mbm``."""
    if not (names := sorted(path.parent.name for path in data.glob("mbm/*/problems"))):
        cure = "see docs/reference/benchmarks.md"
        raise InputError(f"{data}: has no mbm/<robot>/problems folder; {cure}")
    return names


def single_arms_in(data: Path) -> list[str]:
    """Return the names of the robots whose problems move one arm, and so have one hand."""
    firsts = {name: read_problems(data, name, limit=1).popitem()[1] for name in robots_in(data)}
    return [name for name, problem in firsts.items() if len(limbs_of(problem.robot)) == 1]


def read_robot(data: Path, name: str) -> Robot:
    """Return a robot of ``data/mbm``, such as ``panda``."""
    urdf = data / "mbm" / name / f"{name}.urdf"
    return Robot.from_urdf(urdf, urdf.with_suffix(".srdf"))


def problem_files(
    data: Path, name: str, scenarios: Sequence[str] = (), limit: int | None = None
) -> dict[str, tuple[Path, Path]]:
    """Return a robot's scenes and requests by ``scenario/number``: the first ``limit`` of each."""
    if name not in robots_in(data):
        raise unknown("robot", name, robots_in(data))
    home = data / "mbm" / name
    folders = {f.name.removesuffix(f"_{name}"): f for f in sorted(home.glob("problems/*/"))}
    for scenario in scenarios:
        if scenario not in folders:
            raise unknown("scenario", scenario, folders)
    files = {}
    for scenario in scenarios or folders:
        for scene in sorted(folders[scenario].glob("scene*.yaml"))[:limit]:
            request = scene.with_name(scene.name.replace("scene", "request", 1))
            files[f"{scenario}/{scene.stem.removeprefix('scene')}"] = scene, request
    if not files:
        raise InputError(f"{home / 'problems'}: holds no scene*.yaml files")
    return files


def read_problems(
    data: Path, name: str, scenarios: Sequence[str] = (), limit: int | None = None
) -> dict[str, Problem]:
    """Return the problems of those files."""
    files, robot = problem_files(data, name, scenarios, limit), read_robot(data, name)
    pairs = track([*files.items()], f"Reading the problems for {name}")
    return {key: Problem.from_moveit(robot, *pair) for key, pair in pairs}
