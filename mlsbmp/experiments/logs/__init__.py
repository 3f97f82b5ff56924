"""The logs of OMPL's ``Benchmark``: writing results as such, and importing them."""
