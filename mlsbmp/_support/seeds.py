"""Seeding the global random numbers, on which a user's code may draw."""

import contextlib
import random
import sys
from collections.abc import Iterator

import numpy as np


@contextlib.contextmanager
def global_seeds(seed: int) -> Iterator[None]:
    """Seed those of Python, numpy and, if it is loaded, torch; and put them back afterwards."""
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if generator := getattr(sys.modules.get("torch"), "default_generator", None):
            restore.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed % 2**63)
        yield
