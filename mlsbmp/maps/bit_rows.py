"""Reading a short run of a grid's cells as bits, for networks that look at a window of the map."""

from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import Ptr


@inline
def window_row(bits: Ptr, x: int, y: int) -> int:
    """Return 16 cells of row y, from x on, as bits that are set where blocked or off the grid.

    The first cell may lie up to 16 cells left of the grid, but not right of it.
    """
    if not 0 <= y < bits.height:
        return 0xFFFF
    words = bits.words + y * bits.stride
    if x < 0:
        return ((words[0] << -x) | ((1 << -x) - 1)) & 0xFFFF
    at, shift = x >> 6, x & 63
    row = words[at] >> shift
    if shift > 48:
        following = words[at + 1] if at + 1 < bits.stride else -1
        row = (row & ((1 << (64 - shift)) - 1)) | (following << (64 - shift))
    return row & 0xFFFF
