"""Reading the ``.map`` and ``.scen`` files of the Moving AI benchmarks (Sturtevant 2012)."""

from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from mlsbmp._support import files
from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError, located, shown
from mlsbmp.maps.occupancy import FREE, MAX_MEGABYTES, OCCUPIED, check_size

MAX_LINES = 1_000_000

_HEADER_BYTES, _HEADER_LINES = 1 << 16, 100  # A map's size is checked before the rest is read.
_PASSABLE, _IMPASSABLE, _NEITHER = ".GSgs", "@OTWotw", 1
_TERRAIN = np.full(256, _NEITHER, np.int8)
_TERRAIN[list(_PASSABLE.encode())], _TERRAIN[list(_IMPASSABLE.encode())] = FREE, OCCUPIED


@dataclass(frozen=True)
class Scenario:
    """One query of a ``.scen`` file.

    Attributes:
        map_name: The map's file name, without a folder.
        size: The map's width and height.
        start: x and y of the centre of the start's cell.
        goal: x and y of the centre of the goal's cell.
        optimum: The length of the shortest 8-connected path that cuts no corner.
    """

    map_name: str
    size: tuple[int, int]
    start: tuple[float, float]
    goal: tuple[float, float]
    optimum: float

    def check_for(self, world: Any, file: files.FilePath) -> None:
        """Refuse a map that this query cannot be meant for.

        Args:
            world: The ``Map``.
            file: The scenario's file, which the message names.

        Raises:
            InputError: If the map has another size, or is not in cells.
        """
        if self.size != (world.width, world.height) or world.units != "cells":
            wanted = f"{self.map_name} of {self.size} cells"
            raise InputError(f"{file}: is for {wanted}, not for {world}")


def _lines(content: bytes) -> list[tuple[int, str]]:
    """Return the lines that are not blank, with their numbers."""
    if content.count(b"\n") > MAX_LINES:
        raise InputError(f"has more than the limit of {MAX_LINES:,} lines")
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError("is not ASCII or UTF-8 text") from error
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def read_grid(path: files.FilePath) -> np.ndarray:
    """Return the occupancy of a ``.map`` file, in the order of its rows."""
    content = files.read(path, MAX_MEGABYTES)
    lines = _lines(b"".join(content[:_HEADER_BYTES].splitlines(keepends=True)[:_HEADER_LINES]))
    header = {words[0]: words[1:] for _, line in lines[:4] if (words := line.lower().split())}
    try:
        (height,), (width,) = (map(int, header[key]) for key in ("height", "width"))
        whole = "type" in header and lines[3][1].lower() == "map"
    except (KeyError, ValueError, IndexError):
        whole = False
    if not whole:
        raise InputError("must begin with the lines 'type octile', 'height H', 'width W' and 'map'")
    check_size(width, height)
    if len(rows := _lines(content)[4:]) != height:
        raise InputError(f"has {len(rows)} rows, but its height is {height}")
    for number, row in rows:
        if len(row) != width:
            raise InputError(f"line {number}: has {len(row)} cells, but the width is {width}")
    letters = "".join(row for _, row in rows).encode("ascii", "replace")
    occupancy = _TERRAIN[np.frombuffer(letters, np.uint8)].reshape(height, width)
    if (strange := occupancy == _NEITHER).any():
        y, x = divmod(int(strange.argmax()), width)
        raise InputError(f"line {rows[y][0]}: {rows[y][1][x]!r} is none of . G S @ O T W")
    return occupancy


def read_scenarios(path: files.FilePath) -> list[Scenario]:
    """Read the queries of a Moving AI benchmark.

    Args:
        path: The ``.scen`` file.

    Returns:
        The queries, in the file's order.

    Raises:
        InputError: If a line cannot be read.
    """
    with located(path):
        lines = _lines(files.read(path, MAX_MEGABYTES))
        if not lines or lines[0][1].lower().split()[0] != "version":
            raise InputError("must begin with a line such as 'version 1'")
        return [_scenario(*line) for line in lines[1:]]


def _scenario(number: int, line: str) -> Scenario:
    with located(f"line {number}"):
        if len(words := line.split()) < 9:
            columns = "bucket, map, width, height, start x, start y, goal x, goal y and length"
            raise InputError(f"must hold {columns}, got {shown(line)}")
        *cells, optimum = numbers(words[-7:], (7,), "the sizes, cells and length", 1e12).tolist()
        if not all(value.is_integer() and value >= 0 for value in cells):
            raise InputError(f"sizes and cells must be whole numbers, got {words[-7:-1]}")
        width, height, x, y, goal_x, goal_y = map(int, cells)
        name = PureWindowsPath(" ".join(words[1:-7])).name  # It splits at both kinds of slash.
        start, goal = (x + 0.5, y + 0.5), (goal_x + 0.5, goal_y + 0.5)
        return Scenario(name, (width, height), start, goal, optimum)
