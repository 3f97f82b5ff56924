"""How much a number changes when it is stored with six decimals, or in single precision."""

from typing import Any

import numpy as np

DECIMALS_ERROR = 5e-7
SINGLE_ERROR = 2.0**-24
"""The rounding error of single precision, as a share of the number."""


def rounding_error(values: Any) -> Any:
    """Bound the error of values stored with six decimals, in single precision or both."""
    return DECIMALS_ERROR + SINGLE_ERROR * np.abs(values)
