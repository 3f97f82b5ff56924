"""The options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mlsbmp.errors import InputError

VehicleModel = Annotated[
    Path | None, Option("--model", help="A Dynobench model file, or a name such as car1_v0.")
]
Margin = Annotated[float, Option(help="The clearance to keep from obstacles, in metres or cells.")]
TimeLimit = Annotated[float, Option(help="Seconds for each query.")]
Seed = Annotated[int, Option(min=0, max=2**62, help="Seeds the run.")]
Workers = Annotated[int | None, Option(min=1, help="Processes; by default one a core.")]
Scheduler = Annotated[
    str | None, Option(help="Run on Dask instead: a scheduler's address, or its .json file.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


class Group:
    """A dataclass of options that default to None. It is true if any is given."""

    def __bool__(self) -> bool:
        return bool(self.given)

    @property
    def given(self) -> dict[str, Any]:
        """The options that were given, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def files(self) -> list[Path]:
        """The files that its options name."""
        lists = (value if isinstance(value, list) else [value] for value in self.given.values())
        return [item for items in lists for item in items if isinstance(item, Path)]


def with_signature(command: Callable, parameters: list[inspect.Parameter]) -> Callable:
    """Make Typer see these parameters in a command that takes ``**given``."""
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def grouped(function: Callable[..., int]) -> Callable[..., int]:
    """Give a command the options of each ``Group`` among its arguments."""
    groups, parameters = dict[str, Any](), list[inspect.Parameter]()
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def command(**given: Any) -> int:
        for name, kind in groups.items():
            given[name] = kind(*(given.pop(field.name) for field in dataclasses.fields(kind)))
        return function(**given)

    return with_signature(command, parameters)


def refuse_mixture(map_file: Path | None, for_arm: bool, for_map: bool) -> None:
    """Refuse options that would be ignored, given whether there are any for an arm or a map."""
    if map_file and for_arm:
        raise InputError("--map does not go with an arm's options, such as --robot and --scene")
    if for_map and not map_file:
        raise InputError("options such as --start and --radius need --map")
