"""Neural A* (Yonetani, Taniai, Barekatain, Nishimura and Kanezaki 2021).

What is learned: an encoder from a map, a start and a goal to a guidance cost for each cell. The
search masks obstacles exactly and leaves no cell out, so a wrong model gives a longer path or a
slower search; with a bound, only the latter.

We depart from the paper with narrower encoders, and by showing a large map to the encoder in
squares of several cells. By default the encoder learns each cell's chance to be on the shortest
path, which takes fewer steps than learning through the search and gives better guidance; and it
also sees the rough routes of a coarse graph, as squares hide thin walls and doors.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError
from mlsbmp.maps.grid import Grid
from mlsbmp.models.network import Network
from mlsbmp.protocols import Array
from mlsbmp.search.guided import PAPERS_TIES, Guided
from mlsbmp.search.lattice import Lattice, cells
from mlsbmp.search.squares import pictures_of

MULTIPLE, NOISE = 16, 64
"""The encoders halve a picture four times; and take so many random numbers, if they vary routes."""

_SHARPNESS = 0.3  # The cost of a cell, over minus the logarithm of its chance.


@dataclass(frozen=True)
class Variant:
    """The options of the one recipe. The defaults are those of the shipped model."""

    input: str = "m+r"
    encoder: str = "resnet"
    width: int = 8
    loss: str = "path"
    g_ratio: float = 0.5
    temperature: float = 1.0
    learn_temperature: bool = False
    routes: str = "one"
    diagonal: str = "euclidean"
    corners: str = "kept"
    augment: bool = True
    side: int = 32
    widen: bool = False

    @property
    def lattice(self) -> Lattice:
        return cells(1.0 if self.diagonal == "unit" else math.sqrt(2), self.corners == "cut")

    @property
    def further_planes(self) -> int:
        return {"m": 0, "m+": 1}.get(self.input, 5)

    @property
    def routed(self) -> bool:
        return self.input == "m+r"

    def channels_for(self, given: int) -> int:
        """Return how many the pictures have: on a map, the routes may be one more."""
        return given + (given == 1 and self.routed)


def planes(pictures: np.ndarray, ends: np.ndarray, variant: Variant) -> np.ndarray:
    """Return an encoder's input, from (n, c, h, w) bytes and the (n, 2, 2) x and y of the ends."""
    (_, channels, height, width), n = pictures.shape, len(ends)
    shape = [-(-side // MULTIPLE) * MULTIPLE for side in (height, width)]
    out = np.zeros((n, channels + variant.further_planes, *shape), np.float32)
    out[:, :channels, :height, :width] = pictures / np.float32(255)
    rows, x, y = np.arange(n)[:, None], ends[..., 0], ends[..., 1]
    if variant.input != "m":
        out[rows, channels, y, x] = 1
    if variant.further_planes > 1:
        # The distances from each end, the detour by a cell, and thin walls.
        across, down = (np.arange(side, dtype=np.float32) for side in shape[::-1])
        far = np.hypot(across - x[..., None, None], down[:, None] - y[..., None, None])
        detour = far.sum(axis=1) - np.hypot(*(ends[:, 0] - ends[:, 1]).T)[:, None, None]
        out[:, -4:-2], out[:, -2] = np.log1p(far) / 2 - 1, 1 / (1 + detour / 4)
        out[:, -1, :height, :width] = pictures[:, 0] == 255
    return out


class GuidanceNet(Network):
    """What ``train("neural-astar")`` returns.

    Attributes:
        variant: The options that it was trained with.
        channels: 1 for maps; else those of its raw images.
    """

    name = "neural-astar"
    role = "heuristic"
    planner = "neural-astar"
    inputs = "guidance-planes-1"

    @functools.cached_property
    def variant(self) -> Variant:
        return Variant(**self.details["variant"])

    @property
    def channels(self) -> int:
        return self.details["channels"]

    def try_out(self) -> None:
        channels = self.variant.channels_for(self.channels)
        self.predict(np.zeros((1, channels, 1, 1), np.uint8), np.zeros((1, 2, 2), int))

    def on_map(self, grid: Grid, ends: np.ndarray, shift: int = 0, rng: Any = None) -> Array:
        """Return (n, h, w) costs for squares, between (n, 2, 2) cells."""
        pictures = pictures_of(grid, ends, shift, self.variant.routed)
        return self.predict(pictures, ends >> shift, rng)

    def predict(self, pictures: np.ndarray, ends: np.ndarray, rng: Any = None) -> Array:
        """Return (n, h, w) costs. With random numbers, a model that varies its routes does."""
        given = {"inputs": planes(pictures, ends, self.variant)}
        if self.variant.routes != "one":
            shape = len(ends), NOISE
            given["noise"] = (np.zeros(shape) if rng is None else rng.normal(size=shape)).astype(
                np.float32
            )
        costs = self.session.run(None, given)[0][:, : pictures.shape[2], : pictures.shape[3]]
        return costs * np.float32(_SHARPNESS) if self.variant.loss == "path" else costs

    def search(
        self, lattice: Lattice, grid: Grid, ends: np.ndarray, costs: Array, shift: int = 0
    ) -> Guided:
        """Return a search under some guidance, set as in training, which has yet to be run."""
        search = guided_by(lattice, grid, ends, costs, shift)
        search.ratio, search.frugal = self.variant.g_ratio, self.variant.loss == "path"
        return search

    def path_on(self, image: Any, start: Any, goal: Any, rng: Any = None) -> np.ndarray:
        """Return the (n, 2) x and y of a path across a raw image ``[y, x, channel]`` of bytes.

        Nothing is an obstacle there, so nothing is verified.
        """
        picture = np.asarray(image)
        if picture.dtype != np.uint8 or picture.shape[2:] != (self.channels,) or not picture.size:
            raise InputError(
                f"the image must be bytes [y, x, {self.channels}], "
                f"got {picture.shape} of {picture.dtype}"
            )
        ends = numbers([start, goal], (2, 2), "the start and goal").astype(int)
        if not ((ends >= 0) & (ends < picture.shape[1::-1])).all():
            raise InputError(f"the start and goal must lie within the image, got {ends.tolist()}")
        costs = self.predict(picture.transpose(2, 0, 1)[None], ends[None], rng)[0]
        path = (
            self.search(self.variant.lattice, Grid.of(np.zeros(costs.shape, bool)), ends, costs)
            .run()
            .path()
        )
        assert path is not None
        return path[:, :2]


def guided_by(
    lattice: Lattice, grid: Grid, ends: np.ndarray, costs: Array | None = None, shift: int = 0
) -> Guided:
    """Return the paper's search between (2, 2) cells; without costs, its plain A*."""
    start, goal = ends.tolist()
    search = Guided(lattice, grid, (*start, 0), (*goal, 0))
    search.ties = PAPERS_TIES
    return search if costs is None else search.for_query(costs, shift)
