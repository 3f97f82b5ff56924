"""The problems of an experiment's file. Their keys are the options of ``mlsbmp plan``."""

import contextlib
import functools
import glob
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mlsbmp._support import yaml_file
from mlsbmp._support.scripts import Scripts, blaming
from mlsbmp._support.values import whole
from mlsbmp._support.yaml_file import Message, typed
from mlsbmp.dynamics.catalogue import NAMED
from mlsbmp.dynamics.dynobench import named_or_read
from mlsbmp.errors import InputError, located, shown
from mlsbmp.experiments.arm_entries import ARM_KEYS, ArmReader
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.movingai import read_scenarios
from mlsbmp.problem.base import TOLERANCE, Problem
from mlsbmp.problem.body_query import body_problem, scene_of
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem

Named = Iterator[tuple[str, Problem]]
_ARM_FILES = ("robot", "srdf", "packages", "limits", "scene", "request", "cloud", "mesh")
_ON_MAPS = "radius footprint car turning_radius reverse_cost gear_change_cost"
_OF_ROUTES = "inflation tolerance"


def _state(given: Any) -> Any:
    return given.replace(",", " ").split() if isinstance(given, str) else given


class ProblemReader:
    """Reads entries whose files are relative to a folder. Each robot and map is read once."""

    def __init__(self, home: Path, scripts: Scripts) -> None:
        self._home, self._scripts = home, scripts
        self._map, self._arm_reader = functools.cache(Map.load), ArmReader()

    def read(self, entry: Message, place: int) -> Named:
        """Yield an entry's problems by name. If there are several, its name is their group's."""
        kinds = {"robot": self._arms, "map": self._on_map, "problem": self._vehicles}
        kinds |= {"body": self._bodies, "source": self._from_script}
        if not (keys := [key for key in kinds if key in entry]):
            got = ", ".join(map(str, entry))
            raise InputError(f"needs one of the keys {', '.join(kinds)}; got {got}")
        name = yaml_file.text(entry["name"], "name") if "name" in entry else None
        for member, problem in kinds[keys[0]](entry):
            yield "/".join(filter(None, (name or f"{keys[0]}{place + 1}", member))), problem

    def _file(self, entry: Message, key: str) -> Path:
        if entry.get(key) is None:
            raise InputError(f"lacks the key {key!r}")
        return self._home / os.path.expanduser(yaml_file.text(entry[key], key))

    def _files(self, entry: Message, key: str) -> dict[str, Path]:
        """Return one file without a name, or those that a pattern matches by their names."""
        if (file := self._file(entry, key)).exists() or not glob.has_magic(entry[key]):
            return {"": file}
        pattern = Path(os.path.expanduser(entry[key].strip()))
        if not (found := sorted(glob.glob(str(pattern), root_dir=self._home, recursive=True))):
            raise InputError(f"{key}: no file matches {file}")
        fixed = next(k for k, part in enumerate(pattern.parts) if glob.has_magic(part))
        names = (Path(*Path(file).parts[fixed:]).with_suffix("").as_posix() for file in found)
        return {name: self._home / file for name, file in zip(names, found, strict=True)}

    def _arms(self, entry: Message) -> Named:
        yaml_file.only(entry, " ".join((*_ARM_FILES, *ARM_KEYS)))
        for name, files in self._arm_files(entry):
            with located(name) if name else contextlib.nullcontext():
                problem = self._arm_reader.problem(entry, files)
            yield name, problem

    def _arm_files(self, entry: Message) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each of an entry's problems by name, with its files by their keys."""
        fixed: dict[str, Any] = {}
        matches: dict[str, dict[str, Path]] = {}
        for key in filter(entry.__contains__, _ARM_FILES):
            if key == "packages":
                folders = yaml_file.part(entry, key)
                fixed[key] = {name: self._file(folders, name) for name in folders}
            elif key in ("mesh", "cloud") and isinstance(entry[key], list):
                fixed[key] = [self._file({key: file}, key) for file in entry[key] if file]
            elif key in ("robot", "srdf", "limits") or "" in (found := self._files(entry, key)):
                fixed[key] = self._file(entry, key)
            else:
                matches[key] = found
        if not matches:
            yield "", fixed
            return
        for (key, ones), (other_key, others) in itertools.pairwise(matches.items()):
            if len(ones) != len(others):
                counts = f"{len(ones)} {key}s cannot be paired with {len(others)} {other_key}s"
                raise InputError(counts)
            for one, other in zip(ones, others, strict=True):
                if re.findall(r"\d+", one) != re.findall(r"\d+", other):
                    pairing = f"the {key} {one!r} would go with the {other_key} {other!r}"
                    raise InputError(f"{pairing}, whose number differs")
        rows = zip(*(files.values() for files in matches.values()), strict=True)
        for name, row in zip(next(iter(matches.values())), rows, strict=True):
            yield name, fixed | dict(zip(matches, row, strict=True))

    def _bodies(self, entry: Message) -> Named:
        """Yield one problem; or if ``mesh`` is a pattern, one for each file that it matches."""
        yaml_file.only(entry, "name body mesh start goal bounds")

        def listed(key: str) -> list[Path]:
            given = entry[key] if isinstance(entry.get(key), list) else [entry.get(key)]
            return [self._file({key: file}, key) for file in given]

        body, query = scene_of(listed("body")), [entry.get(k) for k in ("start", "goal", "bounds")]
        if isinstance(entry.get("mesh"), list):
            scenes = {"": listed("mesh")}
        else:
            scenes = {name: [file] for name, file in self._files(entry, "mesh").items()}
        for name, files in scenes.items():
            yield name, body_problem(body, scene_of(files), *query)

    def _on_map(self, entry: Message) -> Named:
        ends = "scen queries" if "scen" in entry else "start goal"
        robot_keys = "model tolerance" if "model" in entry else f"{_ON_MAPS} {_OF_ROUTES}"
        yaml_file.only(entry, f"name map keepout speed {ends} {robot_keys}")
        if "scen" not in entry and not ("start" in entry and "goal" in entry):
            raise InputError("needs the keys start and goal, or scen")
        masks = {key: self._file(entry, key) for key in ("keepout", "speed") if key in entry}
        world = self._map(self._file(entry, "map"), **masks)
        if "scen" in entry:
            queries = self._scenarios(entry, world)
        else:
            queries = {"": (_state(entry["start"]), _state(entry["goal"]))}
        if "model" in entry:
            tolerance = entry.get("tolerance", TOLERANCE)
            make: Any = functools.partial(VehicleProblem, self._vehicle(entry), tolerance=tolerance)
        else:
            robot = MobileRobot(**{key: entry[key] for key in _ON_MAPS.split() if key in entry})
            make = functools.partial(
                MapProblem, robot, **{key: entry[key] for key in _OF_ROUTES.split() if key in entry}
            )
        yield from ((name, make(world, *query)) for name, query in queries.items())

    def _scenarios(self, entry: Message, world: Map) -> dict[str, tuple[Any, Any]]:
        scenarios = read_scenarios(file := self._file(entry, "scen"))
        total, wanted = len(scenarios), typed(entry.get("queries"))
        if not isinstance(wanted, list):  # So many, spread evenly over the file.
            count = total if wanted is None else min(whole(wanted, "queries"), total)
            wanted = [(2 * k + 1) * total // (2 * count) for k in range(count)]
        if not wanted:
            raise InputError(f"{file}: no query of it is chosen")
        for k in wanted:
            if type(k) is not int or not -total <= k < total:
                raise InputError(f"{file}: has {total} queries, so there is no query {k!r}")
            scenarios[k].check_for(world, file)
        return {str(k % total): (scenarios[k].start, scenarios[k].goal) for k in wanted}

    def _vehicle(self, entry: Message) -> Any:
        name = yaml_file.text(entry["model"], "model")
        return named_or_read(Path(name) if name in NAMED else self._file(entry, "model"))

    def _vehicles(self, entry: Message) -> Named:
        yaml_file.only(entry, "name problem model tolerance")
        vehicle = self._vehicle(entry) if "model" in entry else None
        for name, file in self._files(entry, "problem").items():
            yield name, Problem.from_dynobench(file, vehicle, entry.get("tolerance", TOLERANCE))

    def _from_script(self, entry: Message) -> Named:
        yaml_file.only(entry, "name source")
        source = _Source(self._scripts, yaml_file.text(entry["source"], "source"))
        for name in source.members:
            with located(f"{source.reference}{f', {name}' * bool(name)}"):
                problem = source.problem(name)
            yield name, problem


def as_problem(given: Any) -> Problem:
    """Take a ``Problem``, a ``SimpleSetup`` of OMPL's, or a function that returns such a setup."""
    if isinstance(given, Problem):
        return given
    if callable(given) or hasattr(given, "getProblemDefinition"):
        return Problem.from_ompl(given)
    raise InputError(
        f"must be an mlsbmp.Problem, a SimpleSetup or a function that makes one; got {shown(given)}"
    )


class _Source:
    """The problems that ``FILE.py:NAME`` stands for.

    Those of OMPL's reach a cluster's worker as this reference, and it runs the script itself.
    """

    def __init__(self, scripts: Scripts, reference: str) -> None:
        self._scripts, self.reference = scripts, reference

    def __reduce__(self) -> tuple:
        return _Source, (self._scripts, self.reference)

    @functools.cached_property
    def members(self) -> dict[str, Any]:
        """What the script gives, by name. A single one has the empty name."""
        made = self._scripts.made(self.reference)
        if isinstance(made, list | tuple | Iterator):
            with blaming(self.reference):
                made = dict(enumerate(made))
        if not (members := made if isinstance(made, Mapping) else {"": made}):
            raise InputError("source must give a problem, or a list or a mapping of some")
        return {str(name): member for name, member in members.items()}

    def problem(self, name: str) -> Problem:
        with blaming("its function"):
            problem: Any = as_problem(self.members[name])
        if hasattr(problem, "remade_by"):
            found = self._scripts[self.reference]
            maker = found if callable(found) and not name else None
            return problem.remade_by(functools.partial(self.problem, name), maker)
        return problem
