"""Occupancy from a picture, by the rules of ROS's map_server."""

import io
import warnings
from dataclasses import dataclass

import numpy as np

from mlsbmp import files
from mlsbmp.errors import InputError
from mlsbmp.maps.occupancy import FREE, MAX_CELLS, MAX_MEGABYTES, OCCUPIED, UNKNOWN, check_size

MODES = ("trinary", "scale", "raw")
_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "TIFF", "GIF")
_WHITE_16 = 65535


@dataclass(frozen=True)
class Shading:
    """How brightness becomes occupancy. The defaults are those that map_saver writes."""

    mode: str = "trinary"
    negate: bool = False
    occupied: float = 0.65
    free: float = 0.196

    def table(self, white: int) -> np.ndarray:
        """Return the occupancy for each brightness from 0 to ``white``."""
        levels = np.arange(white + 1)
        if self.mode == "raw":
            values = np.rint(levels * 255 / white)
            return np.where(values <= OCCUPIED, values, UNKNOWN).astype(np.int8)
        chance = (levels if self.negate else white - levels) / white
        values = np.full(len(levels), float(UNKNOWN))
        if self.mode == "scale":
            values = np.rint(OCCUPIED * (chance - self.free) / (self.occupied - self.free))
        values[chance < self.free], values[chance > self.occupied] = FREE, OCCUPIED
        return values.astype(np.int8)


def read_image(path: files.FilePath, shading: Shading) -> np.ndarray:
    """Return the occupancy of each pixel, top row first. One that is not opaque is unknown."""
    from PIL import Image  # Kept off the start-up of commands that read no map.

    content = io.BytesIO(files.read(path, MAX_MEGABYTES))
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(content, formats=_FORMATS)
            check_size(*image.size)
            image.load()
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"has more than the limit of {MAX_CELLS:,} cells") from error
    except Image.UnidentifiedImageError as error:
        raise InputError("is not a PGM, PNG, BMP, JPEG, TIFF or GIF image") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"is damaged or cut short: {error}") from error

    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        if image.mode == "F" or levels.min() < 0 or levels.max() > _WHITE_16:
            raise InputError("has 32-bit pixels, whose white is not known; save it with 8 or 16")
        occupancy = shading.table(_WHITE_16)[levels]
        occupancy[levels == image.info.get("transparency", -1)] = UNKNOWN
        return occupancy
    if image.mode == "L" and not image.has_transparency_data:
        return shading.table(255)[np.asarray(image)]
    pixels = np.asarray(image.convert("RGBA"))
    occupancy = shading.table(3 * 255)[
        pixels[..., 0].astype(np.uint16) + pixels[..., 1] + pixels[..., 2]
    ]
    occupancy[pixels[..., 3] < 255] = UNKNOWN
    return occupancy
