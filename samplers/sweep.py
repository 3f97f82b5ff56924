"""Drawing one sweep of samples from the chances of a corridor's cells."""

import numpy as np

from mlsbmp.maps.blocks import SIDE
from mlsbmp.native.kernels import FLOAT, INDEX_ROW, OUT_ROWS, SINGLES, kernel
from mlsbmp.native.lanes import WIDTH, lane, minimum, root, splat, where
from mlsbmp.native.structs import Ptr, data, floats, load_lanes, stack_lanes
from mlsbmp.protocols import Array
from mlsbmp.samplers.corridor import CELLS, Corridor


@kernel(Corridor, INDEX_ROW, SINGLES, SINGLES, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, OUT_ROWS)
def draw(
    corridor: Ptr,
    chosen: np.ndarray,
    chances: np.ndarray,
    progress: np.ndarray,
    turns: float,
    paths: float,
    loose: float,
    least: float,
    offset: float,
    out: Array,
) -> int:
    """Write x, y, progress and heading of cell centres, as far as there is room; return how many.

    A cell's weight is ``turns`` times its chance of a turn, ``paths`` times its chance of lying on
    the path, and ``loose`` times the root of those, which favours what the network doubts. One cell
    is drawn for each unit of the running total, so none is missed for long by bad luck.
    """
    weights, count, due = stack_lanes(CELLS // WIDTH), 0, offset
    for i in range(len(chosen)):
        stretch, on_path, total = (
            corridor.stretches + chosen[i],
            data(chances) + 2 * CELLS * i,
            splat(0.0),
        )
        for k in range(CELLS // WIDTH):
            weight = paths * load_lanes(on_path + k * WIDTH) + turns * load_lanes(
                on_path + (CELLS + k * WIDTH)
            )
            inside = (load_lanes(data(progress) + (CELLS * i + k * WIDTH)) >= 0) & (weight > 0)
            weights[k] = where(inside, minimum(weight + loose * root(weight), 1.0), 0.0)
            total += weights[k]
        mass = 0.0
        for k in range(WIDTH):
            mass += lane(total, k)
        # A region of the best route that is beside obstacles always has its share.
        scale = max(least * stretch.tight / mass, 1.0) if stretch.chosen and mass > 0 else 1.0
        if mass * scale < due:
            due -= mass * scale
            continue
        for cell in range(CELLS):
            due -= min(floats(weights)[cell] * scale, 1.0)
            if due < 0:
                if count < len(out):
                    out[count, 0], out[count, 1] = (
                        stretch.x + cell % SIDE + 0.5,
                        stretch.y + cell // SIDE + 0.5,
                    )
                    out[count, 2], out[count, 3] = progress[i, cell], stretch.heading
                count, due = count + 1, due + 1
    return count
