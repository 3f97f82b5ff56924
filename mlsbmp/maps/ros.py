"""Reading a ROS map_server map: a YAML file that names an image."""

from pathlib import Path

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import non_negative, one_of
from mlsbmp._support.yaml_file import Message, read_message, text
from mlsbmp.errors import InputError, located
from mlsbmp.maps.images import MODES, Shading, read_image

SUFFIXES = (".yaml", ".yml")
_REQUIRED = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def read_ros_map(path: FilePath) -> tuple[np.ndarray, object, object, str]:
    """Return the occupancy, bottom row first, the resolution and origin as written, and mode."""
    fields, image = read_fields(path)
    shading = _shading(fields)
    with located(f"its image {image}"):
        return (
            read_image(image, shading)[::-1],
            fields["resolution"],
            fields["origin"],
            shading.mode,
        )


def read_fields(path: FilePath) -> tuple[Message, Path]:
    """Return what the YAML file says, and where its image is."""
    written = read_message(path)
    fields = {str(key).strip().lower(): value for key, value in written.items()}
    if len(fields) < len(written):
        raise InputError("a key is repeated in another letter case")
    if missing := [key for key in _REQUIRED if fields.get(key) is None]:
        raise InputError(f"is not a whole ROS map: it lacks {', '.join(missing)}")
    return fields, Path(path).parent / text(fields["image"], "image")


def _shading(fields: Message) -> Shading:
    mode = one_of(text(fields.get("mode") or "trinary", "mode").lower(), MODES, "mode")
    if (word := str(fields["negate"]).strip().lower()) not in _TRUE + _FALSE:
        raise InputError(f"negate must be 0 or 1, got {fields['negate']!r}")
    if (negate := word in _TRUE) and mode == "raw":
        raise InputError("negate with mode raw is ambiguous: ROS 1 applies it and ROS 2 does not")
    occupied, free = (non_negative(fields[k], k, 1.0) for k in ("occupied_thresh", "free_thresh"))
    if mode != "raw" and (free > occupied or (free == occupied and mode == "scale")):
        raise InputError(f"free_thresh {free:g} must be below occupied_thresh {occupied:g}")
    return Shading(mode, negate, occupied, free)
