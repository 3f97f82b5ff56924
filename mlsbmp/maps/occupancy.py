"""What a cell can hold, on the scale of ROS's OccupancyGrid, and how many cells a map can have."""

from mlsbmp.errors import InputError

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_SIDE, MAX_CELLS = 100_000, 160_000_000
MAX_MEGABYTES = 512


def check_size(width: int, height: int) -> None:
    """Refuse a map that has no cells, or too many."""
    if min(width, height) < 1:
        raise InputError(f"has no cells: it is {width} x {height}")
    if max(width, height) > MAX_SIDE or width * height > MAX_CELLS:
        limit = f"{MAX_SIDE:,} a side and {MAX_CELLS:,} in all"
        raise InputError(f"is {width} x {height} cells, past the limit of {limit}")


def in_words(value: int) -> str:
    """Name a cell that is not free."""
    if value == UNKNOWN:
        return "unknown space"
    return "a wall" if value == OCCUPIED else f"a cell that is {value}% occupied"
