"""Finishing an arm's path: comfortable clearances, quick motions, stops and sequences."""
