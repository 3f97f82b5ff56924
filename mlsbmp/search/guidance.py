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
from mlsbmp.search.guided import PAPERS_TIES, GuidedSearch
from mlsbmp.search.lattice import Lattice, cells
from mlsbmp.search.squares import pictures_of

MULTIPLE, NOISE = 16, 64
"""What a picture's sides are padded to, and the random inputs of an encoder that varies routes."""

_SHARPNESS = 0.3  # The cost of a cell, over minus the logarithm of its chance.


@dataclass(frozen=True)
class Variant:
    """The options that a model of ``neural-astar`` is trained with; by default the shipped one's.

    Attributes:
        input: What the encoder sees: "m" the map, "m+" also the ends, "m+d" also distances to them,
            and "m+r" also rough routes.
        encoder: The name of the network's architecture.
        width: The channels of its first layer.
        loss: "path" for each cell's chance to be on the shortest path; else it learns through the
            search, as in the paper.
        g_ratio: The weight of the cost so far in the search's order: 0.5 is A*, and 0 is greedy.
        temperature: Of the softmax in the differentiable search, as a multiple of the paper's.
        learn_temperature: Whether that temperature is trained too.
        routes: "one"; or "dropout" or "gan", with which random inputs vary the routes.
        diagonal: The cost of a diagonal move: "euclidean", or "unit" as in the paper.
        corners: "kept", or "cut" if a diagonal move may pass a blocked cell.
        augment: Whether training turns and mirrors the maps.
        side: About how many squares the encoder sees along a map's longer side.
        widen: Whether the labelled path is widened by a cell.
    """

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
        """The moves that the model was trained with."""
        return cells(1.0 if self.diagonal == "unit" else math.sqrt(2), self.corners == "cut")

    @property
    def further_planes(self) -> int:
        """How many input planes the encoder has besides the channels of the picture."""
        return {"m": 0, "m+": 1}.get(self.input, 5)

    @property
    def routed(self) -> bool:
        """Whether the encoder sees the rough routes."""
        return self.input == "m+r"

    def channels_for(self, given: int) -> int:
        """Return a picture's channels, counting the rough routes that a map may come with."""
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
    """The encoder of ``neural-astar``, as ``train("neural-astar")`` returns it.

    Attributes:
        variant: The options that it was trained with.
        channels: 1 for a model of maps; else the channels of the raw images that it was trained on.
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
        """Return the guidance for some queries on a map.

        Args:
            grid: The blocked cells.
            ends: (n, 2, 2) cells: the x and y of each query's start and goal.
            shift: The encoder sees the map in squares of ``2 ** shift`` cells a side.
            rng: A numpy generator, with which a model that varies its routes does so.

        Returns:
            An (n, h, w) cost for each square.
        """
        pictures = pictures_of(grid, ends, shift, self.variant.routed)
        return self.predict(pictures, ends >> shift, rng)

    def predict(self, pictures: np.ndarray, ends: np.ndarray, rng: Any = None) -> Array:
        """Return (n, h, w) guidance costs for pictures.

        Args:
            pictures: (n, c, h, w) bytes; or (1, c, h, w), for all queries alike.
            ends: (n, 2, 2) pixels: the x and y of each query's start and goal.
            rng: A numpy generator, with which a model that varies its routes does so.
        """
        given = {"inputs": planes(pictures, ends, self.variant)}
        if self.variant.routes != "one":
            shape = len(ends), NOISE
            noise = np.zeros(shape) if rng is None else rng.normal(size=shape)
            given["noise"] = noise.astype(np.float32)
        costs = self.session.run(None, given)[0][:, : pictures.shape[2], : pictures.shape[3]]
        return costs * np.float32(_SHARPNESS) if self.variant.loss == "path" else costs

    def search(
        self, lattice: Lattice, grid: Grid, ends: np.ndarray, costs: Array, shift: int = 0
    ) -> GuidedSearch:
        """Return a search under some guidance, set up as in training. It has yet to be run."""
        search = guided_by(lattice, grid, ends, costs, shift)
        search.ratio, search.cheapest_parents = self.variant.g_ratio, self.variant.loss == "path"
        return search

    def path_on(self, image: Any, start: Any, goal: Any, rng: Any = None) -> np.ndarray:
        """Return a path across a raw image, for a model that was trained on such images.

        Nothing is an obstacle there, so nothing is verified.

        Args:
            image: Bytes ``[y, x, channel]``.
            start: The x and y of a pixel.
            goal: The x and y of a pixel.
            rng: A numpy generator, with which a model that varies its routes does so.

        Returns:
            The (n, 2) x and y of the path's pixels.

        Raises:
            InputError: If the image has another type or other channels, or an end lies outside it.
        """
        picture = np.asarray(image)
        if picture.dtype != np.uint8 or picture.shape[2:] != (self.channels,) or not picture.size:
            got = f"{picture.shape} of {picture.dtype}"
            raise InputError(f"the image must be bytes [y, x, {self.channels}], got {got}")
        ends = numbers([start, goal], (2, 2), "the start and goal").astype(int)
        if not ((ends >= 0) & (ends < picture.shape[1::-1])).all():
            raise InputError(f"the start and goal must lie within the image, got {ends.tolist()}")
        costs = self.predict(picture.transpose(2, 0, 1)[None], ends[None], rng)[0]
        all_free = Grid.of(np.zeros(costs.shape, bool))
        path = self.search(self.variant.lattice, all_free, ends, costs).run().path()
        assert path is not None
        return path[:, :2]


def guided_by(
    lattice: Lattice, grid: Grid, ends: np.ndarray, costs: Array | None = None, shift: int = 0
) -> GuidedSearch:
    """Return the paper's search between (2, 2) cells; without costs, its plain A*."""
    start, goal = ends.tolist()
    search = GuidedSearch(lattice, grid, (*start, 0), (*goal, 0))
    search.ties = PAPERS_TIES
    return search if costs is None else search.with_guidance(costs, shift)
