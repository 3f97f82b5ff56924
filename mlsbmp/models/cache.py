"""The disk cache of whatever is derived from a robot on first use."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from mlsbmp._support import first_use
from mlsbmp.errors import InputError, ModelError
from mlsbmp.models.file import ModelFile


def cached(
    method: str, fits: str, make: Callable[[], Mapping[str, np.ndarray]]
) -> Mapping[str, np.ndarray]:
    """Return stored arrays, making and storing them if they are missing or damaged.

    Args:
        method: What is made, with a number that goes up whenever ``make`` changes its result.
        fits: A fingerprint of all that ``make`` reads.
        make: The slow computation.
    """
    path = first_use.cache_folder() / f"{method}-{fits}.safetensors"
    with suppress(ModelError):
        return ModelFile.load(path, method, fits).arrays
    with first_use.working():
        arrays = make()
    try:
        ModelFile(method, fits, "made on first use", arrays).save(path)
    except InputError:
        first_use.warn_unwritable(path.parent)
    return arrays
