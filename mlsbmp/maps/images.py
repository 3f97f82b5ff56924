"""Occupancy from a picture, by the rules of Nav2's map_server."""

import io
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support import files
from mlsbmp.errors import InputError
from mlsbmp.maps.occupancy import FREE, MAX_CELLS, MAX_MEGABYTES, OCCUPIED, UNKNOWN, check_size

MODES = ("trinary", "scale", "raw")
_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "TIFF", "GIF")
_WHITE, _WHITE_16 = 255, 65535
_SAVED_UNKNOWN = 205  # The grey that map_saver writes for unknown space.
_JPEG_NOISE = 24  # Half of the way from that grey to the white of free space.


@dataclass(frozen=True)
class Shading:
    """How brightness becomes occupancy. The defaults are those that map_saver writes."""

    mode: str = "trinary"
    negate: bool = False
    occupied: float = 0.65
    free: float = 0.196

    def table(self, noise: int = 0) -> np.ndarray:
        """Return the occupancy for each brightness from 0 to 255, which may be off by ``noise``."""
        levels = np.arange(_WHITE + 1)
        if self.mode == "raw":
            return np.where(levels <= OCCUPIED, levels, UNKNOWN).astype(np.int8)
        # Nav2 compares in single precision, which decides a grey that lies on a threshold.
        free, occupied = np.float32(self.free), np.float32(self.occupied)
        brightness = levels.astype(np.float32) / np.float32(_WHITE)
        chance = brightness if self.negate else 1 - brightness
        values = np.full(len(levels), float(UNKNOWN))
        if self.mode == "scale":
            values = np.floor((chance - free) / (self.occupied - self.free) * OCCUPIED + 0.5)
        values[chance >= occupied] = OCCUPIED
        values[chance <= free] = FREE
        # Many releases of map_saver write a free_thresh of 0.25, under which their own grey for
        # unknown space would be free. A picture that was inverted has that grey inverted too.
        unknown = [_SAVED_UNKNOWN, _WHITE - _SAVED_UNKNOWN] if self.negate else [_SAVED_UNKNOWN]
        is_near = (np.abs(levels[:, None] - unknown) <= noise).any(axis=1)
        values[is_near & (values == FREE)] = UNKNOWN
        return values.astype(np.int8)


def read_image(path: files.FilePath, shading: Shading) -> np.ndarray:
    """Return the occupancy of each pixel, top row first. One that is not opaque is unknown."""
    from PIL import Image  # Kept off the start-up of commands that read no map.

    content = io.BytesIO(files.read(path, MAX_MEGABYTES))
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(content, formats=_FORMATS)
            check_size(*image.size)
            brightness, see_through = _pixels(image)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"has more than the limit of {MAX_CELLS:,} cells") from error
    except Image.UnidentifiedImageError as error:
        raise InputError("is not a PGM, PNG, BMP, JPEG, TIFF or GIF image") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"is damaged or cut short: {error}") from error
    if image.format == "JPEG":
        occupancy = _without_specks(shading.table(_JPEG_NOISE)[brightness])
    else:
        occupancy = shading.table()[brightness]
    if see_through is not None:
        occupancy[see_through] = UNKNOWN
    return occupancy


def _without_specks(occupancy: np.ndarray) -> np.ndarray:
    """Add to unknown space the free pixels beside it that are in no free square of 2 x 2.

    Beside a black wall, JPEG's compression turns single pixels of unknown space white.
    """
    from scipy import ndimage  # Slow to import, and few maps need it.

    free = occupancy == FREE
    thin = free & ~ndimage.binary_opening(free, np.ones((2, 2), bool))
    occupancy[thin & ndimage.maximum_filter(occupancy == UNKNOWN, 3)] = UNKNOWN
    return occupancy


def _pixels(image: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each pixel's brightness in 8 bits; and which are not opaque, if any can be."""
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        if image.mode == "F" or levels.min() < 0 or levels.max() > _WHITE_16:
            raise InputError("has 32-bit pixels, whose white is not known; save it with 8 or 16")
        return levels >> 8, levels == image.info.get("transparency", -1)
    see_through = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        see_through = np.asarray(image.getchannel("A")) < _WHITE
    # Pillow weighs colours as Nav2's GraphicsMagick does: by their luma in ITU-R BT.601.
    return np.asarray(image.convert("L")), see_through
