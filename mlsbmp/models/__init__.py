"""The ``Model`` interface, its file, the shipped models, and the cache of first-use fits."""
