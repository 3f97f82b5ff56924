"""The small layer over numba that all compiled code is written in."""
