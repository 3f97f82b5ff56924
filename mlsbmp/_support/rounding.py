"""How much a number changes when it is stored with six decimals, or in single precision."""

from typing import Any

import numpy as np

DECIMALS_ERROR = 5e-7
SINGLE_ERROR = 2.0**-24
"""As a share of the number."""


def rounding_error(values: Any) -> Any:
    """Return the most by which each of some numbers can be off after both."""
    return DECIMALS_ERROR + SINGLE_ERROR * np.abs(values)
