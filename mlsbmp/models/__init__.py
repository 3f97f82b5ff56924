"""Model files, and the cache of what is fitted on first use."""
