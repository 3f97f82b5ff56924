"""Random maps to train on: rooms, offices, mazes, blocks, caves and clutter, some of them scanned.

Each family returns booleans ``[y, x]`` that are true where a cell is blocked.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

Generator = np.random.Generator


def _between(rng: Generator, low: float, high: float) -> float:
    """Return a number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def _scatter(rng: Generator, size: int, share: float, side: float, turned: bool) -> np.ndarray:
    """Return rectangles of about some side, which cover about a share of the map."""
    picture = Image.new("1", (size, size))
    pen, grain = ImageDraw.Draw(picture), rng.uniform(0, np.pi) * turned
    for _ in range(int(share * (size / side) ** 2) + 1):
        half, angle = side * np.exp(rng.normal(0, 0.5, 2)) / 2, grain
        if turned and rng.random() < 0.3:
            angle = rng.uniform(0, np.pi)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half @ turn
        pen.polygon((corners + rng.uniform(0, size, 2)).ravel().tolist(), fill=1)
    return np.array(picture)


def rooms(rng: Generator, size: int) -> np.ndarray:
    """Equal square rooms, with a door in most walls."""
    pitch, wall = int(_between(rng, 6, 72)), int(rng.choice([1, 1, 1, 2, 3]))
    door, chance = min(int(_between(rng, 1, 6)), pitch - wall), rng.uniform(0.65, 0.95)
    blocked = np.zeros((size + 2 * pitch,) * 2, bool)
    for offset in range(wall):
        blocked[offset::pitch] = blocked[:, offset::pitch] = True
    for side in (blocked, blocked.T):
        for y in range(0, size + pitch, pitch):
            for x in range(0, size + pitch, pitch):
                if rng.random() < chance:
                    at = x + rng.integers(wall, pitch - door + 1)
                    side[y : y + wall, at : at + door] = False
    y, x = rng.integers(pitch, size=2)
    return blocked[y : y + size, x : x + size]


def offices(rng: Generator, size: int) -> np.ndarray:
    """A floor that is divided again and again, with furniture, and some rooms filled in."""
    least, wall = int(_between(rng, 10, max(size / 6, 11))), int(rng.integers(1, 4))
    door, filled = max(int(least * _between(rng, 0.1, 0.6)), 1), rng.choice([0, 0.1, 0.25])
    blocked = _scatter(rng, size, rng.uniform(0, 0.08), _between(rng, 2, least / 2), False)
    floors, doors = [blocked], []
    while floors:
        floor = floors.pop()
        floor = floor.T if floor.shape[1] * rng.uniform(0.6, 1.6) > floor.shape[0] else floor
        if len(floor) <= 2 * least + wall:
            floor |= rng.random() < filled
            continue
        at = rng.integers(least, len(floor) - least - wall)
        floor[at : at + wall] = True
        for x in rng.integers(floor.shape[1] - door + 1, size=1 + floor.shape[1] // (3 * least)):
            doors.append(floor[at - 1 : at + wall + 1, x : x + door])
        floors += [floor[:at], floor[at + wall :]]
    for opening in doors:
        opening[...] = False
    return blocked


def mazes(rng: Generator, size: int) -> np.ndarray:
    """Corridors dug depth first, in some mazes with loops."""
    width, wall = int(_between(rng, 2, 36)), int(rng.choice([1, 1, 2, 4, 12]))
    count, loops = size // (width + wall) + 2, rng.choice([0, 0.05, 0.2])
    plan, stack = np.ones((2 * count + 1,) * 2, bool), [(1, 1)]
    plan[1, 1] = False
    while stack:
        y, x = stack[-1]
        steps = [(y + 2, x), (y - 2, x), (y, x + 2), (y, x - 2)]
        if ahead := [s for s in steps if min(s) > 0 and max(s) < 2 * count and plan[s]]:
            stack.append(step := ahead[rng.integers(len(ahead))])
            plan[step] = plan[(y + step[0]) // 2, (x + step[1]) // 2] = False
        else:
            stack.pop()
    plan &= rng.random(plan.shape) >= loops
    sides = np.resize([wall, width], len(plan))
    return plan.repeat(sides, 0).repeat(sides, 1)[:size, :size]


def blocks(rng: Generator, size: int) -> np.ndarray:
    """Buildings or shelves."""
    side = _between(rng, 5, max(size / 6, 6))
    return _scatter(rng, size, rng.uniform(0.1, 0.45), side, rng.random() < 0.75)


def caves(rng: Generator, size: int) -> np.ndarray:
    """Smooth noise on two scales: solid where it is high, or hollow only along a contour."""
    scale = _between(rng, 3, max(size / 16, 4))
    large = ndimage.gaussian_filter(rng.normal(size=(size, size)), scale)
    small = ndimage.gaussian_filter(rng.normal(size=(size, size)), scale / 4)
    noise = large / large.std() + rng.uniform(0, 0.3) * small / small.std()
    noise = np.abs(noise) if rng.random() < 0.4 else noise
    return noise > np.quantile(noise, rng.uniform(0.45, 0.75))


def clutter(rng: Generator, size: int) -> np.ndarray:
    """Single cells or small squares, at random."""
    side = int(rng.choice([1, 1, 2, 3]))
    coarse = rng.random((size // side + 1,) * 2) < rng.uniform(0.02, 0.33)
    return coarse.repeat(side, 0).repeat(side, 1)[:size, :size]


def scans(rng: Generator, size: int) -> np.ndarray:
    """A floor as a laser maps it: askew, with ragged walls, specks, and streaks of unseen space."""
    floor = (offices, offices, mazes, blocks)[rng.integers(4)](rng, size)
    angle = rng.uniform(0, 90) if rng.random() < 0.6 else rng.normal(0, 1.5)
    picture = Image.fromarray(floor.astype(np.uint8) * 255)
    picture = picture.rotate(angle, Image.Resampling.BILINEAR, fillcolor=255)
    pen = ImageDraw.Draw(picture)
    for x, y, heading in rng.uniform(0, size, (rng.integers(size // 8), 3)):
        for fan, length in rng.normal((heading, 12), (0.15, 6), (rng.integers(1, 5), 2)):
            pen.line([x, y, x + length * np.cos(fan), y + length * np.sin(fan)], fill=255)
    blocked = np.array(picture) > 64
    ragged = ndimage.binary_dilation(blocked) & (rng.random(blocked.shape) < rng.uniform(0, 0.4))
    return blocked | ragged | (rng.random(blocked.shape) < _between(rng, 1e-4, 1e-2))


FAMILIES: dict[str, Callable[[Generator, int], np.ndarray]] = {
    family.__name__: family for family in (rooms, offices, mazes, blocks, caves, clutter, scans)
}
