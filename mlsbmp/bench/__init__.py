"""The benchmarks behind every figure in the docs: the ``suites``, and what they share."""
